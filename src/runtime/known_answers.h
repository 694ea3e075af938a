// Whether a driver computes correctly, from one small kernel whose results are known.
#ifndef CN_RUNTIME_KNOWN_ANSWERS_H
#define CN_RUNTIME_KNOWN_ANSWERS_H

#include "base/text.h"
#include "runtime/device.h"

// Runs the kernel now, and notes the outcome in the cache folder. Wrong results are no failure:
// `wrong` then says what they were in, as "loops of over 65,535 turns", and is otherwise empty.
clnet_status cn_check_answers(clnet_device *device, cn_phrase *wrong);

// Refuses a device that gives wrong results. It checks at most once in a process, and not at all if
// the cache folder has a pass or CLNET_DRIVER_CHECK is off. Any thread may call it.
clnet_status cn_check_first_use(clnet_device *device);

#endif
