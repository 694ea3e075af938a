#include "base/host_memory.h"

#include <fcntl.h>
#include <limits.h>
#include <math.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

// Empty if the file cannot be read.
static void read_text(const char *path, char *text, size_t room) {
    int file = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t length = file < 0 ? 0 : read(file, text, room - 1);
    text[length > 0 ? length : 0] = '\0';
    if (file >= 0)
        (void)close(file);
}

static double least_limit(const char *root, const char *controller, const char *group,
                          const char *file) {
    double least = INFINITY;
    for (int length = (int)strcspn(group, "\n"); length >= 0; length--) {
        if (!strchr("/\n", group[length]))
            continue;
        char path[PATH_MAX];
        char text[32];
        (void)snprintf(path, sizeof path, "%s%s%.*s/%s", root, controller, length, group, file);
        read_text(path, text, sizeof text);
        long long bytes = strtoll(text, NULL, 10); // 0 for "max"
        least = bytes > 0 ? fmin(least, (double)bytes) : least;
    }
    return least;
}

double cn_group_memory_limit(const char *groups, const char *root) {
    const char *old = strstr(groups, ":memory:");
    if (old)
        return least_limit(root, "/memory", old + strlen(":memory:"), "memory.limit_in_bytes");
    const char *unified = strstr(groups, "0::");
    return unified ? least_limit(root, "", unified + strlen("0::"), "memory.max") : INFINITY;
}

static double host_bytes;

static void find_host_bytes(void) {
    char groups[PATH_MAX];
    read_text("/proc/self/cgroup", groups, sizeof groups);
    double machine = (double)sysconf(_SC_PHYS_PAGES) * (double)sysconf(_SC_PAGESIZE);
    host_bytes =
        fmin(machine > 0 ? machine : INFINITY, cn_group_memory_limit(groups, "/sys/fs/cgroup"));
}

double cn_host_memory(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    (void)pthread_once(&once, find_host_bytes);
    return host_bytes;
}
