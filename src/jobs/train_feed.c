// Streamed examples: the host copies them out in the order that the device would have met them.
#include "jobs/train_run.h"

#include <Random123/philox.h>
#include <string.h>

enum { FEISTEL_TURNS = 6 };

// CN_SHUFFLE, as kernels_cl/random.cl defines it.
static int64_t shuffled(int64_t place, int64_t count, uint64_t key) {
    const philox4x32_key_t words = {{(uint32_t)key, (uint32_t)(key >> 32)}};
    int bits = 1;
    while ((count - 1) >> 2 * bits)
        bits++;
    int64_t mask = (INT64_C(1) << bits) - 1;
    do {
        for (uint32_t turn = 0; turn < FEISTEL_TURNS; turn++) {
            int64_t right = place & mask;
            philox4x32_ctr_t counter = {{(uint32_t)right, turn}};
            uint32_t noise = philox4x32(counter, words).v[0];
            place = right << bits | (place >> bits ^ (noise & mask));
        }
    } while (place >= count);
    return place;
}

static int64_t chunks_in_epoch(const cn_train_pass *pass) {
    return cn_divide_up(pass->steps, pass->window_steps);
}

static void fill_windows(const void *context, int64_t chunk, void *const *windows) {
    const cn_train_feed *feed = context;
    const cn_train_pass *pass = feed->pass;
    const cn_array *arrays[CN_STREAM_INPUTS] = {&pass->examples.x, &pass->examples.y};
    size_t sizes[CN_STREAM_INPUTS] = {(size_t)cn_example_bytes(arrays[0]),
                                      (size_t)cn_example_bytes(arrays[1])};
    uint64_t key = feed->seed + (uint64_t)(chunk / chunks_in_epoch(pass) + 1) * CN_EPOCH_KEY_STRIDE;
    int64_t first = chunk % chunks_in_epoch(pass) * pass->window_steps;
    for (int64_t step = first; step < cn_min(first + pass->window_steps, pass->steps); step++) {
        cn_share share = cn_train_is_full(pass, step) ? pass->full_share : pass->short_share;
        for (int64_t own = 0; own < share.count; own++) {
            int64_t place = step * pass->batch + share.first + own;
            int64_t example = feed->shuffles ? shuffled(place, pass->examples.count, key) : place;
            size_t row = (size_t)((step - first) * pass->window_rows + own);
            for (int i = 0; i < CN_STREAM_INPUTS; i++)
                memcpy((char *)windows[i] + row * sizes[i],
                       (const char *)arrays[i]->data + (size_t)example * sizes[i], sizes[i]);
        }
    }
}

clnet_status cn_train_feed_to(cn_train_run *run, int which, int64_t step) {
    const clnet_train_options *options = &run->training.options;
    const cn_train_pass *pass = &run->training.passes[which];
    cn_train_feed *feed = &run->feeds[which];
    int64_t chunk =
        step / pass->steps * chunks_in_epoch(pass) + step % pass->steps / pass->window_steps;
    if (!feed->stream) {
        *feed = (cn_train_feed){.pass = pass,
                                .shuffles = which == CN_TRAINING_PASS && !options->no_shuffle,
                                .seed = options->seed,
                                .chunk = chunk - 1};
        cn_stream_source source = {pass->windows, chunk, options->epochs * chunks_in_epoch(pass),
                                   fill_windows, feed};
        CN_TRY(cn_stream_create(run->session, &source, &feed->stream));
    }
    for (; feed->chunk < chunk; feed->chunk++)
        CN_TRY(cn_stream_advance(feed->stream, &run->summary.data_wait_seconds));
    return CLNET_OK;
}
