#include "runtime/known_answers.h"

#include "base/arena.h"
#include "base/numbers.h"
#include "emit/kernels.h"
#include "runtime/program_cache.h"
#include "runtime/trial.h"

#include <math.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

// Mesa's rusticl silently ends a loop after 65,535 turns.
enum { LONG_TURNS = 66000, LARGEST_GROUP = 4, ITEMS = 2 * LARGEST_GROUP };

// One work-item's part of the buffer. It comes with a seed in `walk` and operands in `floats`.
typedef struct {
    uint32_t walk;
    uint32_t high_product;
    uint32_t long_product;
    uint32_t passed;
    float floats[4];
} item_words;

enum { INTEGERS, FLOATS, LOCAL_MEMORY, LOOPS, LONG_LOOPS, TOPIC_COUNT };

static const char *const topics[TOPIC_COUNT] = {"integer arithmetic", "floating-point arithmetic",
                                                "local memory", "short loops",
                                                "loops of over 65,535 turns"};

static item_words question(size_t item) {
    float x = (float)item;
    return (item_words){.walk = 0x9E3779B9U * (uint32_t)(item + 1),
                        .floats = {1.25F + x, 3.1F + x, 0.7F + x, x - 3.3F}};
}

static void compare(const item_words *got, size_t item, size_t group, bool *is_wrong) {
    const item_words asked = question(item);
    uint32_t walk = asked.walk;
    for (size_t turns = item == 0 ? LONG_TURNS : item; turns > 0; turns--)
        walk = walk * 1664525U + 1013904223U;
    is_wrong[item == 0 ? LONG_LOOPS : LOOPS] |= got->walk != walk;

    uint64_t seed = asked.walk;
    is_wrong[INTEGERS] |= got->high_product != (uint32_t)(seed * 0xD2511F53U >> 32) ||
                          got->long_product != (uint32_t)(seed * 0x9E3779B97F4A7C15U >> 29);
    is_wrong[LOCAL_MEMORY] |= got->passed != question(item ^ (group - 1)).walk;

    // OpenCL allows these 3 units of the last place, which is under 4e-7.
    const float *x = asked.floats;
    const float floats[] = {fmaf(x[0], x[1], x[2]), x[1] / x[2], sqrtf(x[2]), expf(x[3])};
    for (int i = 0; i < CN_COUNT(floats); i++)
        is_wrong[FLOATS] |= !(fabsf(got->floats[i] - floats[i]) <= 2e-6F * floats[i]);
}

static clnet_status ask(cn_trial *trial, clnet_device *device, bool *is_wrong) {
    item_words words[ITEMS];
    for (size_t item = 0; item < ITEMS; item++)
        words[item] = question(item);
    CN_TRY(cn_trial_open(trial, device, cn_kernel_known_answers, ""));
    CN_TRY(cn_trial_use_kernel(trial, "known_answers", LARGEST_GROUP));
    CN_TRY(cn_trial_use_buffer(trial, sizeof words));
    CN_TRY(cn_trial_write(trial, words, sizeof words));
    CN_TRY(cn_trial_run(trial, ITEMS / trial->group, LONG_TURNS, 1));
    CN_TRY(cn_trial_read(trial, words, sizeof words));
    for (size_t item = 0; item < ITEMS; item++)
        compare(&words[item], item, trial->group, is_wrong);
    return CLNET_OK;
}

// With the source in the key, a release that checks more does not trust an older pass.
static cn_cache_key key_of(const clnet_device *device) {
    return cn_cache_key_of(cn_device_identity(device), "", cn_kernel_known_answers);
}

clnet_status cn_check_answers(clnet_device *device, cn_phrase *wrong) {
    *wrong = (cn_phrase){""};
    cn_trial trial = {0};
    bool is_wrong[TOPIC_COUNT] = {false};
    clnet_status status = ask(&trial, device, is_wrong);
    cn_trial_close(&trial);
    CN_TRY(status);
    for (int i = 0; i < TOPIC_COUNT; i++)
        if (is_wrong[i])
            *wrong = cn_phrase_of("%s%s%s", wrong->text, *wrong->text ? ", " : "", topics[i]);
    cn_cache_key key = key_of(device);
    cn_cache_set_passed(&key, !*wrong->text);
    return CLNET_OK;
}

typedef struct {
    const char *identity;
    cn_phrase wrong;
} outcome;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static cn_arena arena;
static CN_LIST(outcome) outcomes;

// A check that could not run is not remembered, since the device may only have been short of
// memory.
static clnet_status find_outcome(clnet_device *device, cn_phrase *wrong) {
    const char *identity = cn_device_identity(device);
    CN_EACH (known, outcomes) {
        if (strcmp(known->identity, identity) == 0) {
            *wrong = known->wrong;
            return CLNET_OK;
        }
    }
    cn_cache_key key = key_of(device);
    if (!cn_cache_has_passed(&key))
        CN_TRY(cn_error_at(cn_check_answers(device, wrong), "checking the driver of %s",
                           cn_device_name(device)));
    return CN_PUSH(&arena, outcomes, (outcome){identity, *wrong});
}

clnet_status cn_check_first_use(clnet_device *device) {
    const char *setting = getenv("CLNET_DRIVER_CHECK");
    if (setting && strcmp(setting, "off") == 0)
        return CLNET_OK;
    cn_phrase wrong = {""};
    pthread_mutex_lock(&lock);
    clnet_status status = find_outcome(device, &wrong);
    pthread_mutex_unlock(&lock);
    if (status == CLNET_OK && *wrong.text)
        return CN_FAIL(CLNET_ERROR_DEVICE,
                       "%s gives wrong results in %s, so it is refused; update its driver, or name "
                       "another device (clnet-run doctor checks them all)",
                       cn_device_name(device), wrong.text);
    return status;
}
