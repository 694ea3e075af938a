// What a simulation must keep the same to go on from a checkpoint.
#ifndef CN_JOBS_SIMULATE_SETTINGS_H
#define CN_JOBS_SIMULATE_SETTINGS_H

#include "io/checkpoint.h"

#include <clnet/simulate.h>

void cn_simulation_settings(const clnet_network *network, const clnet_simulate_options *options,
                            cn_settings *settings);

#endif
