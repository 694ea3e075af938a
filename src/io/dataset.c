// A data set once it is loaded: its examples, and the names of its classes.
#include "io/dataset.h"

#include "base/sized.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

cn_shape cn_example_shape(const cn_array *array) {
    cn_shape shape = {.rank = array->shape.rank - 1};
    memcpy(shape.dims, array->shape.dims + 1, (size_t)shape.rank * sizeof *shape.dims);
    return shape;
}

int64_t cn_example_bytes(const cn_array *array) {
    cn_shape example = cn_example_shape(array);
    return cn_size_product(cn_shape_elements(&example), cn_type_size(array->type));
}

static cn_array array_slice(cn_array array, int64_t first, int64_t count) {
    if (array.data)
        array.data = (char *)array.data + first * cn_example_bytes(&array);
    array.shape.dims[0] = count;
    return array;
}

cn_examples cn_examples_slice(const cn_examples *part, int64_t first, int64_t count) {
    return (cn_examples){count, array_slice(part->x, first, count),
                         array_slice(part->y, first, count), part->x_place, part->y_place};
}

int64_t cn_first_bad_class(const cn_examples *part, int64_t classes) {
    const float *numbers = part->y.data;
    for (int64_t i = 0; numbers && i < part->count; i++)
        if (numbers[i] < 0 || numbers[i] >= (float)classes || numbers[i] != truncf(numbers[i]))
            return i;
    return -1;
}

void clnet_data_destroy(clnet_data *data) {
    if (data)
        cn_arena_free(&data->arena);
    free(data);
}

int64_t clnet_data_count(const clnet_data *data, clnet_data_part part) {
    return data && (unsigned)part <= CLNET_DATA_TEST ? data->parts[part].count : 0;
}

clnet_status clnet_data_describe(const clnet_data *data, clnet_data_info *info) {
    if (!data)
        return CN_FAIL(CLNET_ERROR_INPUT, "the data is NULL");
    const cn_examples *part = &data->parts[data->parts[CLNET_DATA_TRAIN].count == 0];
    cn_shape example = cn_example_shape(&part->x);
    const clnet_data_info full = {
        .size = sizeof full,
        .features = cn_shape_elements(&example),
        .is_table = data->is_table,
        .header_row = data->header_row,
        .target_column = data->target_column,
        .target = data->header_row && data->target_column ? data->legend.target : NULL};
    return cn_sized_write(info, &full, sizeof full, "clnet_data_info");
}

int clnet_data_class_count(const clnet_data *data) {
    return data ? data->legend.classes.count : 0;
}

const char *clnet_data_class_name(const clnet_data *data, int index) {
    return data ? cn_legend_class(&data->legend, index) : NULL;
}

static clnet_status check_class_numbers(const cn_examples *part, int count) {
    if (part->count > 0 && cn_shape_elements(&part->y.shape) != part->count)
        return CN_FAIL(CLNET_ERROR_INPUT, "%s: its shape is %s, but class numbers are one to a row",
                       part->y_place, cn_shape_phrase(&part->y.shape).text);
    int64_t bad = cn_first_bad_class(part, count);
    if (bad >= 0)
        return CN_FAIL(CLNET_ERROR_INPUT,
                       "%s: example %" PRId64 " has the target %.9g, but %d names are for the "
                       "class numbers 0 to %d",
                       part->y_place, bad, cn_element_real(CLNET_F32, part->y.data, bad), count,
                       count - 1);
    return CLNET_OK;
}

clnet_status clnet_data_set_class_names(clnet_data *data, int count, const char *const *names) {
    if (!data || !names || count < 2)
        return CN_FAIL(CLNET_ERROR_INPUT,
                       "clnet_data_set_class_names needs data and at least 2 names");
    cn_legend legend = data->legend;
    legend.classes = (cn_names){(const char **)names, count, count};
    CN_TRY(cn_class_names_check(&legend.classes));
    for (int i = 0; i < CN_COUNT(data->parts); i++)
        CN_TRY(check_class_numbers(&data->parts[i], count));
    return cn_legend_copy(&data->arena, &legend, &data->legend);
}
