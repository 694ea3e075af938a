// Mutations that keep a format's syntax whole, which libFuzzer's own seldom do.
#ifndef TESTS_FUZZ_MUTATORS_H
#define TESTS_FUZZ_MUTATORS_H

#include "fuzz/targets.h"

// libFuzzer's own mutation, in place. Returns the new size.
size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t room);

// Writes a changed `input` to `out`, perhaps with a piece of `donor`, which may be the input again.
// Returns its size, or 0 if the input has no structure left or the result has no room.
typedef size_t fuzz_mutator(fuzz_bytes input, fuzz_bytes donor, uint8_t *out, size_t room);

fuzz_mutator fuzz_mutate_json, fuzz_mutate_onnx;

// Seeded random numbers: one below `count`, and one that is small or lies at some edge.
void fuzz_seed(uint64_t seed);
size_t fuzz_below(size_t count);
int64_t fuzz_integer(void);

#endif
