// How fast a device launches, moves memory and computes.
#ifndef CN_RUNTIME_SPEED_H
#define CN_RUNTIME_SPEED_H

#include <clnet/doctor.h>

// Fills in the figures. After a failure, those that were not reached stay as they were.
clnet_status cn_measure_speed(clnet_device *device, clnet_device_health *health);

#endif
