// The latest few programs of this process, kept for as long as their device is open. Building one
// again takes PoCL tens of milliseconds even from its cache, and leaks memory each time.
#ifndef CN_RUNTIME_RECENT_PROGRAMS_H
#define CN_RUNTIME_RECENT_PROGRAMS_H

#include "runtime/opencl.h"
#include "runtime/program_cache.h"

enum { CN_RECENT_PROGRAMS = 16 };

// A reference that the caller releases, or NULL.
cl_program cn_recent_program_find(cl_context context, const cn_cache_key *key);

// Takes its own reference to a built program, in place of the one least recently used.
void cn_recent_program_keep(cl_context context, const cn_cache_key *key, cl_program program);

// A program holds its context, so call this before releasing that.
void cn_recent_programs_release(cl_context context);

#endif
