// Each reader as a function of some bytes. clnet-fuzz mutates them, and test_findings replays them.
#ifndef TESTS_FUZZ_TARGETS_H
#define TESTS_FUZZ_TARGETS_H

#include "base/error.h"

#include <clnet/graph.h>

typedef struct {
    const uint8_t *data;
    size_t size;
} fuzz_bytes;

// Makes files in the working folder, reads them and uses the result as a job would. Returns the
// first refusal, with its message, and aborts where clnet is at fault.
typedef clnet_status fuzz_target(fuzz_bytes input);

fuzz_target fuzz_json, fuzz_equations, fuzz_onnx;
fuzz_target fuzz_npz, fuzz_idx, fuzz_cifar, fuzz_csv, fuzz_checkpoint;

// The memory that the readers are told the host has.
enum { FUZZ_HOST_BYTES = 1 << 24 };

// NULL if no reader has that name.
fuzz_target *fuzz_target_named(const char *name);

// ---- For the targets

// Stands between the files, or arrays, of one input.
#define FUZZ_SEPARATOR "<next>"

// Cuts the next part off `rest`. False once there is none.
bool fuzz_next_part(fuzz_bytes *rest, fuzz_bytes *part);

void fuzz_write(const char *path, fuzz_bytes contents);

#define FUZZ_REQUIRE(condition) ((condition) ? (void)0 : fuzz_fail(#condition, __FILE__, __LINE__))
_Noreturn void fuzz_fail(const char *condition, const char *file, int line);

// Lets through only success, and a refusal of the input that has a message. Running out of memory
// is a fault too, since no input here is large.
clnet_status fuzz_checked(clnet_status status);

enum { FUZZ_MOST_NODES = 400 };

// Takes over a graph and checks it. Up to that size, also plans it and writes its kernels.
clnet_status fuzz_plan(clnet_graph *graph);

#endif
