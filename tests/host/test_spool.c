// Probes on their way to disk and into an .npz.
#include "io/npz.h"
#include "jobs/spool.h"
#include "support/folder.h"

// Enough steps for several frames, and for arrays that take several chunks to pack.
enum { STEPS = 40001, REPLICAS = 3, WIDTH = 7, PERIOD = 33 };

static float marked(int64_t probe, int64_t replica, int64_t sample, int64_t element) {
    return (float)(((sample * REPLICAS + replica) * WIDTH + element) * 2 + probe);
}

static cn_spool *open_spool(int64_t replicas) {
    clnet_graph *graph = clnet_graph_create();
    clnet_graph_set_replicas(graph, replicas);
    clnet_value x = clnet_input(graph, "x", CLNET_F32, 1, (int64_t[]){WIDTH});
    clnet_probe(graph, "fast", x);
    clnet_probe_every(graph, "slow", x, PERIOD);
    cn_spool *spool = NULL;
    assert_ok(cn_spool_create("out.npz", graph, 2 * (int64_t)STEPS, &spool));
    clnet_graph_destroy(graph);
    return spool;
}

static clnet_status deliver(cn_spool *spool, int probe, int64_t replicas, int64_t total) {
    enum { BATCH = 4999 };
    static float data[BATCH * REPLICAS * WIDTH];
    for (int64_t first = 0; first < total; first += BATCH) {
        clnet_samples samples = {.probe = probe,
                                 .first = first,
                                 .count = cn_min(BATCH, total - first),
                                 .replicas = replicas,
                                 .elements = WIDTH,
                                 .data = data};
        for (int64_t i = 0; i < samples.count * replicas * WIDTH; i++)
            data[i] = marked(probe, i / WIDTH % replicas, first + i / WIDTH / replicas, i % WIDTH);
        CN_TRY(cn_spool_add(spool, &samples));
    }
    return CLNET_OK;
}

static void check_probe(cn_npz *npz, int probe, int64_t replicas, int64_t steps) {
    cn_arena arena = {0};
    cn_array values;
    cn_array times;
    int64_t period = probe ? PERIOD : 1;
    int64_t count = steps / period;
    assert_ok(cn_npz_read(npz, probe ? "slow" : "fast", CLNET_F32, &arena, &values));
    assert_ok(cn_npz_read(npz, probe ? "t_slow" : "t", CLNET_F64, &arena, &times));
    cn_shape shape = replicas > 1 ? CN_SHAPE(replicas, count, WIDTH) : CN_SHAPE(count, WIDTH);
    assert_true(cn_shape_equal(&values.shape, &shape) && times.shape.dims[0] == count);
    for (int64_t i = 0; i < replicas * count * WIDTH; i++)
        assert_close(((float *)values.data)[i],
                     marked(probe, i / WIDTH / count, i / WIDTH % count, i % WIDTH), 0);
    for (int64_t i = 0; i < count; i++)
        assert_close(((double *)times.data)[i], (double)((i + 1) * period) / 1000, 0);
    cn_arena_free(&arena);
}

static void samples_come_back_in_order_however_far_the_run_got(void **state) {
    (void)state;
    const int64_t cases[][2] = {{1, STEPS}, {REPLICAS, STEPS}, {REPLICAS, 5}, {1, 0}};
    for (int i = 0; i < CN_COUNT(cases); i++) {
        int64_t replicas = cases[i][0];
        int64_t steps = cases[i][1];
        cn_spool *spool = open_spool(replicas);
        assert_ok(deliver(spool, 0, replicas, steps));
        assert_ok(deliver(spool, 1, replicas, steps / PERIOD));
        assert_ok(cn_spool_pack(spool, steps, 0.001, replicas > 1));
        cn_spool_destroy(spool);
        assert_int_equal(count_entries(".", NULL), 1);
        cn_npz *npz = NULL;
        assert_ok(cn_npz_open("out.npz", &npz));
        assert_int_equal(cn_npz_count(npz), 4);
        check_probe(npz, 0, replicas, steps);
        check_probe(npz, 1, replicas, steps);
        cn_npz_close(npz);
    }
}

static void a_full_disk_is_reported_and_leaves_nothing(void **state) {
    (void)state;
    cn_spool *spool = open_spool(1);
    limit_file_size(10000);
    clnet_status status = deliver(spool, 0, 1, STEPS);
    limit_file_size(-1);
    assert_fails(status, CLNET_ERROR_IO, "out.npz: keeping the probe \"fast\"");
    cn_spool_destroy(spool);
    assert_int_equal(count_entries(".", NULL), 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        test_in_folder(samples_come_back_in_order_however_far_the_run_got),
        test_in_folder(a_full_disk_is_reported_and_leaves_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
