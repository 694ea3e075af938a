// A small file can ask for any amount of memory, and Linux grants more than it has, and then kills
// the process. So sizes from files are checked first.
#ifndef CN_BASE_HOST_MEMORY_H
#define CN_BASE_HOST_MEMORY_H

#include "base/text.h"

// The machine's bytes of memory, or fewer where a container or a batch job has a limit.
double cn_host_memory(void);

// The least limit among a process's control groups and those above them, or infinity. `groups` is
// the text of its /proc/PID/cgroup, and `root` where the hierarchy is mounted.
double cn_group_memory_limit(const char *groups, const char *root);

// `subject` starts the message, as in "the shape [2, 3] needs".
static inline clnet_status cn_host_memory_check(double bytes, const char *subject) {
    return bytes <= cn_host_memory()
               ? CLNET_OK
               : CN_FAIL(CLNET_ERROR_INPUT, "%s %s, but the host has only %s", subject,
                         cn_bytes_phrase(bytes).text, cn_bytes_phrase(cn_host_memory()).text);
}

#endif
