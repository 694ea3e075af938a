// The smallest model that has an input, a state, a probe and a known answer.
#ifndef TESTS_SUPPORT_TALLY_H
#define TESTS_SUPPORT_TALLY_H

#include <clnet/clnet.h>

enum { TALLY_SIZE = 5 };

// In each step the state "total" gains `gain` times the input "x", and its new value is probed.
// These assert nothing, so any thread may call them.
clnet_status tally_create(clnet_device *device, int gain, clnet_session **session);

// Creates a session, writes x, runs and calls it, and destroys it. A wrong total is a failure.
clnet_status tally_cycle(clnet_device *device, int gain, int x);

#endif
