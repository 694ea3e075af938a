// Replicas on several devices and ranks give what one device gives, to the bit.
#include "base/numbers.h"
#include "support/folder.h"
#include "support/pocl.h"
#include "support/thread_ranks.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { STEPS = 300, MOST_REPLICAS = 5, MOST_ELEMENTS = 5, PROBES = 2, MOST_FILE_BYTES = 1 << 16 };

static clnet_network *network;

// What one rank's callbacks met.
typedef struct {
    pthread_t caller;
    bool strayed; // to another thread, or out of order
    int64_t stop_at;
    int64_t decline_at;
    const char *removes; // a folder, once the run is under way
    int64_t counts[PROBES];
    float samples[PROBES][STEPS * MOST_REPLICAS * MOST_ELEMENTS];
    clnet_report report;
} witness;

typedef struct {
    clnet_simulate_options options;
    clnet_usage *usage; // rank 0's
    witness ranks[2];
} trial;

static clnet_status on_samples(void *context, const clnet_samples *samples) {
    witness *seen = context;
    seen->strayed |= !pthread_equal(seen->caller, pthread_self()) ||
                     samples->first != seen->counts[samples->probe];
    int64_t width = samples->replicas * samples->elements;
    memcpy(&seen->samples[samples->probe][samples->first * width], samples->data,
           (size_t)(samples->count * width) * sizeof(float));
    seen->counts[samples->probe] += samples->count;
    return seen->decline_at && seen->counts[0] >= seen->decline_at ? CLNET_INTERRUPTED : CLNET_OK;
}

static bool on_progress(void *context, int64_t done, int64_t total) {
    witness *seen = context;
    seen->strayed |= !pthread_equal(seen->caller, pthread_self()) || total != STEPS;
    if (seen->removes && done > 0)
        (void)rmdir(seen->removes);
    return !seen->stop_at || done < seen->stop_at;
}

static clnet_status simulate(clnet_device *device, int rank, void *context) {
    trial *self = context;
    witness *seen = &self->ranks[rank];
    seen->caller = pthread_self();
    seen->report.size = sizeof seen->report;
    clnet_simulate_options options = self->options;
    options.size = sizeof options;
    options.seed = 3;
    options.on_samples = on_samples;
    options.on_progress = on_progress;
    options.context = seen;
    options.usage = rank == 0 ? self->usage : NULL;
    return clnet_simulate(device, network, STEPS * 0.001, &options, &seen->report);
}

static void run(int ranks, const char *devices, trial *self, clnet_status status,
                const char *words) {
    cn_first_error results[2];
    run_thread_ranks(ranks, devices, simulate, self, results);
    for (int rank = 0; rank < ranks; rank++) {
        assert_contains(results[rank].message, words);
        assert_int_equal(results[rank].status, status);
        assert_false(self->ranks[rank].strayed);
    }
    assert_int_equal(self->ranks[1].counts[0], 0);
}

static void assert_same_file(const char *path, const char *other) {
    static char bytes[2][MOST_FILE_BYTES];
    size_t length = get_file(path, bytes[0], MOST_FILE_BYTES);
    assert_int_equal(get_file(other, bytes[1], MOST_FILE_BYTES), length);
    assert_memory_equal(bytes[0], bytes[1], length);
}

static void assert_as_on_one(const trial *shared) {
    trial one = {{.replicas = shared->options.replicas, .checkpoint = "one.ckpt"}, .usage = NULL};
    run(1, "0", &one, CLNET_OK, "");
    assert_int_equal(shared->ranks[0].counts[0], STEPS);
    assert_int_equal(shared->ranks[0].counts[1], STEPS / 7);
    assert_memory_equal(shared->ranks[0].samples, one.ranks[0].samples,
                        sizeof one.ranks[0].samples);
    assert_same_file("run.ckpt", "one.ckpt");
}

static void shared_replicas_have_the_bits_of_one_device(void **state) {
    (void)state;
    static const struct {
        int ranks;
        int64_t replicas;
        int used;
        const char *advice;
    } cases[] = {{1, 5, 3, ""}, {2, 5, 3, ""}, {1, 2, 2, "only 2 of 3"}, {2, 0, 1, "only 1 of 3"}};
    clnet_usage *usage = NULL;
    assert_ok(clnet_usage_create(&usage));
    for (int i = 0; i < CN_COUNT(cases); i++) {
        trial self = {{.replicas = cases[i].replicas, .checkpoint = "run.ckpt"}, .usage = usage};
        run(cases[i].ranks, "0,1,2", &self, CLNET_OK, "");
        assert_as_on_one(&self);
        assert_int_equal(self.ranks[cases[i].ranks - 1].report.steps, STEPS);
        assert_int_equal(clnet_usage_count(usage), cases[i].used);
        assert_contains(clnet_usage_advice(usage), cases[i].advice);
        clnet_device_usage last = {.size = sizeof last};
        assert_ok(clnet_usage_describe(usage, cases[i].used - 1, &last));
        assert_close(last.work_share, 1.0 / (double)cn_max(cases[i].replicas, 1), 1e-12);
    }
    clnet_usage_destroy(usage);
}

static void a_stopped_run_resumes_on_any_team(void **state) {
    (void)state;
    const clnet_simulate_options saving = {.replicas = 5, .checkpoint = "run.ckpt", .resume = true};
    trial first = {saving, .ranks[1].stop_at = 1};
    run(2, "0,1,2", &first, CLNET_INTERRUPTED, "stopped after 4 of 300");
    trial second = {saving, .ranks[0].decline_at = 5};
    second.options.checkpoint_seconds = 1e-9;
    run(1, "0,1", &second, CLNET_INTERRUPTED, "stopped after 8 of 300");
    trial third = {saving, .usage = NULL};
    third.options.checkpoint_seconds = 1e-9;
    run(2, "0,1,2", &third, CLNET_OK, "");
    assert_int_equal(third.ranks[1].report.restored_steps, 8);
    assert_as_on_one(&third);
}

static void a_failure_to_write_ends_every_worker(void **state) {
    (void)state;
    trial nowhere = {{.replicas = 5, .out = "none/out.npz"}, .usage = NULL};
    run(2, "0,1,2", &nowhere, CLNET_ERROR_INPUT, "rank 0: none/out.npz");
    trial declining = {{.replicas = 5, .out = "out.npz"}, .ranks[0].decline_at = 1};
    run(2, "0,1,2", &declining, CLNET_INTERRUPTED, "stopped after 4 of 300");
    assert_int_equal(mkdir("folder", 0700), 0);
    trial lost = {{.replicas = 5, .checkpoint = "folder/run.ckpt", .out = "kept.npz"},
                  .ranks[0].removes = "folder"};
    run(2, "0,1,2", &lost, CLNET_ERROR_IO, "rank 0: folder/run.ckpt");
    assert_int_equal(access("kept.npz", R_OK), 0);
}

static int load_network(void **state) {
    (void)state;
    return clnet_network_load(CLNET_SOURCE_DIR "/tests/data/every-part.json", 0, NULL, &network) !=
           CLNET_OK;
}

static int free_network(void **state) {
    (void)state;
    clnet_network_destroy(network);
    return 0;
}

int main(void) {
    if (!use_pocl("pthread pthread pthread"))
        return EXIT_SKIPPED;
    const struct CMUnitTest tests[] = {
        test_in_folder(shared_replicas_have_the_bits_of_one_device),
        test_in_folder(a_stopped_run_resumes_on_any_team),
        test_in_folder(a_failure_to_write_ends_every_worker),
    };
    return cmocka_run_group_tests(tests, load_network, free_network);
}
