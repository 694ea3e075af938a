// Examples on the device, where they stay in their own type until they are cut to size.
#include "jobs/train_examples.h"

#include "transform/arithmetic.h"

double cn_examples_scale(const clnet_model *model, const cn_examples *part, double scale) {
    if (scale != 0 || model->scale != 0)
        return scale != 0 ? scale : model->scale;
    return part->x.type == CLNET_U8 ? 1.0 / UINT8_MAX : 1;
}

// An image's axis, in a batch that has the examples first.
static int batch_axis(const cn_image *image, int axis) {
    return image->channels_last ? 1 + (axis + CN_IMAGE_AXES - 1) % CN_IMAGE_AXES : 1 + axis;
}

static cn_shape batch_shape(const cn_image *image, int64_t examples) {
    cn_shape shape = {1 + CN_IMAGE_AXES, {examples}};
    for (int axis = 0; axis < CN_IMAGE_AXES; axis++)
        shape.dims[batch_axis(image, axis)] = image->size[axis];
    return shape;
}

static int64_t stride_of(const cn_image *image, int axis) {
    cn_shape shape = batch_shape(image, 1);
    int64_t stride = 1;
    for (int later = batch_axis(image, axis) + 1; later < shape.rank; later++)
        stride *= shape.dims[later];
    return stride;
}

static int64_t margin(const cn_example_fit *fit, int axis) {
    return fit->stored.size[axis] - fit->taken.size[axis];
}

static bool is_cut(const cn_example_fit *fit) {
    return margin(fit, CN_HEIGHT) > 0 || margin(fit, CN_WIDTH) > 0;
}

static clnet_value scaled(clnet_graph *graph, const clnet_model *model, const cn_examples *part,
                          clnet_value x, double scale) {
    return cn_with_number(graph, CN_MUL, clnet_cast(graph, x, CLNET_F32),
                          cn_examples_scale(model, part, scale));
}

static clnet_value centre_of(clnet_graph *graph, const cn_example_fit *fit, clnet_value raw) {
    int64_t examples = cn_shape_of(graph, raw).dims[0];
    cn_view_map map = cn_whole_view();
    for (int axis = 0; axis < CN_IMAGE_AXES; axis++) {
        map.start[batch_axis(&fit->stored, axis)] = margin(fit, axis) / 2;
        map.steps[batch_axis(&fit->taken, axis)].axis = batch_axis(&fit->stored, axis);
    }
    return cn_view(graph, cn_reshape(graph, raw, batch_shape(&fit->stored, examples)),
                   batch_shape(&fit->taken, examples), &map);
}

clnet_value cn_prepare_examples(clnet_graph *graph, const clnet_model *model,
                                const cn_examples *part, clnet_value raw, double scale) {
    cn_example_fit fit;
    if (!cn_graph_keep(graph, cn_examples_fit(model, part, &fit)))
        return CLNET_NO_VALUE;
    if (is_cut(&fit) || fit.stored.channels_last != fit.taken.channels_last)
        raw = centre_of(graph, &fit, raw);
    return scaled(graph, model, part, raw, scale);
}

// ---- Augmentation: one gather finds every pixel of the result in its stored image

// For each example, a whole number from 0 to `choices` - 1.
static clnet_value draw(clnet_graph *graph, int64_t examples, int64_t choices) {
    clnet_value uniform = clnet_random(graph, CLNET_UNIFORM, 4, (int64_t[]){examples, 1, 1, 1});
    return clnet_cast(graph, cn_with_number(graph, CN_MUL, uniform, (double)choices), CLNET_I32);
}

// Where in the stored image each row, column or channel of the result lies.
static clnet_value places_along(clnet_graph *g, const cn_preparation *wanted,
                                const cn_example_fit *fit, int axis, int64_t examples) {
    int64_t size = fit->taken.size[axis];
    cn_shape along = CN_SHAPE(1, 1, 1, 1);
    along.dims[batch_axis(&fit->taken, axis)] = size;
    clnet_value places = cn_reshape(g, clnet_iota(g, size), along);
    if (axis == CN_WIDTH && wanted->flip)
        places = cn_select(g, draw(g, examples, 2),
                           cn_subtract(g, clnet_scalar(g, (double)(size - 1)), places), places);
    int64_t shifts = margin(fit, axis) + 2 * wanted->pad + 1;
    if (axis == CN_CHANNELS || shifts == 1)
        return places;
    return cn_add(g, places,
                  cn_with_number(g, CN_SUB, draw(g, examples, shifts), (double)wanted->pad));
}

static clnet_value augmented(clnet_graph *g, const cn_preparation *wanted,
                             const cn_example_fit *fit, clnet_value raw) {
    cn_shape rows = cn_shape_of(g, raw);
    clnet_value index = cn_literal(g, CLNET_I32, 0);
    clnet_value inside = cn_literal(g, CLNET_BOOL, 1);
    clnet_label(g, "augment");
    for (int axis = 0; axis < CN_IMAGE_AXES; axis++) {
        clnet_value places = places_along(g, wanted, fit, axis, rows.dims[0]);
        if (wanted->pad > 0 && axis != CN_CHANNELS) {
            clnet_value nearest = cn_with_number(g, CN_MIN, cn_with_number(g, CN_MAX, places, 0),
                                                 (double)(fit->stored.size[axis] - 1));
            inside = cn_binary(g, CN_AND, inside, cn_binary(g, CN_EQUAL, nearest, places));
            places = nearest;
        }
        index = cn_add(g, index,
                       cn_with_number(g, CN_MUL, places, (double)stride_of(&fit->stored, axis)));
    }
    clnet_value images = cn_reshape(g, raw, CN_SHAPE(rows.dims[0], rows.dims[1], 1, 1));
    clnet_value pixels = clnet_cast(g, cn_gather_elements(g, images, index, 1), CLNET_F32);
    return wanted->pad > 0 ? cn_only_where(g, inside, pixels) : pixels;
}

clnet_value cn_augment_examples(clnet_graph *graph, const clnet_model *model,
                                const cn_examples *part, clnet_value raw, double scale) {
    const cn_preparation *wanted = &model->preparation;
    cn_example_fit fit;
    if (!cn_graph_keep(graph, cn_examples_fit(model, part, &fit)))
        return CLNET_NO_VALUE;
    if (!is_cut(&fit) && wanted->pad == 0 && !wanted->flip)
        return cn_prepare_examples(graph, model, part, raw, scale);
    return scaled(graph, model, part, augmented(graph, wanted, &fit, raw), scale);
}
