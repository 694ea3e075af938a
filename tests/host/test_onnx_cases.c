// The ONNX project's own cases, through the reader and the interpreter: their results, and their
// gradients against differences. An argument names another folder of GROUP/CASE/model.onnx.
#include "io/onnx_known.h"
#include "io/onnx_model.h"
#include "support/check.h"
#include "support/interpreter.h"
#include "transform/arithmetic.h"

#include <glob.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

// Both Debian's cases and the newer ones have more than this, of the kind that clnet covers.
enum { FEWEST_CASES = 600, MOST_PORTS = 16 };

// The few larger cases would take most of the time.
enum { MOST_ELEMENTS_FOR_A_SLOPE = 10000 };

static const char *cases_folder = "/usr/share/libonnx-testdata/data";

// docs/onnx.md gives the reasons.
static const char *const exceptions[] = {
    "test_training_dropout",
    "test_training_dropout_default",
    "test_training_dropout_default_mask",
    "test_training_dropout_mask",
    "test_attention_4d_gqa_with_past_and_present_fp16_expanded",
    "test_averagepool_3d_dilations_large_count_include_pad_is_1_ceil_mode_is_True",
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
    clnet_value inputs[MOST_PORTS];
    clnet_value outputs[MOST_PORTS];
    uint64_t seed;
} test_case;

static int cases_with_slopes;

static clnet_status read_array(test_case *self, const char *role, int index, cn_onnx_array *array) {
    cn_phrase path = cn_phrase_of("%s/test_data_set_0/%s_%d.pb", self->folder.text, role, index);
    Onnx__TensorProto *tensor = NULL;
    CN_TRY(cn_onnx_read_message(&self->arena, path.text, &onnx__tensor_proto__descriptor, &tensor));
    return cn_onnx_read_tensor(&self->arena, &(cn_onnx_files){.model = path.text}, tensor, array);
}

// States, so that nothing is worked out while building.
static clnet_status add_inputs(test_case *self) {
    const cn_onnx_ports *ports = cn_onnx_ports_of(self->model);
    for (int i = 0; i < ports->required_count; i++) {
        cn_onnx_array a;
        CN_TRY(read_array(self, "input", i, &a));
        clnet_type type = cn_onnx_element_of(a.element)->type;
        self->inputs[i] =
            ports->inputs[i].is_key
                ? clnet_constant(self->graph, type, a.shape.rank, a.shape.dims, a.data)
                : clnet_state(self->graph, ports->inputs[i].name, type, a.shape.rank, a.shape.dims,
                              a.data);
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
        double right = cn_element_real(type, wanted->data, i);
        bool is_close = cn_type_is_float(type) && isfinite(right) &&
                        fabs(got[i] - right) <= 1e-7 + relative * fabs(right);
        if (got[i] != right && !is_close && !(isnan(got[i]) && isnan(right)))
            return CN_FAIL(CLNET_ERROR_RUN, "element %d is %g, not %g", (int)i, got[i], right);
    }
    return CLNET_OK;
}

static clnet_status build(test_case *self) {
    CN_TRY(
        cn_onnx_build(self->model, self->graph, CN_ONNX_AS_WRITTEN, self->inputs, self->outputs));
    return cn_graph_verify(self->graph);
}

static clnet_status check_results(test_case *self) {
    CN_TRY(build(self));
    interpreter *oracle = interpreter_create(self->graph, 0);
    clnet_status status = CLNET_OK;
    for (int i = 0; i < self->model->ports.output_count && status == CLNET_OK; i++) {
        cn_onnx_array wanted;
        status = read_array(self, "output", i, &wanted);
        if (status == CLNET_OK)
            status = compare(&wanted, cn_node_at(self->graph, self->outputs[i]),
                             interpreter_value(oracle, self->outputs[i]));
    }
    interpreter_destroy(oracle);
    return status;
}

static bool is_real(const test_case *self, clnet_value x) {
    return cn_type_is_float(cn_node_at(self->graph, x)->type);
}

// Random numbers in [0.5, 1.5), in the shape of x.
static clnet_value weights_like(test_case *self, clnet_value x) {
    cn_shape shape = cn_shape_of(self->graph, x);
    float *weights = CN_NEW(&self->arena, float, cn_shape_elements(&shape));
    assert_non_null(weights);
    for (int64_t i = 0; i < cn_shape_elements(&shape); i++)
        weights[i] = (float)(0.5 + next_uniform(&self->seed));
    return cn_borrowed_constant(self->graph, CLNET_F32, shape, weights, false);
}

static double value_at(interpreter *oracle, clnet_value x, double t) {
    interpreter_write(oracle, "how far", &t, sizeof t);
    return *interpreter_value(oracle, x);
}

// Moves all inputs along a random line. It starts a little way out, off any tie or corner.
static clnet_status check_slope(test_case *self) {
    const double start = 1e-2;
    const double step = 1e-8;
    clnet_graph *g = self->graph;
    const cn_onnx_ports *ports = cn_onnx_ports_of(self->model);
    clnet_value t = clnet_input(g, "how far", CLNET_F64, 0, NULL);
    for (int i = 0; i < ports->required_count; i++) {
        clnet_value x = self->inputs[i];
        if (is_real(self, x) && !ports->inputs[i].is_key)
            self->inputs[i] = clnet_cast(g, cn_add(g, x, cn_multiply(g, t, weights_like(self, x))),
                                         ports->inputs[i].type);
    }
    CN_TRY(build(self));
    clnet_value loss = cn_literal(g, CLNET_F64, 0);
    for (int i = 0; i < ports->output_count; i++) {
        clnet_value y = self->outputs[i];
        if (is_real(self, y))
            loss = cn_add(g, loss,
                          clnet_reduce(g, CLNET_REDUCE_SUM,
                                       cn_multiply(g, y, weights_like(self, y)), 0, NULL));
    }
    clnet_value gradient = CLNET_NO_VALUE;
    clnet_gradients(g, loss, 1, &t, &gradient);
    CN_TRY(clnet_graph_status(g));
    interpreter *oracle = interpreter_create(g, 0);
    double height = value_at(oracle, loss, start + step);
    double wanted = (height - value_at(oracle, loss, start - step)) / (2 * step);
    double got = value_at(oracle, gradient, start);
    interpreter_destroy(oracle);
    if (!isfinite(wanted))
        return CLNET_OK;
    cases_with_slopes += wanted != 0;
    // The second term is the rounding of the difference.
    if (!(fabs(got - wanted) <= 1e-4 * fmax(fabs(wanted), 1) + 1e-14 * fabs(height) / step))
        return CN_FAIL(CLNET_ERROR_RUN, "the slope is %.9g, not %.9g", got, wanted);
    return CLNET_OK;
}

static clnet_status run_case(test_case *self) {
    CN_TRY(cn_onnx_load(cn_phrase_of("%s/model.onnx", self->folder.text).text, &self->model));
    const cn_onnx_ports *ports = cn_onnx_ports_of(self->model);
    assert_true(ports->input_count <= MOST_PORTS && ports->output_count <= MOST_PORTS);
    CN_TRY(add_inputs(self));
    CN_TRY(check_results(self));
    cn_shape first = cn_shape_of(self->graph, self->outputs[0]);
    if (cn_shape_elements(&first) > MOST_ELEMENTS_FOR_A_SLOPE)
        return CLNET_OK;
    // A row that is wholly masked has NaN for a softmax, and so for a gradient, in PyTorch too.
    return strstr(self->folder.text, "/test_attention_") ? CLNET_OK : check_slope(self);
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
    print_message("%d cases of %zu pass, %d of them with a slope, and %d fail\n", passed,
                  found.gl_pathc, cases_with_slopes, failed);
    globfree(&found);
    assert_int_equal(failed, 0);
    assert_true(passed >= FEWEST_CASES && cases_with_slopes >= FEWEST_CASES / 2);
}

int main(int count, char **words) {
    if (count > 1)
        cases_folder = words[1];
    const struct CMUnitTest tests[] = {cmocka_unit_test(every_case_of_the_listed_operators_passes)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
