// The ONNX project's own cases, through the reader and the interpreter. An argument names another
// folder of cases, as GROUP/CASE/model.onnx.
#include "io/onnx_known.h"
#include "io/onnx_model.h"
#include "support/check.h"
#include "support/interpreter.h"

#include <glob.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

// Both Debian's cases and the newer ones have more than this, of the kind that clnet covers.
enum { FEWEST_CASES = 600, MOST_PORTS = 16 };

static const char *cases_folder = "/usr/share/libonnx-testdata/data";

// docs/onnx.md gives the reasons.
static const char *const exceptions[] = {"test_training_dropout",
                                         "test_training_dropout_default",
                                         "test_training_dropout_default_mask",
                                         "test_training_dropout_mask",
                                         "test_cast_BFLOAT16_to_FLOAT",
                                         "test_cast_FLOAT_to_BFLOAT16",
                                         "test_castlike_BFLOAT16_to_FLOAT",
                                         "test_castlike_BFLOAT16_to_FLOAT_expanded",
                                         "test_castlike_FLOAT_to_BFLOAT16",
                                         "test_castlike_FLOAT_to_BFLOAT16_expanded"};

typedef struct {
    cn_arena arena;
    cn_phrase folder;
    cn_onnx *model;
    clnet_graph *graph;
} test_case;

static clnet_status read_array(test_case *self, const char *role, int index, cn_onnx_array *array) {
    cn_phrase path = cn_phrase_of("%s/test_data_set_0/%s_%d.pb", self->folder.text, role, index);
    Onnx__TensorProto *tensor = NULL;
    CN_TRY(cn_onnx_read_message(&self->arena, path.text, &onnx__tensor_proto__descriptor, &tensor));
    return cn_onnx_read_tensor(&self->arena, path.text, tensor, array);
}

// States, so that nothing is worked out while building.
static clnet_status add_inputs(test_case *self, clnet_value *inputs) {
    const cn_onnx_ports *ports = cn_onnx_ports_of(self->model);
    for (int i = 0; i < ports->required_count; i++) {
        cn_onnx_array a;
        CN_TRY(read_array(self, "input", i, &a));
        clnet_type type = cn_onnx_element_of(a.element)->type;
        inputs[i] = ports->inputs[i].is_key
                        ? clnet_constant(self->graph, type, a.shape.rank, a.shape.dims, a.data)
                        : clnet_state(self->graph, ports->inputs[i].name, type, a.shape.rank,
                                      a.shape.dims, a.data);
    }
    return CLNET_OK;
}

// The tolerances are those of ONNX's own runner, or two units in bfloat16's last place.
static clnet_status compare(const cn_onnx_array *wanted, const cn_node *node, const double *got) {
    clnet_type type = cn_onnx_element_of(wanted->element)->type;
    if (node->type != type || !cn_shape_equal(&node->shape, &wanted->shape))
        return CN_FAIL(CLNET_ERROR_RUN, "got %s%s, wanted %s%s", cn_type_name(node->type),
                       cn_shape_phrase(&node->shape).text, cn_type_name(type),
                       cn_shape_phrase(&wanted->shape).text);
    double relative = wanted->element == CN_ONNX_TYPE(BFLOAT16) ? 0x1p-6 : 1e-3;
    for (int64_t i = 0; i < cn_shape_elements(&wanted->shape); i++) {
        assert_non_null(got);
        double right = cn_known_real(type, wanted->data, i);
        bool is_close = cn_type_is_float(type) && isfinite(right) &&
                        fabs(got[i] - right) <= 1e-7 + relative * fabs(right);
        if (got[i] != right && !is_close && !(isnan(got[i]) && isnan(right)))
            return CN_FAIL(CLNET_ERROR_RUN, "element %d is %g, not %g", (int)i, got[i], right);
    }
    return CLNET_OK;
}

static clnet_status run_case(test_case *self) {
    CN_TRY(cn_onnx_load(cn_phrase_of("%s/model.onnx", self->folder.text).text, &self->model));
    const cn_onnx_ports *ports = cn_onnx_ports_of(self->model);
    assert_true(ports->input_count <= MOST_PORTS && ports->output_count <= MOST_PORTS);
    clnet_value inputs[MOST_PORTS] = {0};
    clnet_value outputs[MOST_PORTS] = {0};
    CN_TRY(add_inputs(self, inputs));
    CN_TRY(cn_onnx_build(self->model, self->graph, CN_ONNX_AS_WRITTEN, inputs, outputs));
    CN_TRY(cn_graph_verify(self->graph));
    interpreter *oracle = interpreter_create(self->graph, 0);
    clnet_status status = CLNET_OK;
    for (int i = 0; i < ports->output_count && status == CLNET_OK; i++) {
        cn_onnx_array wanted;
        status = read_array(self, "output", i, &wanted);
        if (status == CLNET_OK)
            status = compare(&wanted, cn_node_at(self->graph, outputs[i]),
                             interpreter_value(oracle, outputs[i]));
    }
    interpreter_destroy(oracle);
    return status;
}

static bool is_exception(const char *folder) {
    for (int i = 0; i < CN_COUNT(exceptions); i++)
        if (strcmp(strrchr(folder, '/') + 1, exceptions[i]) == 0)
            return true;
    return false;
}

static bool is_out_of_scope(void) {
    return strstr(clnet_last_error(), "clnet lacks") || strstr(clnet_last_error(), "plain tensors");
}

static void every_case_of_the_listed_operators_passes(void **state) {
    (void)state;
    glob_t found;
    assert_int_equal(glob(cn_phrase_of("%s/*/*/model.onnx", cases_folder).text, 0, NULL, &found),
                     0);
    int passed = 0;
    int failed = 0;
    for (size_t i = 0; i < found.gl_pathc; i++) {
        test_case self = {.folder = cn_phrase_of("%s", found.gl_pathv[i])};
        *strrchr(self.folder.text, '/') = '\0';
        self.graph = clnet_graph_create();
        clnet_status status = run_case(&self);
        passed += status == CLNET_OK;
        if (status != CLNET_OK && !is_out_of_scope() && !is_exception(self.folder.text)) {
            print_error("%s: %s\n", self.folder.text, clnet_last_error());
            failed++;
        }
        clnet_graph_destroy(self.graph);
        cn_onnx_destroy(self.model);
        cn_arena_free(&self.arena);
    }
    print_message("%d cases of %zu pass, and %d fail\n", passed, found.gl_pathc, failed);
    globfree(&found);
    assert_int_equal(failed, 0);
    assert_true(passed >= FEWEST_CASES);
}

int main(int count, char **words) {
    if (count > 1)
        cases_folder = words[1];
    const struct CMUnitTest tests[] = {cmocka_unit_test(every_case_of_the_listed_operators_passes)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
