// ONNX's own cases with random damage: each gives a sound graph or an error, and never a crash.
#include "io/onnx_model.h"
#include "support/folder.h"

#include <glob.h>

enum { ROUNDS = 5, LARGEST_FILE = 1 << 20, MOST_PORTS = 16, LONGEST_KEY = 64 };

static uint64_t seed = 1;
static int built;
static int refused;

static size_t below(size_t count) {
    return (size_t)(next_uniform(&seed) * (double)count);
}

static int64_t any_integer(void) {
    static const int64_t extremes[] = {INT64_MIN, INT64_MAX, INT32_MIN,        INT32_MAX,
                                       1 << 20,   -99,       INT64_C(1) << 40, INT64_C(1) << 59};
    return below(3) ? (int64_t)below(7) - 2 : extremes[below(CN_COUNT(extremes))];
}

static void change_some(int64_t *numbers, size_t count) {
    for (size_t i = 0; i < count; i++)
        numbers[i] = below(4) ? numbers[i] : any_integer();
}

static void change_attributes(const Onnx__GraphProto *graph) {
    for (size_t i = 0; i < graph->n_node; i++) {
        for (size_t k = 0; k < graph->node[i]->n_attribute; k++) {
            Onnx__AttributeProto *attribute = graph->node[i]->attribute[k];
            change_some(&attribute->i, 1);
            change_some(attribute->ints, attribute->n_ints);
        }
    }
}

static clnet_value any_input(clnet_graph *graph, cn_onnx_port *port) {
    int rank = port->rank < 0 || below(8) == 0 ? (int)below(CLNET_MAX_RANK + 1) : port->rank;
    port->rank = CN_ONNX_ANY_RANK;
    int64_t count = 1;
    for (int axis = 0; axis < rank; axis++) {
        int64_t size = below(8) ? port->sizes[axis] : any_integer();
        port->sizes[axis] = size < 0 ? 1 : size;
        count = cn_size_product(count, port->sizes[axis]);
    }
    if (!port->is_key || count > LONGEST_KEY)
        return clnet_input(graph, port->name, port->type, rank, port->sizes);
    int64_t numbers[LONGEST_KEY];
    for (int i = 0; i < LONGEST_KEY; i++)
        numbers[i] = any_integer();
    return clnet_cast(graph, clnet_constant(graph, CLNET_I64, rank, port->sizes, numbers),
                      port->type);
}

static clnet_status build(const cn_onnx *model) {
    clnet_value inputs[MOST_PORTS] = {0};
    clnet_value outputs[MOST_PORTS] = {0};
    assert_true(model->ports.input_count <= MOST_PORTS && model->ports.output_count <= MOST_PORTS);
    clnet_graph *graph = clnet_graph_create();
    for (int i = 0; i < model->ports.required_count; i++)
        inputs[i] = any_input(graph, (cn_onnx_port *)&model->ports.inputs[i]);
    clnet_status status = cn_onnx_build(model, graph, CN_ONNX_AS_WRITTEN, inputs, outputs);
    if (status == CLNET_OK)
        assert_ok(cn_graph_verify(graph));
    for (int i = 0; status == CLNET_OK && i < model->ports.output_count; i++)
        assert_in_range(clnet_value_shape(graph, outputs[i], NULL, NULL), 0, CLNET_MAX_RANK);
    clnet_graph_destroy(graph);
    return status;
}

static void try_file(const char *path, bool changes_attributes) {
    cn_onnx *model = NULL;
    clnet_status status = cn_onnx_load(path, &model);
    if (status == CLNET_OK && changes_attributes)
        change_attributes(model->proto->graph);
    if (status == CLNET_OK)
        status = build(model);
    cn_onnx_destroy(model);
    if (status != CLNET_OK && status != CLNET_ERROR_INPUT)
        fail_msg("%s: %s", path, clnet_last_error());
    built += status == CLNET_OK;
    refused += status != CLNET_OK;
}

static void damaged_cases_are_built_or_refused(void **state) {
    (void)state;
    static uint8_t bytes[LARGEST_FILE];
    glob_t found;
    assert_int_equal(glob("/usr/share/libonnx-testdata/data/[np]*/*/model.onnx", 0, NULL, &found),
                     0);
    for (size_t i = 0; i < ROUNDS * found.gl_pathc; i++) {
        const char *path = found.gl_pathv[i % found.gl_pathc];
        try_file(path, true);
        size_t count = get_file(path, bytes, sizeof bytes);
        bytes[below(count)] = (uint8_t)below(below(2) ? 256 : 16);
        put_file("damaged.onnx", bytes, count);
        try_file("damaged.onnx", false);
    }
    globfree(&found);
    assert_true(built > 1000 && refused > 1000);
}

int main(void) {
    const struct CMUnitTest tests[] = {test_in_folder(damaged_cases_are_built_or_refused)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
