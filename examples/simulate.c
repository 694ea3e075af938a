// Builds a population of spiking neurons that squares a sine wave, and measures how well it does.
#include <clnet/clnet.h>
#include <math.h>
#include <stdio.h>

typedef struct {
    double dt;
    double squared_error;
} score;

static clnet_network *build_network(void) {
    clnet_network *network = clnet_network_create();
    clnet_network_add_input(network, &(clnet_network_input){.size = sizeof(clnet_network_input),
                                                            .name = "wave",
                                                            .function = "sin(pi * t)"});
    clnet_network_add_population(
        network,
        &(clnet_population){.size = sizeof(clnet_population), .name = "cells", .neurons = 200});
    clnet_network_add_connection(
        network,
        &(clnet_connection){.size = sizeof(clnet_connection), .from = "wave", .to = "cells"});
    clnet_network_add_probe(network,
                            &(clnet_network_probe){.size = sizeof(clnet_network_probe),
                                                   .target = "cells",
                                                   .function = "x ^ 2",
                                                   .synapse = {CLNET_SYNAPSE_LOWPASS, 0.01}});
    return network;
}

static clnet_status add_to_score(void *context, const clnet_samples *samples) {
    score *total = context;
    const float *values = samples->data;
    for (int64_t i = 0; i < samples->count; i++) {
        // The two synapses delay the answer by about 15 ms.
        double t = (double)(samples->first + i + 1) * total->dt - 0.015;
        total->squared_error += pow(values[i] - pow(sin(acos(-1) * t), 2), 2);
    }
    return CLNET_OK;
}

int main(void) {
    clnet_network *network = build_network();
    score total = {.dt = clnet_network_dt(network)};
    clnet_simulate_options options = {
        .size = sizeof options, .on_samples = add_to_score, .context = &total};
    clnet_report report = {.size = sizeof report};
    clnet_device *device = NULL;
    clnet_status status = clnet_device_create(NULL, NULL, &device);
    if (status == CLNET_OK)
        status = clnet_simulate(device, network, 2.0, &options, &report);
    clnet_device_destroy(device);
    clnet_network_destroy(network);
    if (status != CLNET_OK) {
        (void)fprintf(stderr, "%s\n", clnet_last_error());
        return 1;
    }
    double error = sqrt(total.squared_error / (double)report.steps);
    printf("%lld steps in %lld launches, with a root mean square error of %.3f\n",
           (long long)report.steps, (long long)report.launches, error);
    return error < 0.1 ? 0 : 1;
}
