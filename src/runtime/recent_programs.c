// A retain that fails only costs a build, and nothing can be done about a release that fails.
#include "runtime/recent_programs.h"

#include <pthread.h>
#include <string.h>

typedef struct {
    cl_context context; // NULL in an empty entry
    cn_cache_key key;
    cl_program program;
    uint64_t last_use; // 0 in an empty entry
} entry;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static entry entries[CN_RECENT_PROGRAMS];
static uint64_t uses;

static bool matches(const entry *kept, cl_context context, const cn_cache_key *key) {
    return kept->context == context && memcmp(&kept->key, key, sizeof *key) == 0;
}

// The one that matches, or else the one least recently used.
static entry *locate(cl_context context, const cn_cache_key *key) {
    entry *oldest = entries;
    for (entry *kept = entries; kept < entries + CN_RECENT_PROGRAMS; kept++) {
        if (matches(kept, context, key))
            return kept;
        oldest = kept->last_use < oldest->last_use ? kept : oldest;
    }
    return oldest;
}

static void empty(entry *kept) {
    if (kept->program)
        (void)clReleaseProgram(kept->program);
    *kept = (entry){0};
}

cl_program cn_recent_program_find(cl_context context, const cn_cache_key *key) {
    pthread_mutex_lock(&lock);
    entry *kept = locate(context, key);
    cl_program found = NULL;
    if (matches(kept, context, key) && clRetainProgram(kept->program) == CL_SUCCESS) {
        found = kept->program;
        kept->last_use = ++uses;
    }
    pthread_mutex_unlock(&lock);
    return found;
}

void cn_recent_program_keep(cl_context context, const cn_cache_key *key, cl_program program) {
    pthread_mutex_lock(&lock);
    entry *kept = locate(context, key);
    if (!matches(kept, context, key) && clRetainProgram(program) == CL_SUCCESS) {
        empty(kept);
        *kept = (entry){context, *key, program, ++uses};
    }
    pthread_mutex_unlock(&lock);
}

void cn_recent_programs_release(cl_context context) {
    pthread_mutex_lock(&lock);
    for (entry *kept = entries; kept < entries + CN_RECENT_PROGRAMS; kept++)
        if (kept->context == context)
            empty(kept);
    pthread_mutex_unlock(&lock);
}
