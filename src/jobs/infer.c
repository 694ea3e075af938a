// Calls of a model. One whose shapes were met before only finds its arrays and its session.
#include "jobs/inference.h"

#include "base/clock.h"
#include "base/sized.h"
#include "runtime/routines.h"

#include <string.h>

static clnet_status bind_inputs(clnet_inference *inference, int count,
                                const clnet_named_array *inputs) {
    if (count < 0 || (count > 0 && !inputs))
        return CN_FAIL(CLNET_ERROR_INPUT, "the inputs are NULL, or their count is negative");
    for (int i = 0; i < inference->ports.input_count; i++)
        inference->given[i] = NULL;
    for (int i = 0; i < count; i++) {
        int port = 0;
        CN_TRY(cn_inference_find_input(inference, inputs[i].name ? inputs[i].name : "", &port));
        if (inference->given[port])
            return CN_FAIL(CLNET_ERROR_INPUT, "%s: input \"%s\" is given twice", inference->place,
                           inputs[i].name);
        inference->given[port] = &inputs[i].array;
    }
    return CLNET_OK;
}

// ---- The calls that are kept

static void add_totals(clnet_report *totals, const clnet_session *session) {
    clnet_report own = {.size = sizeof own};
    (void)clnet_session_report(session, &own); // which fails only for bad arguments
    totals->launches += own.launches;
    totals->bytes_to_device += own.bytes_to_device;
    totals->bytes_from_device += own.bytes_from_device;
    totals->device_bytes += own.device_bytes;
}

static void retire_oldest(clnet_inference *self) {
    cn_call *oldest = &self->calls[--self->call_count];
    add_totals(&self->totals, oldest->session);
    self->totals.device_bytes = 0;
    clnet_session_destroy(oldest->session);
    cn_arena_free(&oldest->arena);
}

static clnet_status make_room_for_arrays(cn_call *call, int output_count) {
    call->uploads = CN_NEW(&call->arena, const void *, call->uploaded.count);
    call->downloads = CN_NEW(&call->arena, void *, output_count);
    if (!call->uploads || !call->downloads)
        return CLNET_ERROR_MEMORY;
    for (int i = 0, probe = 0; i < output_count; i++) {
        clnet_array *array = &call->outputs[i].array;
        cn_shape shape;
        CN_TRY(cn_array_check(array, &shape));
        int64_t elements = cn_shape_elements(&shape);
        void *room =
            cn_arena_allocate(&call->arena, (size_t)elements, (size_t)cn_type_size(array->type));
        if (!room)
            return CLNET_ERROR_MEMORY;
        array->data = room;
        if (elements > 0)
            call->downloads[probe++] = room;
    }
    return CLNET_OK;
}

static clnet_status compile(clnet_inference *self, cn_call *call, clnet_graph *graph) {
    CN_TRY(cn_call_describe(call, self, graph));
    if (self->call_count == CN_KEPT_CALLS)
        retire_oldest(self);
    CN_TRY(cn_error_at(clnet_session_create(self->device, graph, &self->options, &call->session),
                       "%s", self->place));
    return make_room_for_arrays(call, self->ports.output_count);
}

static clnet_status add_call(clnet_inference *self) {
    double began = cn_clock_seconds();
    cn_call call = {0};
    clnet_graph *graph = clnet_graph_create();
    clnet_status status = graph ? compile(self, &call, graph) : CLNET_ERROR_MEMORY;
    clnet_graph_destroy(graph);
    clnet_report own = {.size = sizeof own};
    if (status == CLNET_OK)
        status = clnet_session_report(call.session, &own);
    if (status != CLNET_OK) {
        clnet_session_destroy(call.session);
        cn_arena_free(&call.arena);
        return status;
    }
    self->calls[self->call_count++] = call;
    self->totals.run_seconds += own.run_seconds;
    self->totals.compile_seconds += cn_clock_seconds() - began - own.run_seconds;
    return CLNET_OK;
}

static void move_to_front(clnet_inference *self, int index) {
    cn_call call = self->calls[index];
    memmove(self->calls + 1, self->calls, (size_t)index * sizeof call);
    self->calls[0] = call;
}

// ---- Running

static clnet_status check_ranges(const clnet_inference *self) {
    for (int i = 0; i < self->ports.input_count; i++) {
        const clnet_array *given = self->given[i];
        const cn_onnx_port *port = &self->ports.inputs[i];
        if (!port->narrow_element || !given || !given->data)
            continue;
        cn_shape shape;
        CN_TRY(cn_array_check(given, &shape));
        CN_TRY(cn_onnx_check_range(port, given->data, cn_shape_elements(&shape)));
    }
    return CLNET_OK;
}

static clnet_status run_call(const clnet_inference *self, const cn_call *call) {
    for (int i = 0; i < call->uploaded.count; i++) {
        int port = call->uploaded.items[i];
        call->uploads[i] = self->given[port]->data;
        if (!call->uploads[i])
            return CN_FAIL(CLNET_ERROR_INPUT, "input \"%s\": its data is NULL",
                           self->ports.inputs[port].name);
    }
    CN_TRY(check_ranges(self));
    clnet_status status =
        clnet_session_call(call->session, CLNET_MAIN_ROUTINE, call->uploads, call->downloads);
    // A call goes wrong only through an index, which came from the inputs or the model.
    return status == CLNET_ERROR_RUN ? CLNET_ERROR_INPUT : status;
}

clnet_status clnet_inference_run(clnet_inference *inference, int input_count,
                                 const clnet_named_array *inputs,
                                 const clnet_named_array **outputs) {
    if (outputs)
        *outputs = NULL;
    if (!inference || !outputs)
        return CN_FAIL(CLNET_ERROR_INPUT, "clnet_inference_run: `inference` or `outputs` is NULL");
    double began = cn_clock_seconds();
    inference->outputs = NULL;
    CN_TRY(bind_inputs(inference, input_count, inputs));
    int index = 0;
    while (index < inference->call_count && !cn_call_suits(&inference->calls[index], inference))
        index++;
    if (index == inference->call_count) {
        CN_TRY(add_call(inference));
        index = inference->call_count - 1;
        began = cn_clock_seconds();
    }
    move_to_front(inference, index);
    CN_TRY(cn_error_at(run_call(inference, &inference->calls[0]), "%s", inference->place));
    *outputs = inference->outputs = inference->calls[0].outputs;
    inference->totals.steps++;
    inference->totals.run_seconds += cn_clock_seconds() - began;
    return CLNET_OK;
}

clnet_status clnet_inference_report(const clnet_inference *inference, clnet_report *report) {
    if (!inference)
        return CN_FAIL(CLNET_ERROR_INPUT, "the clnet_inference is NULL");
    clnet_report totals = inference->totals;
    totals.size = sizeof totals;
    for (int i = 0; i < inference->call_count; i++)
        add_totals(&totals, inference->calls[i].session);
    return cn_sized_write(report, &totals, sizeof totals, "clnet_report");
}

// ---- Planning

static clnet_status assume_missing_inputs(clnet_inference *self, cn_arena *arena) {
    for (int i = 0; i < self->ports.required_count; i++) {
        const cn_onnx_port *port = &self->ports.inputs[i];
        if (self->given[i])
            continue;
        if (port->rank == CN_ONNX_ANY_RANK)
            return CN_FAIL(CLNET_ERROR_INPUT, "%s: input \"%s\" has no shape, so it must be given",
                           self->place, port->name);
        clnet_array *assumed = CN_NEW(arena, clnet_array, 1);
        if (!assumed)
            return CLNET_ERROR_MEMORY;
        *assumed = (clnet_array){.type = port->type, .rank = port->rank};
        for (int axis = 0; axis < port->rank; axis++)
            assumed->shape[axis] = port->sizes[axis] == CN_ONNX_FREE_SIZE ? 1 : port->sizes[axis];
        self->given[i] = assumed;
    }
    return CLNET_OK;
}

clnet_status clnet_inference_plan(clnet_inference *inference, int input_count,
                                  const clnet_named_array *inputs, clnet_plan_format format,
                                  char **text) {
    if (text)
        *text = NULL;
    if (!inference)
        return CN_FAIL(CLNET_ERROR_INPUT, "the clnet_inference is NULL");
    CN_TRY(bind_inputs(inference, input_count, inputs));
    cn_call call = {0};
    clnet_graph *graph = clnet_graph_create();
    clnet_status status =
        graph ? assume_missing_inputs(inference, &call.arena) : CLNET_ERROR_MEMORY;
    if (status == CLNET_OK)
        status = cn_call_describe(&call, inference, graph);
    if (status == CLNET_OK)
        status = cn_error_at(
            clnet_graph_plan(inference->device, graph, &inference->options, format, text), "%s",
            inference->place);
    clnet_graph_destroy(graph);
    cn_arena_free(&call.arena);
    return status;
}
