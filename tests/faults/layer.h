// A layer between clnet and the real driver and allocator, which fails on request and counts what
// is held. The linker sends clnet's calls here (--wrap), so other libraries' calls never meet it.
#ifndef TESTS_FAULTS_LAYER_H
#define TESTS_FAULTS_LAYER_H

#include "base/text.h"

// Defines the stand-in for a function. CMakeLists.txt tells the linker each such name.
#define WRAP(name, type, ...)                                                                      \
    __typeof__(name) __real_##name, __wrap_##name;                                                 \
    type __wrap_##name(__VA_ARGS__)
#define REAL(name) __real_##name

// A fault is written as "call 17 -5": its kind, its number, and an OpenCL code. Turns count from 1.
typedef enum {
    FAULT_NONE,
    FAULT_CALL,       // the n-th OpenCL call fails
    FAULT_LOST,       // and so does every later one
    FAULT_LATE,       // from the n-th on, commands are accepted and dropped, and only waits fail
    FAULT_ALLOCATION, // the n-th host allocation fails
    FAULT_EXHAUSTION, // and so does every later one
    FAULT_BUSY,       // another process holds the device
    FAULT_NO_LOG,     // builds fail, with a log of n bytes that are all zero
    FAULT_BUFFER,     // the largest buffer has n bytes
    FAULT_GROUP,      // the largest work-group has n items
    FAULT_LOCALE,     // the program has set the locale that its environment names
    FAULT_WRONG,      // written as macros, such as "#define sqrt(x) x", which precede each source
} fault_kind;

typedef struct {
    fault_kind kind;
    int64_t number;
    int code;
    const char *macros;
} fault;

// ---- For tests

// Plays a fault from now on, and counts turns afresh. With the number 0 it only counts them, and
// notes the first turn at each site, where the code says how many frames of the stack make a site.
// False if the text is no fault, or its locale is missing.
bool fault_play(const char *text);

// Ends the fault, and returns how many turns it counted.
int64_t fault_stop(void);

// The first call that failed, and its callers as offsets for addr2line; else "".
const char *fault_struck(void);

typedef struct {
    int64_t turn;
    uint64_t hash; // the same in every process
} fault_site;

int fault_sites(const fault_site **found);

// Names what was taken while the last fault played and is still held, and any OpenCL object that
// was released too often; else "". It then forgets them.
cn_phrase fault_leaks(void);

// From now on each context and program is made only once, and a program's binary is its source. A
// build takes PoCL tens of milliseconds even from its cache.
void fault_reuse_programs(void);

// ---- For the stand-ins

fault fault_now(void);
bool fault_has_struck(void);
bool fault_reuses_programs(void);

// Counts a turn if the fault is of this kind, and says whether the call must fail.
bool fault_strikes(fault_kind kind, const char *call);

// `what` must be a literal. NULL is ignored, and `thing` is returned.
void *ledger_add(void *thing, const char *what);

// False if it was not held.
bool ledger_remove(const void *thing);

// For an OpenCL object. One that was not held is reported with the leaks.
void ledger_release(const void *thing, const char *call);

#endif
