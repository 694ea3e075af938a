// Suits a checked training to one device, for a run or for its plan.
#include "jobs/train_setup.h"

#include "runtime/streaming.h"

enum {
    MOST_WINDOW_BYTES = 4 << 20,
    WINDOWS_ON_DEVICE = 3 * CN_PASS_COUNT, // each pass has one in use and two on their way
};

cn_training cn_training_for(const cn_worker *worker, const cn_training *checked) {
    cn_training training = *checked;
    clnet_train_options *options = &training.options;
    training.worker = worker;
    if (worker->index > 0)
        options->out = options->log = options->checkpoint = NULL;
    if (!worker->is_caller) {
        options->on_progress = NULL;
        options->on_epoch = NULL;
        options->profile = NULL;
        options->summary = NULL;
    }
    return training;
}

clnet_session_options cn_training_session_options(const cn_training *training) {
    return (clnet_session_options){.size = sizeof(clnet_session_options),
                                   .seed = training->options.seed,
                                   .schedule = training->options.schedule,
                                   .profile = training->options.profile};
}

clnet_status cn_training_build_to_fit(cn_training *training, bool streams) {
    int64_t limit = 0;
    CN_TRY(cn_device_data_room(training->worker->device, &limit));
    if (training->options.data_limit > 0)
        limit = cn_min(limit, training->options.data_limit);
    int64_t bytes = 0;
    for (int which = 0; which < CN_PASS_COUNT; which++) {
        const cn_examples *part = &training->passes[which].examples;
        if (part->count > 0)
            bytes =
                cn_size_sum(bytes, cn_size_product(part->count, cn_example_bytes(&part->x) +
                                                                    cn_example_bytes(&part->y)));
    }
    if (streams || bytes > limit)
        training->window_bytes = cn_max(1, cn_min(limit / WINDOWS_ON_DEVICE, MOST_WINDOW_BYTES));
    return cn_training_build(training);
}

bool cn_streaming_may_help(const cn_training *training, clnet_status status) {
    return status == CLNET_ERROR_DEVICE && training->graph && training->window_bytes == 0;
}

clnet_status cn_training_rebuild_to_stream(cn_training *training, const cn_training *checked) {
    clnet_graph_destroy(training->graph);
    *training = *checked;
    return cn_training_build_to_fit(training, true);
}
