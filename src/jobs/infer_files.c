// A call's arrays in NumPy's files.
#include "jobs/inference.h"

#include "base/host_memory.h"
#include "io/file.h"
#include "io/npz.h"
#include "jobs/train_examples.h"

// As a call will, but before the array is unpacked.
static clnet_status check_shape(const clnet_inference *self, const cn_onnx_port *port,
                                const cn_array *array) {
    if (self->onnx)
        return cn_error_at(cn_onnx_check_shape(port, &array->shape), "input \"%s\"", port->name);
    cn_examples part = {array->shape.dims[0], *array, .x_place = "input \"x\""};
    return array->shape.rank > 0 ? cn_examples_fit(self->model, &part, &(cn_example_fit){0})
                                 : CLNET_OK;
}

// Leaves the data NULL.
static clnet_status describe_input(const clnet_inference *self, cn_npz *npz, const char *path,
                                   const char *name, clnet_named_array *input, double *bytes) {
    int index = 0;
    if (*name)
        CN_TRY(cn_error_at(cn_inference_find_input(self, name, &index), "%s", path));
    else if (self->ports.required_count != 1)
        return CN_FAIL(CLNET_ERROR_INPUT,
                       "%s: it holds one array with no name, but %s takes %d inputs; write named "
                       "arrays with numpy.savez",
                       path, self->place, self->ports.required_count);
    const cn_onnx_port *port = &self->ports.inputs[index];
    cn_array array;
    CN_TRY(cn_npz_describe(npz, name, &array));
    // A model of layers scales 8-bit images, so it must see that they are.
    clnet_type type = self->model && array.type == CLNET_U8 ? CLNET_U8 : port->type;
    *input = (clnet_named_array){port->name, cn_array_of(type, &array.shape, NULL)};
    array.type = type;
    *bytes += cn_array_bytes(&array);
    CN_TRY(cn_error_at(check_shape(self, port, &array), "%s", self->place));
    return cn_error_at(cn_host_memory_check(*bytes, "its arrays need at least"), "%s", path);
}

static clnet_status read_arrays(clnet_inference *self, cn_npz *npz, const char *path,
                                clnet_named_array *inputs) {
    double bytes = 0;
    for (int i = 0; i < cn_npz_count(npz); i++)
        CN_TRY(describe_input(self, npz, path, cn_npz_name(npz, i), &inputs[i], &bytes));
    for (int i = 0; i < cn_npz_count(npz); i++) {
        cn_array array;
        CN_TRY(cn_npz_read(npz, cn_npz_name(npz, i), inputs[i].array.type, &self->file_arrays,
                           &array));
        inputs[i].array = cn_array_of(array.type, &array.shape, array.data);
    }
    return CLNET_OK;
}

clnet_status clnet_inference_read_inputs(clnet_inference *inference, const char *path,
                                         int *input_count, const clnet_named_array **inputs) {
    if (!inference || !path || !input_count || !inputs)
        return CN_FAIL(CLNET_ERROR_INPUT, "clnet_inference_read_inputs: an argument is NULL");
    *input_count = 0;
    *inputs = NULL;
    cn_arena_free(&inference->file_arrays);
    cn_npz *npz = NULL;
    CN_TRY(cn_npz_open(path, &npz));
    int count = cn_npz_count(npz);
    clnet_named_array *arrays = CN_NEW(&inference->file_arrays, clnet_named_array, count);
    clnet_status status = arrays ? read_arrays(inference, npz, path, arrays) : CLNET_ERROR_MEMORY;
    cn_npz_close(npz);
    CN_TRY(status);
    *input_count = count;
    *inputs = arrays;
    return CLNET_OK;
}

bool clnet_inference_has_file(const clnet_inference *inference, const char *path) {
    return inference && (inference->onnx ? cn_onnx_has_file(inference->onnx, path)
                                         : clnet_model_has_file(inference->model, path));
}

clnet_status cn_check_outputs_file(const char *path, bool is_the_models) {
    if (is_the_models)
        return CN_FAIL(CLNET_ERROR_INPUT,
                       "%s: the outputs would replace the model's weights; name another file",
                       path);
    return cn_output_check(path);
}

clnet_status clnet_inference_save_outputs(const clnet_inference *inference, const char *path) {
    if (!inference || !path)
        return CN_FAIL(CLNET_ERROR_INPUT, "clnet_inference_save_outputs: an argument is NULL");
    if (!inference->outputs)
        return CN_FAIL(CLNET_ERROR_INPUT, "%s: there are no outputs to save; run the model first",
                       path);
    CN_TRY(cn_check_outputs_file(path, clnet_inference_has_file(inference, path)));
    int count = inference->ports.output_count;
    cn_arena arena = {0};
    cn_npz_entry *entries = CN_NEW(&arena, cn_npz_entry, count);
    clnet_status status = entries ? CLNET_OK : CLNET_ERROR_MEMORY;
    for (int i = 0; i < count && status == CLNET_OK; i++) {
        const clnet_named_array *output = &inference->outputs[i];
        entries[i] = (cn_npz_entry){output->name, output->array.type, .data = output->array.data};
        status = cn_array_check(&output->array, &entries[i].shape);
    }
    if (status == CLNET_OK)
        status = cn_npz_write(path, count, entries);
    cn_arena_free(&arena);
    return status;
}
