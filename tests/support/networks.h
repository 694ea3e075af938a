// Networks written in tests. Their JSON has ' for ", and leaves out the braces and the version.
#ifndef TESTS_SUPPORT_NETWORKS_H
#define TESTS_SUPPORT_NETWORKS_H

#include "support/check.h"

// The whole JSON text, valid until the next call.
const char *whole_json(const char *keys);

// Fails the test unless the network is valid.
clnet_network *network_from(const char *keys);

// The steady rate of a LIF neuron with the default time constants.
double lif_rate(double current);

#endif
