// The mean and deviation of the training examples. They become constants of the model, so they are
// measured before it is built, and are the same on every device.
#include "jobs/train_examples.h"
#include "jobs/train_setup.h"

#include <float.h>
#include <math.h>

// The stored elements as [outer][count][inner], with figures for each of `count`.
typedef struct {
    cn_shape shape; // of the figures
    int64_t count;
    int64_t inner;
} grouping;

typedef struct {
    double first; // the sums are of differences from it, so that a large mean costs no digits
    double sum;
    double squares;
} moments;

static grouping group(const clnet_model *model, const cn_examples *part,
                      const cn_example_fit *fit) {
    const cn_shape *input = &model->input;
    int64_t elements = cn_shape_elements(&part->x.shape) / part->count;
    bool is_table = input->rank == 1 && !fit->is_image && part->x.type != CLNET_U8;
    if (input->rank < 3 && !is_table)
        return (grouping){CN_SCALAR_SHAPE, 1, elements};
    int axis = fit->taken.channels_last ? 2 : 0;
    grouping by = {.shape.rank = input->rank, .count = input->dims[axis]};
    for (int i = 0; i < input->rank; i++)
        by.shape.dims[i] = i == axis ? by.count : 1;
    by.inner = fit->stored.channels_last ? 1 : elements / by.count;
    return by;
}

static double element(const cn_array *array, int64_t index) {
    return array->type == CLNET_U8 ? (float)((const uint8_t *)array->data)[index]
                                   : ((const float *)array->data)[index];
}

static void add_up(const cn_array *array, const grouping *by, moments *sums) {
    int64_t total = cn_shape_elements(&array->shape);
    for (int64_t i = 0; i < by->count; i++)
        sums[i].first = element(array, i * by->inner);
    for (int64_t at = 0; at < total;) {
        for (int64_t i = 0; i < by->count; i++) {
            moments own = sums[i];
            for (int64_t end = at + by->inner; at < end; at++) {
                double difference = element(array, at) - own.first;
                own.sum += difference;
                own.squares += difference * difference;
            }
            sums[i] = own;
        }
    }
}

clnet_status cn_measure_standardisation(clnet_model *model, const cn_examples *part,
                                        cn_arena *arena) {
    cn_preparation *wanted = &model->preparation;
    if (!wanted->standardize || wanted->mean || wanted->standardises_itself)
        return CLNET_OK;
    cn_example_fit fit;
    CN_TRY(cn_examples_fit(model, part, &fit));
    grouping by = group(model, part, &fit);
    moments *sums = CN_NEW(arena, moments, by.count);
    float *means = CN_NEW(arena, float, by.count);
    float *deviations = CN_NEW(arena, float, by.count);
    if (!sums || !means || !deviations)
        return CLNET_ERROR_MEMORY;
    if (part->x.data)
        add_up(&part->x, &by, sums);
    double scale = cn_examples_scale(model, part, 0);
    double terms = (double)cn_shape_elements(&part->x.shape) / (double)by.count;
    for (int64_t i = 0; i < by.count; i++) {
        double shift = sums[i].sum / terms;
        double deviation = fabs(scale) * sqrt(fmax(0, sums[i].squares / terms - shift * shift));
        means[i] = (float)(scale * (sums[i].first + shift));
        deviations[i] = deviation >= FLT_MIN ? (float)deviation : 1; // what never varies gives 0
    }
    wanted->shape = by.shape;
    wanted->mean = means;
    wanted->deviation = deviations;
    return CLNET_OK;
}
