// clnet-fuzz --reader=NAME [--seconds=N] [libFuzzer's arguments]
// It writes files in the working folder.
#include "fuzz/mutators.h"

#include "base/numbers.h"
#include "support/check.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/time.h>
#include <time.h>
#include <unistd.h>

enum { SECONDS_FOR_INPUT = 3 };

static fuzz_target *target;
static fuzz_mutator *mutator;
static long seconds; // of CPU time; 0 for no end
static uint64_t generator;

void fuzz_seed(uint64_t seed) {
    generator = seed;
}

size_t fuzz_below(size_t count) {
    return (size_t)(next_uniform(&generator) * (double)count);
}

int64_t fuzz_integer(void) {
    if (fuzz_below(3))
        return (int64_t)fuzz_below(fuzz_below(4) ? 7 : 24) - 2;
    uint64_t edge = (UINT64_C(1) << fuzz_below(64)) - fuzz_below(2);
    return (int64_t)(fuzz_below(4) ? edge : -edge);
}

static const char *option(int count, char **arguments, const char *start) {
    for (int i = 1; i < count; i++)
        if (strncmp(arguments[i], start, strlen(start)) == 0)
            return arguments[i] + strlen(start);
    return "";
}

static void on_slow_input(int number) {
    (void)number;
    static const char message[] = "fault: one input takes too long\n";
    (void)!write(STDERR_FILENO, message, sizeof message - 1);
    abort();
}

int LLVMFuzzerInitialize(const int *count, char ***arguments) {
    target = fuzz_target_named(option(*count, *arguments, "--reader="));
    if (!target) {
        (void)fprintf(stderr, "clnet-fuzz needs --reader=NAME; tools/fuzz has the names\n");
        exit(2);
    }
    if (target == fuzz_json || target == fuzz_onnx)
        mutator = target == fuzz_json ? fuzz_mutate_json : fuzz_mutate_onnx;
    seconds = strtol(option(*count, *arguments, "--seconds="), NULL, 10);
    FUZZ_REQUIRE(signal(SIGPROF, on_slow_input) != SIG_ERR);
    return 0;
}

// libFuzzer's own limits are on the wall clock, which says little on a busy machine.
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    (void)setitimer(ITIMER_PROF, &(struct itimerval){.it_value.tv_sec = SECONDS_FOR_INPUT}, NULL);
    (void)target((fuzz_bytes){data, size});
    (void)setitimer(ITIMER_PROF, &(struct itimerval){0}, NULL);
    if (seconds > 0 && clock() / CLOCKS_PER_SEC >= seconds)
        (void)raise(SIGUSR1); // libFuzzer ends well at this
    return 0;
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t room, unsigned seed) {
    fuzz_seed(seed);
    if (!mutator || fuzz_below(8) == 0)
        return LLVMFuzzerMutate(data, size, room);
    uint8_t *changed = malloc(room);
    FUZZ_REQUIRE(changed);
    size_t length = mutator((fuzz_bytes){data, size}, (fuzz_bytes){data, size}, changed, room);
    memcpy(data, changed, length);
    free(changed);
    return length ? length : LLVMFuzzerMutate(data, size, room);
}

size_t LLVMFuzzerCustomCrossOver(const uint8_t *data, size_t size, const uint8_t *donor,
                                 size_t donor_size, uint8_t *out, size_t room, unsigned seed) {
    fuzz_seed(seed);
    return mutator ? mutator((fuzz_bytes){data, size}, (fuzz_bytes){donor, donor_size}, out, room)
                   : 0;
}
