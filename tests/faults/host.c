// Stands in for whatever takes host memory, a thread or a file.
#include "faults/layer.h"

#include <errno.h>
#include <jansson.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static bool is_refused(const char *call) {
    if (!fault_strikes(FAULT_ALLOCATION, call) && !fault_strikes(FAULT_EXHAUSTION, call))
        return false;
    errno = ENOMEM;
    return true;
}

#define TAKE(name, ...) (is_refused(#name) ? NULL : ledger_add(REAL(name)(__VA_ARGS__), #name))

// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker's own names
WRAP(malloc, void *, size_t bytes) {
    return TAKE(malloc, bytes);
}

WRAP(calloc, void *, size_t count, size_t size) {
    return TAKE(calloc, count, size);
}

WRAP(realloc, void *, void *old, size_t bytes) {
    if (is_refused("realloc"))
        return NULL;
    (void)ledger_remove(old);
    return ledger_add(REAL(realloc)(old, bytes), "realloc");
}

WRAP(strdup, char *, const char *text) {
    return TAKE(strdup, text);
}

WRAP(strndup, char *, const char *text, size_t length) {
    return TAKE(strndup, text, length);
}

WRAP(realpath, char *, const char *path, char *room) {
    return room ? REAL(realpath)(path, room) : TAKE(realpath, path, NULL);
}

WRAP(free, void, void *memory) {
    (void)ledger_remove(memory);
    REAL(free)(memory);
}

WRAP(fdopen, FILE *, int descriptor, const char *mode) {
    return TAKE(fdopen, descriptor, mode);
}

WRAP(fclose, int, FILE *stream) {
    (void)ledger_remove(stream);
    return REAL(fclose)(stream);
}

// Thousands of runs would wait for the disk.
WRAP(fsync, int, int descriptor) {
    return descriptor < 0 ? REAL(fsync)(descriptor) : 0;
}

// NOLINTBEGIN(performance-no-int-to-ptr): a thread's number is its key in the ledger
WRAP(pthread_create, int, pthread_t *thread, const pthread_attr_t *attributes,
     void *(*work)(void *), void *context) {
    int code = is_refused("pthread_create")
                   ? EAGAIN
                   : REAL(pthread_create)(thread, attributes, work, context);
    if (code == 0)
        (void)ledger_add((void *)*thread, "pthread_create");
    return code;
}

WRAP(pthread_join, int, pthread_t thread, void **result) {
    (void)ledger_remove((void *)thread);
    return REAL(pthread_join)(thread, result);
}
// NOLINTEND(performance-no-int-to-ptr)

static void *allocate_for_jansson(size_t bytes) {
    return is_refused("Jansson") ? NULL : ledger_add(REAL(malloc)(bytes), "Jansson");
}

__attribute__((constructor)) static void serve_jansson(void) {
    json_set_alloc_funcs(allocate_for_jansson, __wrap_free);
}
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
