#include "support/networks.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

const char *whole_json(const char *keys) {
    static char text[8192];
    int length = snprintf(text, sizeof text, "{'version': 1, %s}", keys);
    assert_in_range(length, 0, sizeof text - 1);
    for (char *quote = text; (quote = strchr(quote, '\''));)
        *quote = '"';
    return text;
}

clnet_network *network_from(const char *keys) {
    clnet_network *network = NULL;
    assert_ok(clnet_network_parse(whole_json(keys), 0, NULL, &network));
    return network;
}

double lif_rate(double current) {
    return current > 1 ? 1 / (0.002 - 0.02 * log(1 - 1 / current)) : 0;
}
