// The parts of a training graph that only a team needs: which examples are a device's, and the
// states in which it leaves what they add to the sums over a batch.
#include "jobs/train_shares.h"

#include "transform/arithmetic.h"

// Smaller buckets would leave sooner, but each costs a round trip.
enum { LEAST_BUCKET_BYTES = 256 << 10, MOST_BUCKETS = 32 };

// ---- Shares

static bool has_statistics(const clnet_model *model) {
    CN_EACH (parameter, model->parameters)
        if (parameter->is_statistic)
            return true;
    return false;
}

static bool leaves_one_alone(const cn_worker *worker, int64_t size) {
    for (int index = 0; index < worker->count; index++) {
        cn_share share;
        cn_worker_share_of(worker, index, size, &share.first, &share.count);
        if (share.count == 1)
            return true;
    }
    return false;
}

cn_share cn_train_share(const cn_training *training, int which, int64_t size) {
    const cn_worker *worker = training->worker;
    cn_share share = {size, 0, size};
    if (!cn_training_is_shared(training) || size == 0)
        return share;
    // One example has no spread for batch norm to use, so then they are dealt out in pairs.
    bool in_pairs = which == CN_TRAINING_PASS && size > 1 && has_statistics(&training->model) &&
                    leaves_one_alone(worker, size);
    cn_worker_share(worker, in_pairs ? size / 2 : size, &share.first, &share.count);
    if (!in_pairs)
        return share;
    bool is_last = share.count > 0 && share.first + share.count == size / 2;
    return (cn_share){size, 2 * share.first, 2 * share.count + (is_last ? size % 2 : 0)};
}

// ---- Sums

static int64_t bytes_of(const cn_parameter *parameter) {
    return cn_shape_elements(&parameter->shape) * cn_type_size(CLNET_F32);
}

// The backward pass meets the parameters last to first, and so the buckets fill in this order.
clnet_status cn_train_sums_add(const cn_training *training, cn_train_sums *sums) {
    clnet_graph *g = training->graph;
    const cn_parameter *parameters = training->model.parameters.items;
    int count = training->model.parameters.count;
    sums->parameters = CN_NEW(&g->arena, clnet_value, count);
    if (!sums->parameters)
        return CLNET_ERROR_MEMORY;
    int64_t total = 0;
    for (int i = 0; i < count; i++)
        total = cn_size_sum(total, training->frozen[i] ? 0 : bytes_of(&parameters[i]));
    int bucket = 1;
    int64_t held = 0;
    for (int i = count - 1; i >= 0; i--) {
        if (training->frozen[i])
            continue;
        if (held >= cn_max(LEAST_BUCKET_BYTES, total / MOST_BUCKETS)) {
            bucket++;
            held = 0;
        }
        sums->parameters[i] = cn_bucket_state(g, parameters[i].name, parameters[i].shape, bucket);
        held += bytes_of(&parameters[i]);
    }
    sums->loss = cn_bucket_state(g, "loss", CN_SCALAR_SHAPE, bucket);
    if (training->classifies)
        sums->correct = cn_bucket_state(g, "accuracy", CN_SCALAR_SHAPE, bucket);
    return clnet_graph_status(g);
}

void cn_train_sums_give(clnet_graph *graph, clnet_value sum, cn_share share, clnet_value part) {
    clnet_set_next(graph, sum, share.count > 0 ? part : clnet_scalar(graph, 0));
}

clnet_value cn_weighted_by_share(clnet_graph *graph, clnet_value mean, cn_share share) {
    return share.count == share.size
               ? mean
               : cn_with_number(graph, CN_MUL, mean, (double)share.count / (double)share.size);
}
