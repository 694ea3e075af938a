// Failures of clnet-run's own. They travel as statuses, like the library's, and main prints them.
#ifndef RUN_FAILURE_H
#define RUN_FAILURE_H

#include <clnet/clnet.h>

#define PRINTF(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))
#define COUNT(array) ((int)(sizeof(array) / sizeof *(array)))

// Returns from the caller unless `call` gives CLNET_OK.
#define TRY(call)                                                                                  \
    do {                                                                                           \
        clnet_status tried = (call);                                                               \
        if (tried != CLNET_OK)                                                                     \
            return tried;                                                                          \
    } while (0)

#define FAIL(status, ...) (failure_set(__VA_ARGS__), (clnet_status)(status))
#define BAD_USAGE(...) FAIL(CLNET_ERROR_INPUT, __VA_ARGS__)
#define OUT_OF_MEMORY() FAIL(CLNET_ERROR_MEMORY, "out of host memory")

enum { EXIT_RUN_FAILED = 1, EXIT_BAD_INPUT = 2, EXIT_DEVICE = 3, EXIT_INTERRUPTED = 130 };

void failure_set(const char *format, ...) PRINTF(1);

// clnet-run's own message if there is one, else the library's.
const char *failure_message(void);

int exit_status_for(clnet_status status);

// Whether a job that gave this status has results to show.
static inline bool has_results(clnet_status status) {
    return status == CLNET_OK || status == CLNET_INTERRUPTED;
}

#endif
