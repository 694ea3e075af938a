// The equation language: what it means, and how it refuses.
#include "front/equations.h"
#include "support/check.h"
#include "support/interpreter.h"

#include <math.h>
#include <string.h>

// x = [1, -2, 3], m = [[1, 2, 3], [4, 5, 6]], two = 2, and the writable voltage = [0.5, 1.5, 2.5].
static cn_scope sample_scope(void) {
    clnet_graph *graph = clnet_graph_create();
    cn_scope scope = {.graph = graph, .draw_shape = CN_SHAPE(3)};
    const int64_t shape[] = {2, 3};
    cn_scope_define(&scope, "x",
                    clnet_constant(graph, CLNET_F32, 1, shape + 1, (float[]){1, -2, 3}),
                    CN_READ_ONLY);
    cn_scope_define(&scope, "m",
                    clnet_constant(graph, CLNET_F32, 2, shape, (float[]){1, 2, 3, 4, 5, 6}),
                    CN_READ_ONLY);
    cn_scope_define(&scope, "two", clnet_constant(graph, CLNET_F32, 0, NULL, (float[]){2}),
                    CN_READ_ONLY);
    cn_scope_define(&scope, "voltage",
                    clnet_constant(graph, CLNET_F32, 1, shape + 1, (float[]){0.5F, 1.5F, 2.5F}),
                    CN_WRITABLE);
    return scope;
}

typedef struct {
    const char *text;
    const char *shape;
    double wanted[8];
} example;

static void check_and_destroy(clnet_graph *graph, clnet_value value, const example *e) {
    interpreter *oracle = interpreter_create(graph, 0);
    cn_shape shape = cn_shape_of(graph, value);
    if (strcmp(cn_shape_phrase(&shape).text, e->shape) != 0)
        fail_msg("%s has the shape %s", e->text, cn_shape_phrase(&shape).text);
    const double *got = interpreter_value(oracle, value);
    for (int64_t i = 0; i < cn_shape_elements(&shape); i++)
        if (!(fabs(got[i] - e->wanted[i]) <= 1e-6))
            fail_msg("%s: element %d is %.9g, not %.9g", e->text, (int)i, got[i], e->wanted[i]);
    interpreter_destroy(oracle);
    clnet_graph_destroy(graph);
}

static void check_expressions(const example *examples, int count, bool stacked) {
    for (int i = 0; i < count; i++) {
        cn_scope scope = sample_scope();
        scope.stacked = stacked;
        check_and_destroy(scope.graph, cn_expression(&scope, examples[i].text), &examples[i]);
    }
}

static void operators_bind_as_in_python(void **state) {
    (void)state;
    const example examples[] = {
        {"1 + two * 3 - 4 / two", "[]", {5}},
        {"10 - two - 3", "[]", {5}},
        {"12 / two / 3", "[]", {2}},
        {"-two ^ 2", "[]", {-4}},
        {"two ** 3 ** 2", "[]", {512}},
        {"two ** -2 * 3", "[]", {0.75}},
        {"+two - -1", "[]", {3}},
        {"-x % 2.5", "[3]", {1.5, 2, 2}},
        {"(1 + two) * .5e1 # a note\n + 1.", "[]", {16}},
        {"x > 1", "[3]", {0, 0, 1}},
        {"x >= 1", "[3]", {1, 0, 1}},
        {"x <= 1 and x != 1", "[3]", {0, 1, 0}},
        {"0 < x < 2", "[3]", {1, 0, 0}},
        {"not x == 1", "[3]", {0, 1, 1}},
        {"!x < 1", "[3]", {1, 1, 1}},
        {"x == 1 or x < 0 and false", "[3]", {1, 0, 0}},
        {"x == 3 || x < 0 && true", "[3]", {0, 1, 1}},
        {"(x > 0) * 0.5", "[3]", {0.5, 0, 0.5}},
        {"x > 2 ? 7 : x > 0 ? 8 : 9", "[3]", {8, 9, 7}},
        {"7 if x > 2 else 8 if x > 0 else 9", "[3]", {8, 9, 7}},
        {"m + x", "[2, 3]", {2, 0, 6, 5, 3, 9}},
    };
    check_expressions(examples, CN_COUNT(examples), false);
}

static void functions_give_their_values(void **state) {
    (void)state;
    const example examples[] = {
        {"[abs(-two), sign(-two), floor(two / 3), ceil(two / 3), round(two + 0.5), sqrt(two)]",
         "[6]",
         {2, -1, 0, 1, 2, sqrt(2)}},
        {"[exp(two), expm1(two), log(two), log1p(two), log2(4 * two), log10(50 * two)]",
         "[6]",
         {exp(2), exp(2) - 1, log(2), log(3), 3, 2}},
        {"[sin(two), cos(two), tan(two), tanh(two), sigmoid(two), erf(two), cos(pi)]",
         "[7]",
         {sin(2), cos(2), tan(2), tanh(2), 0.880797078, erf(2), -1}},
        {"[pow(two, 2.5), mod(-7, two), quotient(-7, two), detach(two), gelu(two)]",
         "[5]",
         {sqrt(32), 1, -4, 2, 1.954499736}},
        {"softplus(x * [0, 1, 1000])", "[3]", {log(2), log(1 + exp(-2)), 3000}},
        {"clip(x, -1, 2)", "[3]", {1, -1, 2}},
        {"relu(x)", "[3]", {1, 0, 3}},
        {"where(x < 0, 5, x)", "[3]", {1, 5, 3}},
        {"[max(x, 0, voltage), min(x, two)]", "[6]", {1, 1.5, 3, 1, -2, 2}},
        {"[sum(m), prod(x), min(x), max(m), mean(m), dot(x, x), norm(x)]",
         "[7]",
         {21, -6, -2, 6, 3.5, 14, sqrt(14)}},
        {"[any(x < 0), any(x > 3), all(x), all(x > 0)]", "[4]", {1, 0, 1, 0}},
        {"sum(m, 0)", "[1, 3]", {5, 7, 9}},
        {"[mean(m, -1), amax(m, 1), amin(m, 1)]", "[2, 3]", {2, 3, 1, 5, 6, 4}},
    };
    check_expressions(examples, CN_COUNT(examples), false);
}

static void subscripts_and_vectors_use_the_last_axis(void **state) {
    (void)state;
    const example examples[] = {
        {"x[0] - x[-1]", "[]", {-2}},
        {"two[0]", "[]", {2}},
        {"[x[1:], x[:1], x[0:-1]]", "[5]", {-2, 3, 1, 1, -2}},
        {"[1, 2.5, x[0] > 0,]", "[3]", {1, 2.5, 1}},
        {"[5, 6, 7][two]", "[]", {7}},
        {"x[[2, 0]]", "[2]", {3, 1}},
        {"m[two - 0.5]", "[2, 1]", {2, 5}},
        {"m * m[0]", "[2, 3]", {1, 2, 3, 16, 20, 24}},
        {"[m[2], 9, x[:2]]", "[2, 4]", {3, 9, 1, -2, 6, 9, 1, -2}},
        {"[sum(m), dot(m, x), sum(x)]", "[2, 3]", {6, 6, 2, 15, 12, 2}},
    };
    check_expressions(examples, CN_COUNT(examples), true);
}

static void statements_assign_in_order(void **state) {
    (void)state;
    const example examples[] = {
        {"voltage = 2", "[3]", {2, 2, 2}},
        {"voltage += 1; voltage *= 2\nvoltage -= 1\n\nvoltage /= 2", "[3]", {1, 2, 3}},
        {"voltage **= 2; voltage %= 2", "[3]", {0.25, 0.25, 0.25}},
        {"# first\na = 1; a = a + x # local\nvoltage = (a\n * 2) +\n 1", "[3]", {5, -1, 9}},
        {"if x > 0 { voltage = 0 }", "[3]", {0, 1.5, 0}},
        {"if voltage > 1 { voltage = 0 } else { voltage += 5 }", "[3]", {5.5, 0, 0}},
        {"if (x > 2)\n{ a = 1 }\nelse if x > 0 { a = 2 }\nelse { a = 3 }\nvoltage = a",
         "[3]",
         {2, 3, 1}},
        {"if x > 0 { t = 4; if x > 2 { voltage = t } } voltage += 1", "[3]", {1.5, 2.5, 5}},
        {"if x > 0 { t = 4 }; t = 1; voltage = t", "[3]", {1, 1, 1}},
        {"", "[3]", {0.5, 1.5, 2.5}},
    };
    for (int i = 0; i < CN_COUNT(examples); i++) {
        cn_scope scope = sample_scope();
        cn_statements(&scope, examples[i].text);
        check_and_destroy(scope.graph, cn_scope_value(&scope, "voltage"), &examples[i]);
    }
}

static void a_scope_notes_what_was_used(void **state) {
    (void)state;
    cn_scope scope = sample_scope();
    cn_statements(&scope, "voltage = x");
    assert_true(cn_scope_find(&scope, "x")->read && !cn_scope_find(&scope, "m")->read);
    assert_true(cn_scope_find(&scope, "voltage")->assigned);
    cn_scope_define(&scope, "else", cn_scope_value(&scope, "x"), CN_READ_ONLY);
    assert_fails(clnet_graph_status(scope.graph), CLNET_ERROR_INPUT, "cannot be a name");
    clnet_graph_destroy(scope.graph);
}

static void draws_are_fresh_or_made_once(void **state) {
    (void)state;
    cn_scope scope = sample_scope();
    clnet_probe(scope.graph, "fresh", cn_expression(&scope, "uniform(5, 6)"));
    clnet_probe(scope.graph, "two draws", cn_expression(&scope, "uniform() != uniform()"));
    scope.draws = CN_DRAW_ONCE;
    clnet_probe(scope.graph, "once", cn_expression(&scope, "normal(10, 0.01)"));
    interpreter *oracle = interpreter_create(scope.graph, 1);
    assert_ok(interpreter_run(oracle, 2));
    const double *fresh = interpreter_probe(oracle, "fresh").data;
    const double *once = interpreter_probe(oracle, "once").data;
    for (int i = 0; i < 3; i++) {
        assert_close(fresh[i], 5.5, 0.5);
        assert_close(once[i], 10, 0.06);
        assert_true(fresh[i] != fresh[3 + i] && once[i] == once[3 + i]);
        assert_true(once[i] != once[i + 1] && interpreter_probe(oracle, "two draws").integers[i]);
    }
    interpreter_destroy(oracle);
    clnet_graph_destroy(scope.graph);
}

static void check_refused(const char *text, const char *words) {
    cn_scope scope = sample_scope();
    cn_statements(&scope, text);
    assert_fails(clnet_graph_status(scope.graph), CLNET_ERROR_INPUT, words);
    assert_memory_equal(clnet_last_error(), "line ", 5);
    clnet_graph_destroy(scope.graph);
}

static void errors_give_the_place_and_the_cause(void **state) {
    (void)state;
    const char *const cases[][2] = {
        {"a = 1\nb = voltge", "line 2, column 5: no name \"voltge\" (did you mean \"voltage\"?)"},
        {"a = nothing", "the names here are x, m, two, voltage"},
        {"a = sqr(2)", "column 5: no function \"sqr\" (did you mean \"sqrt\"?)"},
        {"a = sin", "\"sin\" is a function"},
        {"a = two(1)", "\"two\" is not a function"},
        {"a = clip(x, 1)", "clip takes 3 arguments, not 2"},
        {"a = max()", "max takes at least 1 argument, not 0"},
        {"a = normal(1)", "normal(mean, deviation)"},
        {"x = 1", "column 1: \"x\" is read-only"},
        {"b += 1", "column 1: no name \"b\""},
        {"voltage = m", "cannot set \"voltage\": the shape [2, 3] does not broadcast to [3]"},
        {"if m > 1 { voltage = 0 }", "column 1: cannot set \"voltage\""},
        {"if x { a = 1 }\nb = a", "line 2, column 5: \"a\" is set in only one branch"},
        {"if x { a = 1 } else { b = a }", "\"a\" is set in only one branch"},
        {"a = x + [1, 2]", "column 7: cannot combine the shapes [3] and [2]"},
        {"a = x[3]", "column 6: position 3 is outside a vector of size 3"},
        {"a = x[0.5]", "fixed whole number"},
        {"a = x[:two]", "fixed whole number"},
        {"a = x[2:1]", "is empty"},
        {"a = []", "at least one element"},
        {"a = sum(x, 1)", "has no axis 1"},
        {"a = (1 + 2", "column 11: expected \")\", but found the end of the text"},
        {"a = 1 +", "expected a value"},
        {"a = 1 2", "column 7: expected an operator"},
        {"a = 2x", "\"2x\" is not a number"},
        {"a = 1e999", "too large"},
        {"a = 1 // note", "comments start with #"},
        {"a = x & x", "write \"and\""},
        {"a = $", "unexpected character '$'"},
        {"a = \xCF\x84", "unexpected byte 0xCF"},
        {"if x = 1 { a = 1 }", "a comparison is written =="},
        {"if x { a = 1", "expected \"}\""},
        {"a = 1 }", "closes nothing"},
        {"a\n", "but found the end of the line"},
        {"else { }", "expected an assignment"},
    };
    for (int i = 0; i < CN_COUNT(cases); i++)
        check_refused(cases[i][0], cases[i][1]);
}

static void nesting_is_bounded(void **state) {
    (void)state;
    const char *const units[][2] = {{"a=", "("},    {"a=", "-"},          {"a=", "2^"},
                                    {"a=", "x["},   {"a=", "sin("},       {"a=", "1?1:"},
                                    {"", "if x {"}, {"", "if x {} else "}};
    for (int i = 0; i < CN_COUNT(units); i++) {
        cn_text text = {0};
        cn_text_add(&text, "%s", units[i][0]);
        for (int repeat = 0; repeat < 100000; repeat++)
            cn_text_add(&text, "%s", units[i][1]);
        check_refused(text.bytes, "nested more than 64 deep");
        cn_text_free(&text);
    }
}

// Whatever the text, the parser ends with a sound graph or a placed error.
static void jumbled_text_is_handled(void **state) {
    (void)state;
    const char *const words[] = {"x",  "m", "voltage", "a", "1",  "0.5", "(",    ")",    "[",   "]",
                                 "{",  "}", ",",       ":", "?",  "=",   "+=",   "-",    "*",   "^",
                                 "if", "<", "else",    ";", "\n", "not", "sum(", "max(", "a = "};
    uint64_t seed = 5;
    int accepted = 0;
    for (int trial = 0; trial < 20000; trial++) {
        cn_phrase text = {"a = "};
        for (int count = 1 + trial % 9; count > 0; count--)
            text = cn_phrase_of("%s %s", text.text,
                                words[(int)(next_uniform(&seed) * CN_COUNT(words))]);
        cn_scope scope = sample_scope();
        cn_statements(&scope, text.text);
        accepted += cn_graph_ok(scope.graph);
        if (cn_graph_verify(scope.graph) != CLNET_OK)
            assert_memory_equal(clnet_last_error(), "line ", 5);
        clnet_graph_destroy(scope.graph);
    }
    assert_true(accepted > 100);
}

static void constants_keep_double_precision(void **state) {
    (void)state;
    const cn_named_number numbers[] = {{"dt", 0.001}, {"neurons", 16777217}};
    double result = 0;
    assert_ok(cn_constant_expression("(1 > 0) * 0.1 + dt", 2, numbers, &result));
    assert_close(result, 0.1 + 0.001, 0);
    assert_ok(cn_constant_expression("max(neurons, 2) if dt < 1 else 0", 2, numbers, &result));
    assert_close(result, 16777217, 0);
    assert_fails(cn_constant_expression("neurns", 2, numbers, &result), CLNET_ERROR_INPUT,
                 "did you mean \"neurons\"");
    assert_fails(cn_constant_expression("uniform()", 0, NULL, &result), CLNET_ERROR_INPUT,
                 "random draws");
    assert_fails(cn_constant_expression("[1, 2]", 0, NULL, &result), CLNET_ERROR_INPUT,
                 "one number");
}

static void map_builds_an_expression_of_bindings(void **state) {
    (void)state;
    cn_scope scope = sample_scope();
    clnet_binding binding = {"y", cn_scope_value(&scope, "x")};
    example e = {"y + 0.5 * (1 - y) + floor(uniform())", "[3]", {1, -0.5, 2}};
    check_and_destroy(scope.graph, clnet_map(scope.graph, e.text, 1, &binding), &e);

    clnet_graph *graph = clnet_graph_create();
    assert_int_equal(clnet_map(graph, "1 + y", 0, NULL), CLNET_NO_VALUE);
    clnet_map(graph, "2", 0, NULL);
    assert_int_equal(clnet_graph_status(graph), CLNET_ERROR_INPUT);
    assert_string_equal(clnet_last_error(),
                        "expression \"1 + y\": line 1, column 5: no name \"y\"");
    clnet_graph_destroy(graph);
    assert_int_equal(clnet_map(NULL, "1", 0, NULL), CLNET_NO_VALUE);
}

static void statements_replace_their_variables(void **state) {
    (void)state;
    clnet_graph *graph = clnet_graph_create();
    const int64_t size = 2;
    clnet_binding x = {"x", clnet_constant(graph, CLNET_F64, 1, &size, (double[]){1, -2})};
    clnet_binding variables[] = {{"voltage", x.value}, {"kept", x.value}};
    clnet_statements(graph, "third = where(x > 0, 1 / 3, 0)\nvoltage = third", 1, &x, 2, variables);
    interpreter *oracle = interpreter_create(graph, 0);
    const double *got = interpreter_value(oracle, variables[0].value);
    assert_true(got[0] == 1.0 / 3 && got[1] == 0);
    assert_int_equal(variables[1].value, x.value);
    interpreter_destroy(oracle);

    clnet_statements(graph, "voltge = x", 1, &x, 2, variables);
    assert_int_equal(variables[0].value, CLNET_NO_VALUE);
    assert_int_equal(clnet_graph_status(graph), CLNET_ERROR_INPUT);
    assert_non_null(strstr(clnet_last_error(), "did you mean \"voltage\""));
    clnet_graph_destroy(graph);

    graph = clnet_graph_create();
    clnet_statements(graph, "", 0, NULL, 0, NULL);
    assert_int_equal(clnet_graph_status(graph), CLNET_ERROR_INPUT);
    clnet_graph_destroy(graph);
    clnet_statements(NULL, "voltage = x", 1, &x, 2, variables);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(operators_bind_as_in_python),
        cmocka_unit_test(functions_give_their_values),
        cmocka_unit_test(subscripts_and_vectors_use_the_last_axis),
        cmocka_unit_test(statements_assign_in_order),
        cmocka_unit_test(a_scope_notes_what_was_used),
        cmocka_unit_test(draws_are_fresh_or_made_once),
        cmocka_unit_test(errors_give_the_place_and_the_cause),
        cmocka_unit_test(nesting_is_bounded),
        cmocka_unit_test(jumbled_text_is_handled),
        cmocka_unit_test(constants_keep_double_precision),
        cmocka_unit_test(map_builds_an_expression_of_bindings),
        cmocka_unit_test(statements_replace_their_variables),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
