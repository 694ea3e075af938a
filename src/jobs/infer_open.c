// Opening a model for inference, and what it declares.
#include "jobs/inference.h"

#include "base/sized.h"
#include "runtime/profile.h"
#include "runtime/team.h"

#include <stdlib.h>
#include <string.h>

enum { NAMES_LISTED = 8 };

_Static_assert(CLNET_FREE_SIZE == CN_ONNX_FREE_SIZE && CLNET_ANY_RANK == CN_ONNX_ANY_RANK,
               "ports are handed on as they are");

clnet_status cn_model_check_trained(const clnet_model *model) {
    CN_TRY(clnet_model_status(model));
    if (!model->has_input)
        return CN_FAIL(CLNET_ERROR_INPUT, "the model is empty; set its input and add layers");
    CN_EACH (parameter, model->parameters)
        CN_TRY(cn_error_at(cn_parameter_check_set(parameter), "%s",
                           model->source ? model->source : "the model"));
    return CLNET_OK;
}

static clnet_status adopt_model(clnet_inference *self, const clnet_model *model) {
    CN_TRY(cn_model_check_trained(model));
    self->model = model;
    self->place = model->source ? model->source : "the model";
    if (model->input.rank >= CLNET_MAX_RANK)
        return CN_FAIL(CLNET_ERROR_INPUT, "%s: its input leaves no axis to count examples",
                       self->place);
    cn_onnx_port *ports = CN_NEW(&self->arena, cn_onnx_port, 2);
    if (!ports)
        return CLNET_ERROR_MEMORY;
    ports[0] = (cn_onnx_port){
        "x", CLNET_F32, model->input.rank + 1, {CN_ONNX_FREE_SIZE}, .symbols = {"examples"}};
    memcpy(ports[0].sizes + 1, model->input.dims, (size_t)model->input.rank * sizeof(int64_t));
    ports[1] = (cn_onnx_port){
        "y", CLNET_F32, 2, {CN_ONNX_FREE_SIZE, model->outputs}, .symbols = {"examples"}};
    self->ports = (cn_onnx_ports){&ports[0], 1, 1, &ports[1], 1};
    return CLNET_OK;
}

static clnet_status read_file(clnet_inference *self, const char *path) {
    if (!cn_onnx_recognise(path)) {
        CN_TRY(clnet_model_load(path, 0, NULL, &self->own_model));
        return adopt_model(self, self->own_model);
    }
    CN_TRY(cn_onnx_load(path, &self->onnx));
    self->ports = *cn_onnx_ports_of(self->onnx);
    self->place = cn_arena_string(&self->arena, path);
    return self->place ? CLNET_OK : CLNET_ERROR_MEMORY;
}

static clnet_status start(clnet_inference *self, const char *path, const clnet_model *model,
                          const clnet_inference_options *given) {
    clnet_inference_options options;
    CN_TRY(cn_sized_read(&options, sizeof options, given, "clnet_inference_options"));
    if (!self->device)
        return CN_FAIL(CLNET_ERROR_INPUT, "the device is NULL");
    CN_TRY(cn_team_refuse(self->device, "inference"));
    self->options = (clnet_session_options){.size = sizeof self->options,
                                            .seed = options.seed,
                                            .schedule = options.schedule,
                                            .profile = options.profile};
    cn_profile_set_job(options.profile, CN_INFERRING, false);
    CN_TRY(path ? read_file(self, path) : adopt_model(self, model));
    for (int i = 0; i < self->ports.input_count; i++) {
        const char *name = self->ports.inputs[i].name;
        CN_TRY(cn_index_add(&self->input_names, &self->arena, name, strlen(name), i));
    }
    self->given = CN_NEW(&self->arena, const clnet_array *, self->ports.input_count);
    return self->given ? CLNET_OK : CLNET_ERROR_MEMORY;
}

static clnet_status create(clnet_device *device, const char *path, const clnet_model *model,
                           const clnet_inference_options *options, clnet_inference **inference) {
    if (!inference)
        return CN_FAIL(CLNET_ERROR_INPUT, "there is no place for the clnet_inference");
    *inference = NULL;
    if (!path && !model)
        return CN_FAIL(CLNET_ERROR_INPUT, "the model to run is NULL");
    clnet_inference *made = calloc(1, sizeof *made);
    if (!made)
        return CN_OUT_OF_MEMORY();
    made->device = device;
    clnet_status status = start(made, path, model, options);
    if (status == CLNET_OK)
        *inference = made;
    else
        clnet_inference_destroy(made);
    return status;
}

clnet_status clnet_inference_load(clnet_device *device, const char *path,
                                  const clnet_inference_options *options,
                                  clnet_inference **inference) {
    return create(device, path, NULL, options, inference);
}

clnet_status clnet_inference_create(clnet_device *device, const clnet_model *model,
                                    const clnet_inference_options *options,
                                    clnet_inference **inference) {
    return create(device, NULL, model, options, inference);
}

void clnet_inference_destroy(clnet_inference *inference) {
    if (!inference)
        return;
    for (int i = 0; i < inference->call_count; i++) {
        clnet_session_destroy(inference->calls[i].session);
        cn_arena_free(&inference->calls[i].arena);
    }
    cn_onnx_destroy(inference->onnx);
    clnet_model_destroy(inference->own_model);
    cn_arena_free(&inference->file_arrays);
    cn_arena_free(&inference->arena);
    free(inference);
}

int clnet_inference_input_count(const clnet_inference *inference) {
    return inference ? inference->ports.input_count : 0;
}

int clnet_inference_output_count(const clnet_inference *inference) {
    return inference ? inference->ports.output_count : 0;
}

static clnet_status describe(const cn_onnx_port *own, bool optional, clnet_port *port) {
    clnet_port full = {sizeof full, own->name, own->type, own->rank, {0}, optional, own->is_key};
    memcpy(full.shape, own->sizes, sizeof full.shape);
    return cn_sized_write(port, &full, sizeof full, "clnet_port");
}

clnet_status clnet_inference_describe_input(const clnet_inference *inference, int index,
                                            clnet_port *port) {
    if (index < 0 || index >= clnet_inference_input_count(inference))
        return CN_FAIL(CLNET_ERROR_INPUT, "the model has no input %d", index);
    return describe(&inference->ports.inputs[index], index >= inference->ports.required_count,
                    port);
}

clnet_status clnet_inference_describe_output(const clnet_inference *inference, int index,
                                             clnet_port *port) {
    if (index < 0 || index >= clnet_inference_output_count(inference))
        return CN_FAIL(CLNET_ERROR_INPUT, "the model has no output %d", index);
    return describe(&inference->ports.outputs[index], false, port);
}

clnet_status cn_inference_find_input(const clnet_inference *inference, const char *name,
                                     int *port) {
    *port = cn_index_find(&inference->input_names, name, strlen(name));
    if (*port >= 0)
        return CLNET_OK;
    const cn_onnx_ports *ports = &inference->ports;
    cn_suggestion suggestion = {.given = name};
    cn_phrase taken = cn_phrase_of("%s", ports->required_count ? "" : "none");
    for (int i = 0; i < ports->input_count; i++) {
        cn_suggestion_consider(&suggestion, ports->inputs[i].name);
        if (i < ports->required_count && i <= NAMES_LISTED)
            taken = cn_phrase_of("%s%s%s", taken.text, i ? ", " : "",
                                 i < NAMES_LISTED ? ports->inputs[i].name : "...");
    }
    return CN_FAIL(CLNET_ERROR_INPUT, "%s has no input \"%s\"%s; it takes %s", inference->place,
                   name, cn_suggestion_phrase(&suggestion).text, taken.text);
}
