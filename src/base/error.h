// Failing with a message, which clnet_last_error returns.
#ifndef CN_BASE_ERROR_H
#define CN_BASE_ERROR_H

#include <clnet/status.h>
#include <stdarg.h>

#define CN_PRINTF(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))

enum { CN_ERROR_BYTES = 4096 };

// Returns from the caller unless `call` gives CLNET_OK.
#define CN_TRY(call)                                                                               \
    do {                                                                                           \
        clnet_status try_status = (call);                                                          \
        if (try_status != CLNET_OK)                                                                \
            return try_status;                                                                     \
    } while (0)

// Sets the message and yields `status`. A macro, so that static analysis sees the result.
#define CN_FAIL(status, ...) (cn_error_set(__VA_ARGS__), (clnet_status)(status))
#define CN_OUT_OF_MEMORY() CN_FAIL(CLNET_ERROR_MEMORY, "out of host memory")

// The arguments may include clnet_last_error().
void cn_error_set(const char *format, ...) CN_PRINTF(1);
void cn_error_set_list(const char *format, va_list arguments);

// If `status` is a failure, puts "place: " before its message. Returns `status`.
clnet_status cn_error_at(clnet_status status, const char *place_format, ...) CN_PRINTF(2);

// The first failure of something that is built call by call. Starts as {0}.
typedef struct {
    clnet_status status;
    char message[CN_ERROR_BYTES];
} cn_first_error;

// Keeps `status` and this thread's message, unless a failure is kept already. True for CLNET_OK.
bool cn_first_error_keep(cn_first_error *first, clnet_status status);

// Returns the kept status. A failure's message becomes this thread's again.
static inline clnet_status cn_first_error_raise(const cn_first_error *first) {
    return first->status == CLNET_OK ? CLNET_OK : CN_FAIL(first->status, "%s", first->message);
}

#endif
