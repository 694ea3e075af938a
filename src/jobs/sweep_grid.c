// A sweep's grid: its options, its members, and who trains which.
#include "jobs/sweep.h"

#include "base/sized.h"
#include "runtime/target.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

enum { MOST_DEPTH = 64, MOST_WIDTH = 1 << 16, MOST_MEMBERS = 100000 };

static clnet_status check_sizes(const char *name, int count, const int64_t *sizes, int64_t least,
                                int64_t most) {
    for (int i = 0; i < count; i++) {
        if (sizes[i] < least || sizes[i] > most)
            return CN_FAIL(CLNET_ERROR_INPUT,
                           "a %s must be from %" PRId64 " to %" PRId64 ", not %" PRId64, name,
                           least, most, sizes[i]);
        for (int earlier = 0; earlier < i; earlier++)
            if (sizes[earlier] == sizes[i])
                return CN_FAIL(CLNET_ERROR_INPUT, "the %s %" PRId64 " is listed twice", name,
                               sizes[i]);
    }
    return CLNET_OK;
}

static clnet_status check_grid(const clnet_sweep_options *options) {
    if (cn_min(cn_min(options->depth_count, options->width_count), options->learning_rate_count) <
            0 ||
        !options->depths || !options->widths || !options->learning_rates)
        return CN_FAIL(
            CLNET_ERROR_INPUT,
            "a list of depths, widths or learning rates is NULL or has a negative count");
    if (options->seeds < 0)
        return CN_FAIL(CLNET_ERROR_INPUT, "there must be at least 1 seed, not %" PRId64,
                       options->seeds);
    if (cn_size_product(cn_size_product(options->depth_count, options->width_count),
                        cn_size_product(options->learning_rate_count, options->seeds)) >
        MOST_MEMBERS)
        return CN_FAIL(CLNET_ERROR_INPUT, "the grid has more than %d networks; sweep it in parts",
                       MOST_MEMBERS);
    CN_TRY(check_sizes("depth", options->depth_count, options->depths, 0, MOST_DEPTH));
    CN_TRY(check_sizes("width", options->width_count, options->widths, 1, MOST_WIDTH));
    for (int i = 0; i < options->learning_rate_count; i++) {
        double rate = options->learning_rates[i];
        if (!(rate >= FLT_MIN && rate <= FLT_MAX))
            return CN_FAIL(CLNET_ERROR_INPUT,
                           "a learning rate must be positive and within the range of f32, not %g",
                           rate);
        for (int earlier = 0; earlier < i; earlier++)
            if (options->learning_rates[earlier] == rate)
                return CN_FAIL(CLNET_ERROR_INPUT, "the learning rate %g is listed twice", rate);
    }
    return CLNET_OK;
}

static void fill_defaults(clnet_sweep_options *options) {
    static const int64_t depth = 1;
    static const int64_t width = 10;
    static const double rate = 0.001;
    options->depths = options->depth_count ? options->depths : &depth;
    options->widths = options->width_count ? options->widths : &width;
    options->learning_rates = options->learning_rate_count ? options->learning_rates : &rate;
    options->depth_count += !options->depth_count;
    options->width_count += !options->width_count;
    options->learning_rate_count += !options->learning_rate_count;
    options->seeds += !options->seeds;
    options->epochs = options->epochs ? options->epochs : 1000;
    options->batch = options->batch ? options->batch : 32;
    options->patience = options->patience ? options->patience : 6;
}

clnet_status cn_sweep_options_read(const clnet_sweep_options *given, clnet_sweep_options *options) {
    CN_TRY(cn_sized_read(options, sizeof *options, given, "clnet_sweep_options"));
    fill_defaults(options);
    if (options->epochs < 0 || options->epochs > INT32_MAX / 2)
        return CN_FAIL(CLNET_ERROR_INPUT, "epochs must be from 1 to 2^30 - 1, not %" PRId64,
                       options->epochs);
    if (options->batch < 0)
        return CN_FAIL(CLNET_ERROR_INPUT, "the batch must be at least 1, not %" PRId64,
                       options->batch);
    if (options->patience < CLNET_PATIENCE_OFF)
        return CN_FAIL(CLNET_ERROR_INPUT, "the patience cannot be %" PRId64, options->patience);
    CN_TRY(cn_loss_check(options->loss));
    if ((unsigned)options->schedule > CLNET_SCHEDULE_SLICED)
        return CN_FAIL(CLNET_ERROR_INPUT, "%d is not a clnet_schedule", (int)options->schedule);
    if (!isfinite(options->scale))
        return CN_FAIL(CLNET_ERROR_INPUT, "the scale must be finite");
    return check_grid(options);
}

// ---- Members

static void add_shape(const clnet_sweep_options *options, clnet_ranking *ranking, int64_t depth,
                      int64_t width) {
    int64_t parameters = 0;
    int64_t inputs = ranking->task.inputs;
    for (int64_t layer = 0; layer <= depth; layer++, inputs = width)
        parameters = cn_size_sum(
            parameters, cn_size_product(inputs + 1, layer < depth ? width : ranking->task.outputs));
    for (int64_t i = 0; i < options->learning_rate_count * options->seeds; i++, ranking->count++)
        ranking->members[ranking->count] =
            (cn_member){.number = ranking->count,
                        .facts = {.size = sizeof(clnet_sweep_member),
                                  .depth = depth,
                                  .width = width,
                                  .learning_rate = options->learning_rates[i / options->seeds],
                                  .seed = options->seed + (uint64_t)(i % options->seeds),
                                  .parameters = parameters,
                                  .validation_loss = NAN,
                                  .validation_accuracy = NAN,
                                  .test_loss = NAN,
                                  .test_accuracy = NAN}};
}

clnet_status cn_sweep_list_members(const clnet_sweep_options *options, clnet_ranking *ranking) {
    ranking->members = CN_NEW(&ranking->arena, cn_member,
                              options->seeds * options->learning_rate_count * options->depth_count *
                                  options->width_count);
    if (!ranking->members)
        return CLNET_ERROR_MEMORY;
    for (int depth = 0; depth < options->depth_count; depth++) {
        if (options->depths[depth] == 0)
            add_shape(options, ranking, 0, 0);
        for (int width = 0; options->depths[depth] > 0 && width < options->width_count; width++)
            add_shape(options, ranking, options->depths[depth], options->widths[width]);
    }
    return CLNET_OK;
}

// ---- Sharing out

// Operations for each example: three products with every weight, and a few dozen for each neuron.
static double cost_of(const cn_member *member) {
    enum { PER_WEIGHT = 5, PER_NEURON = 60, PER_NETWORK = 2000 };
    const clnet_sweep_member *facts = &member->facts;
    return PER_WEIGHT * (double)facts->parameters +
           PER_NEURON * (double)(facts->depth * facts->width) + PER_NETWORK;
}

static int costliest_first(const void *first, const void *second) {
    const cn_member *a = *(cn_member *const *)first;
    const cn_member *b = *(cn_member *const *)second;
    return cost_of(a) != cost_of(b) ? (cost_of(a) < cost_of(b) ? 1 : -1) : a->number - b->number;
}

clnet_status cn_sweep_deal(cn_sweep_run *run, cn_member ***own, int *count) {
    clnet_ranking *ranking = run->ranking;
    cn_worker *worker = run->worker;
    cn_member **sorted = *own = CN_NEW(&ranking->arena, cn_member *, ranking->count);
    double *loads = CN_NEW(&ranking->arena, double, worker->count);
    if (!sorted || !loads)
        return CLNET_ERROR_MEMORY;
    for (int i = 0; i < ranking->count; i++)
        sorted[i] = &ranking->members[i];
    qsort(sorted, (size_t)ranking->count, sizeof(cn_member *), costliest_first);
    double total = 0;
    *count = 0;
    for (int i = 0; i < ranking->count; i++) {
        double cost = cost_of(sorted[i]);
        int soonest = 0;
        for (int other = 1; other < worker->count; other++)
            if ((loads[other] + cost) / worker->speeds[other] <
                (loads[soonest] + cost) / worker->speeds[soonest])
                soonest = other;
        loads[soonest] += cost;
        total += cost;
        sorted[i]->worker = soonest;
        if (soonest == worker->index)
            sorted[(*count)++] = sorted[i];
    }
    worker->work_share = loads[worker->index] / total;
    return CLNET_OK;
}

clnet_status cn_sweep_count_loners(const cn_sweep_run *run, cn_member *const *members, int count,
                                   int *loners) {
    // Each loner's shape is compiled apart, which only a clear gain repays.
    enum { LAUNCHES_PER_LAYER = 4, LEAST_GAIN = 2 };
    clnet_schedule schedule = run->options->schedule;
    *loners = schedule == CLNET_SCHEDULE_AUTO || schedule == CLNET_SCHEDULE_RESIDENT ? 0 : count;
    if (schedule != CLNET_SCHEDULE_AUTO || count == 0)
        return CLNET_OK;
    cn_target target;
    CN_TRY(cn_describe_target(run->worker->device, &target));
    int64_t batch = cn_min(run->options->batch, cn_part_count(&run->data->task, CLNET_SWEEP_TRAIN));
    double per_cost = (double)batch / target.unit_rate;
    double rest = 0;
    for (int i = 0; i < count; i++)
        rest += cost_of(members[i]) * per_cost / target.compute_units;
    double best = fmax(cost_of(members[0]) * per_cost, rest) / LEAST_GAIN;
    double alone = 0;
    for (int i = 0; i < count; i++) {
        double spread = cost_of(members[i]) * per_cost / target.compute_units;
        alone += spread +
                 LAUNCHES_PER_LAYER * (double)(members[i]->facts.depth + 2) * target.launch_seconds;
        rest -= spread;
        double together = i + 1 < count ? fmax(cost_of(members[i + 1]) * per_cost, rest) : 0;
        if (alone + together < best) {
            best = alone + together;
            *loners = i + 1;
        }
    }
    return CLNET_OK;
}
