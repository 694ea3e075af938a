// Whether a part of a data set suits a model, and how its examples map to the model's input.
#include "jobs/train_examples.h"

#include "base/printable.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

enum {
    MOST_CLASSES = 1 << 24, // f32 holds every class number below this
    MOST_COLOURS = 4,
};

// ---- Examples

static cn_image image_of(const cn_shape *shape, bool channels_last) {
    const int64_t *dims = shape->dims;
    if (shape->rank == 2)
        return (cn_image){{1, dims[0], dims[1]}, false};
    return channels_last ? (cn_image){{dims[2], dims[0], dims[1]}, dims[2] > 1}
                         : (cn_image){{dims[0], dims[1], dims[2]}, false};
}

static bool has_image_rank(const cn_shape *shape) {
    return shape->rank == 2 || shape->rank == 3;
}

// Channels come first unless only the last axis is short enough to be colours.
static bool has_channels_last(const cn_shape *shape) {
    return shape->rank == 3 && shape->dims[2] <= MOST_COLOURS &&
           cn_min(shape->dims[0], shape->dims[1]) > MOST_COLOURS;
}

// [28, 28] and [784] both suit [1, 28, 28].
static bool suits_as_it_lies(const cn_shape *example, const cn_shape *input) {
    cn_shape given = cn_shape_squeezed(example);
    cn_shape wanted = cn_shape_squeezed(input);
    bool flat = given.rank == 1 || wanted.rank == 1;
    return flat ? cn_shape_elements(&given) == cn_shape_elements(&wanted)
                : cn_shape_equal(&given, &wanted);
}

static bool covers(const cn_image *stored, const cn_image *taken, bool crop) {
    for (int axis = 0; axis < CN_IMAGE_AXES; axis++)
        if (crop && axis != CN_CHANNELS ? stored->size[axis] < taken->size[axis]
                                        : stored->size[axis] != taken->size[axis])
            return false;
    return true;
}

// Tries the model's own order of axes first.
static bool fit_image(const cn_shape *example, const cn_shape *input, bool crop,
                      cn_example_fit *fit) {
    if (!has_image_rank(example) || !has_image_rank(input))
        return false;
    bool last = has_channels_last(input);
    *fit = (cn_example_fit){true, image_of(example, last), image_of(input, last)};
    if (!covers(&fit->stored, &fit->taken, crop))
        fit->stored = image_of(example, !last);
    return covers(&fit->stored, &fit->taken, crop);
}

clnet_status cn_examples_fit(const clnet_model *model, const cn_examples *part,
                             cn_example_fit *fit) {
    cn_shape example = cn_example_shape(&part->x);
    const cn_shape *input = &model->input;
    if (fit_image(&example, input, false, fit))
        return CLNET_OK;
    if (suits_as_it_lies(&example, input)) {
        const cn_shape *shaped = has_image_rank(input) ? input : &example;
        *fit = (cn_example_fit){.is_image = has_image_rank(shaped)};
        if (fit->is_image)
            fit->stored = fit->taken = image_of(shaped, has_channels_last(shaped));
        return CLNET_OK;
    }
    bool croppable = fit_image(&example, input, true, fit);
    if (croppable && model->preparation.crop)
        return CLNET_OK;
    return CN_FAIL(CLNET_ERROR_INPUT, "%s: each example has the shape %s, but the model takes %s%s",
                   part->x_place, cn_shape_phrase(&example).text, cn_shape_phrase(input).text,
                   croppable ? "; --crop would cut them to that size" : "");
}

// ---- Targets

static clnet_status check_class_numbers(const cn_examples *part, int64_t classes) {
    if (classes > MOST_CLASSES)
        return CN_FAIL(CLNET_ERROR_INPUT, "labels can name at most %d classes", MOST_CLASSES);
    int64_t bad = cn_first_bad_class(part, classes);
    if (bad >= 0)
        return CN_FAIL(CLNET_ERROR_INPUT,
                       "example %" PRId64 " has the label %.9g, but the model has %" PRId64
                       " outputs, so labels are whole numbers from 0 to %" PRId64,
                       bad, cn_element_real(CLNET_F32, part->y.data, bad), classes, classes - 1);
    return CLNET_OK;
}

static clnet_status check_probabilities(const cn_examples *part, int64_t classes) {
    const float *row = part->y.data;
    for (int64_t i = 0; row && i < part->count; i++, row += classes) {
        double sum = 0;
        for (int64_t j = 0; j < classes; j++)
            sum += row[j] < 0 ? INFINITY : row[j];
        if (fabs(sum - 1) > 1e-3)
            return CN_FAIL(CLNET_ERROR_INPUT,
                           "the targets of example %" PRId64 " are not probabilities that add up "
                           "to 1, as cross-entropy needs; to fit numbers, use squared_error",
                           i);
    }
    return CLNET_OK;
}

bool cn_has_class_numbers(const clnet_model *model, const cn_examples *part) {
    return cn_shape_elements(&part->y.shape) == part->count && model->outputs > 1;
}

static clnet_status check_targets(const clnet_model *model, const cn_examples *part,
                                  clnet_loss loss) {
    int64_t outputs = model->outputs;
    cn_shape target = cn_example_shape(&part->y);
    if (cn_has_class_numbers(model, part))
        return check_class_numbers(part, outputs);
    if (cn_shape_elements(&target) != outputs)
        return CN_FAIL(CLNET_ERROR_INPUT,
                       "each target has the shape %s, but must be a class number or have the "
                       "model's output size, %" PRId64,
                       cn_shape_phrase(&target).text, outputs);
    return loss == CLNET_LOSS_CROSS_ENTROPY ? check_probabilities(part, outputs) : CLNET_OK;
}

clnet_status cn_examples_check(const clnet_model *model, const cn_examples *part, clnet_loss loss) {
    cn_example_fit fit;
    CN_TRY(cn_examples_fit(model, part, &fit));
    return cn_error_at(check_targets(model, part, loss), "%s", part->y_place);
}

// ---- Names

#define READ_WITH_THE_MODEL "; a table follows a model that is named in its clnet_data_options"

static clnet_status check_same_names(const char *what, const cn_names *own, const cn_names *given) {
    for (int i = 0; i < own->count && i < given->count; i++)
        if (strcmp(own->items[i], given->items[i]) != 0)
            return CN_FAIL(
                CLNET_ERROR_INPUT,
                "%s %d is \"%s\" in the data, but \"%s\" in the model" READ_WITH_THE_MODEL, what, i,
                cn_printable(given->items[i], 60).text, cn_printable(own->items[i], 60).text);
    return CLNET_OK;
}

clnet_status cn_data_check_legend(const clnet_model *model, const clnet_data *data) {
    const cn_legend *given = &data->legend;
    if (given->classes.count > 0 && given->classes.count != model->outputs)
        return CN_FAIL(CLNET_ERROR_INPUT,
                       "the data has %d classes, but the model has %" PRId64
                       " outputs" READ_WITH_THE_MODEL,
                       given->classes.count, model->outputs);
    CN_TRY(check_same_names("feature", &model->legend.features, &given->features));
    return check_same_names("class", &model->legend.classes, &given->classes);
}
