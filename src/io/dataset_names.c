// What a data set says of itself, and the names of its classes.
#include "base/sized.h"
#include "io/dataset.h"

#include <inttypes.h>
#include <math.h>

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
    const float *numbers = part->y.data;
    for (int64_t i = 0; numbers && i < part->count; i++)
        if (numbers[i] != truncf(numbers[i]) || numbers[i] < 0 || numbers[i] >= (float)count)
            return CN_FAIL(CLNET_ERROR_INPUT,
                           "%s: example %" PRId64 " has the target %.9g, but %d names are for the "
                           "class numbers 0 to %d",
                           part->y_place, i, (double)numbers[i], count, count - 1);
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
