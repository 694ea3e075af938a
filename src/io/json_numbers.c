#include "io/json_numbers.h"

#include "base/host_memory.h"
#include "front/network.h"
#include "io/file.h"
#include "io/npz.h"

enum { MOST_SKIMMED_BYTES = 1 << 22 };

static clnet_status check_row(const json_t *row, size_t length) {
    if (!json_is_array(row))
        return cn_json_unexpected(row, "a list");
    if (json_array_size(row) != length)
        return CN_FAIL(CLNET_ERROR_INPUT, "its length is %zu, but must be %zu",
                       json_array_size(row), length);
    return CLNET_OK;
}

static clnet_status read_row(cn_document *document, json_t *row, size_t length, double *values) {
    CN_TRY(check_row(row, length));
    for (size_t i = 0; i < length; i++)
        CN_TRY(cn_error_at(cn_json_number(document, json_array_get(row, i), &values[i]), "item %zu",
                           i));
    return CLNET_OK;
}

static clnet_status read_list(cn_document *document, json_t *list, clnet_numbers *numbers) {
    clnet_network *network = document->product;
    size_t rows = json_array_size(list);
    bool is_matrix = json_is_array(json_array_get(list, 0));
    size_t columns = is_matrix ? json_array_size(json_array_get(list, 0)) : 1;
    for (size_t i = 0; is_matrix && i < rows; i++)
        CN_TRY(cn_error_at(check_row(json_array_get(list, i), columns), "row %zu", i));
    double *values = CN_NEW(&network->arena, double, rows *columns);
    if (!values)
        return CLNET_ERROR_MEMORY;
    if (!is_matrix)
        CN_TRY(read_row(document, list, rows, values));
    for (size_t i = 0; is_matrix && i < rows; i++)
        CN_TRY(
            cn_error_at(read_row(document, json_array_get(list, i), columns, values + i * columns),
                        "row %zu", i));
    cn_shape shape = {1 + is_matrix, {(int64_t)rows, is_matrix ? (int64_t)columns : 0}};
    *numbers = cn_numbers_adopt(network, shape, values);
    return cn_network_status(network);
}

bool cn_json_has_skipped_arrays(const cn_document *document) {
    return document->skims && document->array_bytes > MOST_SKIMMED_BYTES;
}

static clnet_status read_or_skip(cn_document *document, cn_npz *npz, const char *name,
                                 cn_array *array) {
    if (document->skims) {
        CN_TRY(cn_npz_describe(npz, name, array));
        array->type = CLNET_F64;
        document->array_bytes += cn_array_bytes(array);
        CN_TRY(cn_host_memory_check(document->array_bytes, "with this one, the arrays need"));
        if (cn_json_has_skipped_arrays(document) && array->shape.rank > 0)
            return CLNET_OK;
    }
    return cn_npz_read(npz, name, CLNET_F64, &((clnet_network *)document->product)->arena, array);
}

static clnet_status load_array(cn_document *document, const char *path, const char *name,
                               clnet_numbers *numbers) {
    clnet_network *network = document->product;
    cn_npz *npz = NULL;
    cn_array array = {0};
    CN_TRY(cn_npz_open(path, &npz));
    clnet_status status = read_or_skip(document, npz, name, &array);
    cn_npz_close(npz);
    CN_TRY(status);
    CN_TRY(cn_paths_add(&network->array_files, &network->arena, path));
    *numbers = array.shape.rank == 0 ? clnet_numbers_scalar(network, *(const double *)array.data)
                                     : cn_numbers_adopt(network, array.shape, array.data);
    return cn_error_at(cn_network_status(network), "%s", path);
}

// A list, or an array in a file.
static clnet_status read_array(cn_document *document, json_t *json, void *place) {
    if (json_is_array(json))
        return read_list(document, json, place);
    const char *path = NULL;
    const char *name = NULL;
    const cn_json_field fields[] = {{"file", cn_json_path, &path, true},
                                    {"array", cn_json_text, &name, false}};
    CN_TRY(cn_json_fields(document, json, CN_COUNT(fields), fields));
    return load_array(document, path, name, place);
}

static clnet_status read_pair(cn_document *document, json_t *json, void *place) {
    return read_row(document, json, 2, place);
}

static clnet_status read_distribution(cn_document *document, json_t *json, clnet_numbers *numbers) {
    clnet_network *network = document->product;
    double pair[2] = {0};
    const cn_json_field fields[] = {{"uniform", read_pair, pair, false},
                                    {"normal", read_pair, pair, false},
                                    {"fill", cn_json_number, pair, false},
                                    {"choice", read_array, numbers, false},
                                    {"file", NULL, NULL, false}};
    CN_TRY(cn_json_fields(document, json, CN_COUNT(fields), fields));
    if (json_object_size(json) - (json_object_get(json, "comment") != NULL) != 1)
        return CN_FAIL(CLNET_ERROR_INPUT,
                       "give exactly one of uniform, normal, fill, choice and file");
    if (json_object_get(json, "uniform"))
        *numbers = clnet_numbers_uniform(network, pair[0], pair[1]);
    else if (json_object_get(json, "normal"))
        *numbers = clnet_numbers_normal(network, pair[0], pair[1]);
    else if (json_object_get(json, "fill"))
        *numbers = clnet_numbers_fill(network, pair[0]);
    else
        *numbers = clnet_numbers_choice(network, *numbers);
    return cn_network_status(network);
}

clnet_status cn_json_numbers(cn_document *document, json_t *json, void *place) {
    if (json_is_array(json) || json_object_get(json, "file") || json_object_get(json, "array"))
        return read_array(document, json, place);
    if (json_is_object(json))
        return read_distribution(document, json, place);
    double value = 0;
    CN_TRY(cn_json_number(document, json, &value));
    *(clnet_numbers *)place = clnet_numbers_scalar(document->product, value);
    return cn_network_status(document->product);
}

clnet_status cn_json_data(cn_document *document, json_t *json, void *place) {
    if (!json_is_string(json))
        return read_array(document, json, place);
    const char *path = NULL;
    CN_TRY(cn_json_path(document, json, &path));
    return load_array(document, path, NULL, place);
}
