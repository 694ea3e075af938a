// What jobs need of sessions beyond the public API. It needs no OpenCL header.
#ifndef CN_RUNTIME_ROUTINES_H
#define CN_RUNTIME_ROUTINES_H

#include <clnet/session.h>

// As clnet_session_run, for any routine of the graph. The report's steps count them all.
clnet_status cn_session_run_routine(clnet_session *session, int routine, int64_t steps,
                                    const clnet_run_options *options);

// Reads 4-byte scalar states into values[replica][index], in one transfer of all that lies between
// them. So make them one after the other.
clnet_status cn_session_read_scalars(clnet_session *session, int count, const char *const *names,
                                     void *values);

// Fails as clnet_session_create would if the graph is too large for the device. It reads no
// constant's data, so a front end can ask before it spends time or memory on weights.
clnet_status cn_session_check_fit(clnet_device *device, const clnet_graph *graph,
                                  const clnet_session_options *options);

// How many replicas the device would step in the time of one; 1 where one already fills it.
int64_t cn_session_replicas_at_once(const clnet_session *session);

#endif
