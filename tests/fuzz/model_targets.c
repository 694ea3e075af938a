// The readers whose result is a graph, which goes on through the planner to kernel source.
#include "fuzz/targets.h"

#include "front/equations.h"
#include "front/losses.h"
#include "front/model.h"
#include "front/network.h"
#include "io/npz.h"
#include "io/onnx.h"
#include "transform/gradient.h"

#include <clnet/file.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MOST_SOLVED = 4096, MOST_KEY_ELEMENTS = 16, EXAMPLES = 3 };

// ---- Models that train

static void add_descent(clnet_graph *graph, const clnet_model *model, const clnet_value *states,
                        clnet_value y) {
    int count = model->parameters.count;
    clnet_value *learnt = CN_NEW(&graph->arena, clnet_value, 2 * count);
    FUZZ_REQUIRE(learnt);
    int learning = 0;
    for (int i = 0; i < count; i++)
        if (!model->parameters.items[i].is_statistic)
            learnt[learning++] = states[i];
    cn_backpropagate(graph, y, y, learning, learnt, learnt + count);
    for (int i = 0; i < learning; i++)
        clnet_set_next(graph, learnt[i], cn_binary(graph, CN_SUB, learnt[i], learnt[count + i]));
}

static clnet_status apply(const clnet_model *model, cn_model_mode mode) {
    clnet_graph *graph = clnet_graph_create();
    cn_shape shape = CN_SHAPE(EXAMPLES, cn_shape_elements(&model->input));
    clnet_value x = clnet_input(graph, "examples:", CLNET_F32, shape.rank, shape.dims);
    const clnet_value *states = cn_model_add_states(graph, model);
    if (states) {
        clnet_value y = mode == CN_MODEL_SPIKING
                            ? cn_model_apply_spiking(graph, model, states, x, clnet_step(graph))
                            : cn_model_apply(graph, model, states, x, mode);
        clnet_probe(graph, "y", cn_restore_softmax(graph, model, y));
        if (mode == CN_MODEL_TRAINING && cn_graph_ok(graph))
            add_descent(graph, model, states, y);
    }
    return fuzz_plan(graph);
}

static clnet_status use_model(const char *path) {
    clnet_model *model = NULL;
    CN_TRY(fuzz_checked(clnet_model_load(path, 0, NULL, &model)));
    clnet_status status = apply(model, CN_MODEL_TRAINING);
    if (status == CLNET_OK && cn_model_has_neurons(model))
        status = apply(model, CN_MODEL_SPIKING);
    clnet_model_destroy(model);
    return status;
}

// ---- JSON

// A sound file may ask for any amount of work.
static bool is_quick_to_solve(const clnet_network *network, const clnet_graph *shapes) {
    bool quick = shapes->nodes.count <= FUZZ_MOST_NODES;
    for (clnet_value value = 1; value < shapes->nodes.count; value++)
        quick = quick && cn_shape_elements(&cn_node_at(shapes, value)->shape) <= MOST_SOLVED;
    CN_EACH (part, network->populations)
        quick = quick && part->eval_point_count > 0 &&
                cn_size_product(cn_size_product(part->eval_point_count, part->neurons),
                                cn_max(part->dimensions, 1)) <= MOST_SOLVED;
    return quick;
}

static clnet_status use_network(const char *path) {
    clnet_network *network = NULL;
    CN_TRY(fuzz_checked(clnet_network_load(path, 0, NULL, &network)));
    clnet_build_options options = {.size = sizeof options, .shapes_only = true};
    clnet_graph *graph = NULL;
    FUZZ_REQUIRE(clnet_network_build(network, &options, &graph) == CLNET_OK);
    clnet_status status = CLNET_OK;
    if (is_quick_to_solve(network, graph)) {
        clnet_graph_destroy(graph);
        status = fuzz_checked(clnet_network_build(network, NULL, &graph));
    }
    clnet_network_destroy(network);
    return status == CLNET_OK ? fuzz_plan(graph) : status;
}

static void write_arrays(const char *path) {
    static const float numbers[] = {1, -2, 0.5F, 0, 3, -1};
    const cn_npz_entry entries[] = {{"vector", CLNET_F32, CN_SHAPE(3), .data = numbers},
                                    {"matrix", CLNET_F32, CN_SHAPE(3, 2), .data = numbers},
                                    {"cube", CLNET_F32, CN_SHAPE(3, 2, 1), .data = numbers},
                                    {"number", CLNET_F32, CN_SCALAR_SHAPE, .data = numbers},
                                    {"empty", CLNET_F32, CN_SHAPE(0, 2), .data = numbers}};
    FUZZ_REQUIRE(cn_npz_write(path, CN_COUNT(entries), entries) == CLNET_OK);
}

clnet_status fuzz_json(fuzz_bytes input) {
    if (access("arrays.npz", F_OK) != 0)
        write_arrays("arrays.npz");
    fuzz_write("input.json", input);
    clnet_file_kind kind = CLNET_FILE_NETWORK;
    CN_TRY(fuzz_checked(clnet_file_identify("input.json", &kind)));
    return kind == CLNET_FILE_MODEL ? use_model("input.json") : use_network("input.json");
}

// ---- Equations

typedef struct {
    const char *name;
    clnet_type type;
    cn_shape shape;
} named_array;

static void bind(clnet_graph *graph, int count, const named_array *arrays, clnet_binding *bound) {
    for (int i = 0; i < count; i++)
        bound[i] = (clnet_binding){arrays[i].name,
                                   clnet_state(graph, arrays[i].name, arrays[i].type,
                                               arrays[i].shape.rank, arrays[i].shape.dims, NULL)};
}

// As statements, or else as an expression, which is also differentiated.
static clnet_status use_equation(const char *text) {
    static const named_array arrays[] = {
        {"v", CLNET_F32, {1, {3}}}, {"w", CLNET_F32, {2, {2, 3}}}, {"k", CLNET_I32, {1, {3}}},
        {"x", CLNET_F32, {1, {3}}}, {"t", CLNET_F32, {0}},         {"d", CLNET_F64, {2, {2, 1}}},
        {"n", CLNET_I64, {0}},      {"u", CLNET_U8, {1, {3}}},     {"b", CLNET_BOOL, {1, {3}}}};
    enum { COUNT = CN_COUNT(arrays), VARIABLES = 3 };
    clnet_binding bound[COUNT];
    clnet_graph *graph = clnet_graph_create();
    bind(graph, COUNT, arrays, bound);
    clnet_statements(graph, text, COUNT - VARIABLES, bound + VARIABLES, VARIABLES, bound);
    for (int i = 0; i < VARIABLES; i++)
        clnet_set_next(graph, cn_graph_find(graph, bound[i].name), bound[i].value);
    if (fuzz_plan(graph) == CLNET_OK)
        return CLNET_OK;
    graph = clnet_graph_create();
    bind(graph, COUNT, arrays, bound);
    clnet_value y = clnet_cast(graph, clnet_map(graph, text, COUNT, bound), CLNET_F32);
    clnet_value gradient = CLNET_NO_VALUE;
    if (cn_graph_ok(graph))
        cn_backpropagate(graph, y, y, 1, &bound[0].value, &gradient);
    clnet_probe(graph, "y", y);
    clnet_probe(graph, "gradient", gradient);
    return fuzz_plan(graph);
}

clnet_status fuzz_equations(fuzz_bytes input) {
    char *text = strndup(input.size ? (const char *)input.data : "", input.size);
    FUZZ_REQUIRE(text);
    double number = 0;
    fuzz_checked(cn_constant_expression(text, 1, &(cn_named_number){"t", 0.25}, &number));
    clnet_status status = use_equation(text);
    free(text);
    return status;
}

// ---- ONNX

static clnet_value add_input(clnet_graph *graph, const cn_onnx_port *port) {
    cn_shape shape = {.rank = port->rank == CN_ONNX_ANY_RANK ? 2 : port->rank};
    for (int axis = 0; axis < shape.rank; axis++)
        shape.dims[axis] = port->rank < 0 || port->sizes[axis] < 0 ? EXAMPLES : port->sizes[axis];
    static const int64_t key[MOST_KEY_ELEMENTS] = {1, 0, 2, -1, 3};
    int64_t count = cn_shape_elements(&shape);
    if (count > 0 && !(port->is_key && count <= MOST_KEY_ELEMENTS))
        return clnet_input(graph, port->name, port->type, shape.rank, shape.dims);
    return clnet_cast(graph, clnet_constant(graph, CLNET_I64, shape.rank, shape.dims, key),
                      port->type);
}

static clnet_status infer(const cn_onnx *model) {
    const cn_onnx_ports *ports = cn_onnx_ports_of(model);
    clnet_graph *graph = clnet_graph_create();
    clnet_value *inputs = CN_NEW(&graph->arena, clnet_value, ports->input_count);
    clnet_value *outputs = CN_NEW(&graph->arena, clnet_value, ports->output_count);
    FUZZ_REQUIRE(inputs && outputs);
    for (int i = 0; i < ports->required_count; i++)
        inputs[i] = add_input(graph, &ports->inputs[i]);
    fuzz_checked(cn_onnx_build(model, graph, CN_ONNX_AS_WRITTEN, inputs, outputs));
    for (int i = 0; i < ports->output_count && cn_graph_ok(graph); i++)
        if (cn_shape_elements(&cn_node_at(graph, outputs[i])->shape) > 0)
            clnet_probe(graph, ports->outputs[i].name, outputs[i]);
    return fuzz_plan(graph);
}

// The model is its own file of external data.
clnet_status fuzz_onnx(fuzz_bytes input) {
    fuzz_write("input.onnx", input);
    cn_onnx *model = NULL;
    CN_TRY(fuzz_checked(cn_onnx_load("input.onnx", &model)));
    (void)use_model("input.onnx"); // few sound models can be trained
    clnet_status status = infer(model);
    cn_onnx_destroy(model);
    return status;
}
