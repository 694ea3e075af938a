// Runs steps that the devices of a team share, as cn_routine describes them. While a device goes on
// with its routine, a thread sums the buckets that are whole already. The CPUs of one machine
// instead sum them where they lie, once the routine is done. It needs no OpenCL header.
#ifndef CN_RUNTIME_COURIER_H
#define CN_RUNTIME_COURIER_H

#include "runtime/team.h"

enum { CN_VOTES = 2 };

typedef struct cn_courier cn_courier;

// For a graph of one replica. All workers call it together. Destroy the courier, whether or not
// this succeeds, before its session.
clnet_status cn_courier_create(clnet_session *session, cn_worker *worker, cn_courier **courier);
void cn_courier_destroy(cn_courier *courier);

// Runs one step of a routine that has a sequel, and queues the sequel. It fails on all workers or
// on none, up to the last sum. Each vote that any worker has set travels with that sum, and is then
// set for all. Adds the time for which the device had nothing to do.
clnet_status cn_courier_step(cn_courier *courier, int routine, bool votes[CN_VOTES],
                             double *waited_seconds);

typedef struct {
    int64_t bytes;    // that are summed
    double work_part; // of the device's time, that is arithmetic and not the price of its commands
} cn_courier_cost;

// Of one step, as the cost model has it.
cn_courier_cost cn_courier_cost_of(const cn_courier *courier, int routine);

#endif
