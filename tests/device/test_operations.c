// Every operation against the interpreter, at sizes that leave vectors and groups partly filled.
// Each test is one graph, since compiling is what takes the time.
#include "graph/build.h"
#include "support/check.h"
#include "support/compare.h"

#include <math.h>

static const int64_t sizes[] = {1, 7, 33, 257};

#define EACH_SIZE(size)                                                                            \
    for (int64_t size##_at = 0, (size) = 0; size##_at < 4 && ((size) = sizes[size##_at]);          \
         size##_at++)

static uint64_t seed = 1;

static void check(clnet_graph *graph, clnet_schedule schedule, double tolerance) {
    assert_matches_interpreter(graph, schedule, 2, tolerance);
    clnet_graph_destroy(graph);
}

static clnet_value floats(clnet_graph *graph, cn_shape shape) {
    return random_state(graph, shape, -2, 2, &seed);
}

// Multiples of a quarter, on which thresholds and rounding fall the same way in any precision.
static clnet_value quarters(clnet_graph *graph, int64_t size, double limit) {
    clnet_value whole = cn_unary(graph, CN_FLOOR,
                                 random_state(graph, CN_SHAPE(size), -4 * limit, 4 * limit, &seed));
    return cn_binary(graph, CN_MUL, whole, clnet_scalar(graph, 0.25));
}

static bool needs_positive(cn_scalar_op op) {
    return op == CN_SQRT || op == CN_LOG || op == CN_LOG1P || op == CN_POW;
}

static void add_scalar_operations(clnet_graph *graph, clnet_type type, int64_t size) {
    clnet_value x[3];
    for (int i = 0; i < 3; i++)
        x[i] = clnet_cast(graph, quarters(graph, size, 4), type);
    clnet_value positive =
        cn_binary(graph, CN_ADD, cn_unary(graph, CN_ABS, x[0]), clnet_scalar(graph, 1));
    for (cn_scalar_op op = CN_DETACH; op < CN_SHUFFLE; op++) {
        const cn_scalar_info *info = cn_scalar_describe(op);
        if (op == CN_CAST || (info->typing == CN_FLOATING && !cn_type_is_float(type)))
            continue;
        probe_case(
            graph, info->name,
            cn_apply(graph, op, (clnet_value[]){needs_positive(op) ? positive : x[0], x[1], x[2]}));
    }
}

static void scalar_operations_in_f32(void **unused) {
    (void)unused;
    clnet_graph *graph = clnet_graph_create();
    EACH_SIZE (size)
        add_scalar_operations(graph, CLNET_F32, size);
    check(graph, CLNET_SCHEDULE_AUTO, 1e-6);
}

static void scalar_operations_in_f64(void **unused) {
    (void)unused;
    clnet_graph *graph = clnet_graph_create();
    EACH_SIZE (size)
        add_scalar_operations(graph, CLNET_F64, size);
    check(graph, CLNET_SCHEDULE_AUTO, 1e-14);
}

static void scalar_operations_in_integers(void **unused) {
    (void)unused;
    clnet_graph *graph = clnet_graph_create();
    EACH_SIZE (size) {
        add_scalar_operations(graph, CLNET_I32, size);
        add_scalar_operations(graph, CLNET_I64, size);
    }
    check(graph, CLNET_SCHEDULE_AUTO, 0);
}

static void integers_wrap_and_never_trap(void **unused) {
    (void)unused;
    clnet_graph *graph = clnet_graph_create();
    const int64_t wide[] = {INT64_MIN, INT64_MAX, -1, 0, 1, -7, (INT64_C(1) << 53) + 1};
    const int32_t narrow[] = {INT32_MIN, INT32_MAX, -1, 0, 1, -7, 300};
    clnet_value values[] = {clnet_state(graph, "wide", CLNET_I64, 1, (int64_t[]){7}, wide),
                            clnet_state(graph, "narrow", CLNET_I32, 1, (int64_t[]){7}, narrow)};
    const cn_scalar_op ops[] = {CN_NEG, CN_ABS, CN_ADD, CN_SUB, CN_MUL, CN_QUOTIENT, CN_MOD};
    for (int i = 0; i < 2; i++) {
        for (int j = 0; j < CN_COUNT(ops); j++)
            probe_case(graph, cn_scalar_describe(ops[j])->name,
                       cn_binary(graph, ops[j], values[i], cn_unsqueeze(graph, values[i], 1)));
        probe_case(graph, "to u8", clnet_cast(graph, values[i], CLNET_U8));
        probe_case(graph, "to i32", clnet_cast(graph, values[i], CLNET_I32));
    }
    check(graph, CLNET_SCHEDULE_AUTO, 0);
}

static void casts_between_all_types(void **unused) {
    (void)unused;
    clnet_graph *graph = clnet_graph_create();
    const float extremes[] = {NAN, INFINITY, -INFINITY, 3e9F, -3e9F, 1e19F, -0.75F, 255.5F, 0};
    clnet_value odd = clnet_state(graph, "odd", CLNET_F32, 1, (int64_t[]){9}, extremes);
    for (clnet_type to = 0; to <= CLNET_BOOL; to++) {
        probe_case(graph, "extremes", clnet_cast(graph, odd, to));
        // A transpose keeps the first cast's result in memory, so each type is stored and loaded.
        clnet_value stored =
            clnet_cast(graph, cn_reshape(graph, quarters(graph, 231, 300), CN_SHAPE(7, 33)), to);
        for (clnet_type then = 0; then <= CLNET_BOOL; then++)
            probe_case(graph, cn_phrase_of("%s to %s", cn_type_name(to), cn_type_name(then)).text,
                       clnet_cast(graph, clnet_transpose(graph, stored, NULL), then));
    }
    check(graph, CLNET_SCHEDULE_AUTO, 0);
}

static void add_reductions(clnet_graph *graph) {
    EACH_SIZE (rows) {
        EACH_SIZE (columns) {
            clnet_value x = floats(graph, CN_SHAPE(rows, columns));
            for (unsigned axes = 1; axes < 4; axes++) {
                probe_case(graph, "sum", cn_reduce(graph, CLNET_REDUCE_SUM, x, axes));
                probe_case(graph, "max", cn_reduce(graph, CLNET_REDUCE_MAX, x, axes));
            }
        }
    }
    clnet_value cube = random_state(graph, CN_SHAPE(7, 5, 33), 0.9, 1.1, &seed);
    for (unsigned axes = 1; axes < 8; axes++)
        probe_case(graph, "min", cn_reduce(graph, CLNET_REDUCE_MIN, cube, axes));
    probe_case(graph, "product", cn_reduce(graph, CLNET_REDUCE_PRODUCT, cube, 5));
    probe_case(graph, "product", cn_reduce(graph, CLNET_REDUCE_PRODUCT, cube, 2));
    clnet_value counts = quarters(graph, 257, 40);
    for (clnet_type type = CLNET_F64; type <= CLNET_BOOL; type++) {
        clnet_value typed = clnet_cast(graph, counts, type);
        probe_case(graph, "typed sum", cn_reduce(graph, CLNET_REDUCE_SUM, typed, 1));
        probe_case(graph, "typed min", cn_reduce(graph, CLNET_REDUCE_MIN, typed, 1));
    }
    clnet_value with_nan =
        cn_unary(graph, CN_SQRT, random_state(graph, CN_SHAPE(33, 33), -0.02, 1, &seed));
    probe_case(graph, "max keeps NaN", cn_reduce(graph, CLNET_REDUCE_MAX, with_nan, 2));
}

// The right operand is part of a concat that is itself a column of another.
static void add_product_within_concats(clnet_graph *graph) {
    clnet_value right = cn_pad(graph, floats(graph, CN_SHAPE(32, 17, 1)), 0, 1, 0, 0.5);
    probe_case(
        graph, "host",
        cn_unary(graph, CN_ABS, cn_pad(graph, cn_pad(graph, right, 0, 1, 0, 1), 2, 1, 1, 2)));
    probe_case(graph, "product of a part",
               clnet_matmul(graph, floats(graph, CN_SHAPE(7, 33)),
                            cn_reshape(graph, right, CN_SHAPE(33, 17))));
}

static void add_products(clnet_graph *graph) {
    add_product_within_concats(graph);
    EACH_SIZE (rows)
        EACH_SIZE (depth)
            EACH_SIZE (columns)
                probe_case(graph, "matmul",
                           clnet_matmul(graph, floats(graph, CN_SHAPE(rows, depth)),
                                        floats(graph, CN_SHAPE(depth, columns))));
    clnet_value a = floats(graph, CN_SHAPE(65, 97));
    clnet_value b = floats(graph, CN_SHAPE(97, 65));
    clnet_value stack = floats(graph, CN_SHAPE(3, 1, 33, 97));
    clnet_value a_turned = cn_swap_last_axes(graph, a);
    probe_case(graph, "both transposed",
               clnet_matmul(graph, a_turned, cn_swap_last_axes(graph, b)));
    probe_case(graph, "reversed", clnet_matmul(graph, clnet_slice(graph, a, 1, 96, 97, -1), b));
    probe_case(graph, "stack", clnet_matmul(graph, stack, a_turned));
    probe_case(graph, "stacks", clnet_matmul(graph, stack, floats(graph, CN_SHAPE(2, 97, 33))));
    probe_case(graph, "ones",
               clnet_matmul(graph, a, cn_filled(graph, CLNET_F32, CN_SHAPE(97, 65), 1)));
    probe_case(graph, "f64", clnet_matmul(graph, clnet_cast(graph, a, CLNET_F64), b));
    clnet_value biased =
        cn_binary(graph, CN_ADD, clnet_matmul(graph, b, a), floats(graph, CN_SHAPE(97)));
    probe_case(graph, "fused", cn_unary(graph, CN_ABS, biased));
}

static void in_both_schedules(void (*add)(clnet_graph *)) {
    for (clnet_schedule schedule = CLNET_SCHEDULE_RESIDENT; schedule <= CLNET_SCHEDULE_WIDE;
         schedule++) {
        clnet_graph *graph = clnet_graph_create();
        add(graph);
        check(graph, schedule, 1e-5);
    }
}

static void reductions(void **unused) {
    (void)unused;
    in_both_schedules(add_reductions);
}

// Few outputs and many terms, of a prime count, so that a wide plan splits them into uneven parts.
static void add_long_reductions(clnet_graph *graph) {
    clnet_value line = floats(graph, CN_SHAPE(1000003));
    probe_case(graph, "sum", cn_reduce(graph, CLNET_REDUCE_SUM, cn_unary(graph, CN_ABS, line), 1));
    probe_case(graph, "min", cn_reduce(graph, CLNET_REDUCE_MIN, line, 1));
    clnet_value draws = clnet_random(graph, CLNET_UNIFORM, 1, (int64_t[]){100003});
    probe_case(graph, "draws", cn_reduce(graph, CLNET_REDUCE_SUM, draws, 1));
    clnet_value w = floats(graph, CN_SHAPE(30011, 33));
    clnet_value x = floats(graph, CN_SHAPE(30011));
    clnet_value y =
        cn_binary(graph, CN_ADD, clnet_matmul(graph, x, w), floats(graph, CN_SHAPE(33)));
    clnet_set_next(graph, w, cn_binary(graph, CN_ADD, w, cn_unsqueeze(graph, x, 1)));
    probe_case(graph, "learning", y);
}

static void long_reductions(void **unused) {
    (void)unused;
    clnet_graph *graph = clnet_graph_create();
    add_long_reductions(graph);
    check(graph, CLNET_SCHEDULE_WIDE, 1e-5);
}

static void products(void **unused) {
    (void)unused;
    in_both_schedules(add_products);
}

// The last tile of each row is partly empty, and what lies beside it is written first.
static void a_product_writes_nothing_beside_itself(void **unused) {
    (void)unused;
    clnet_graph *graph = clnet_graph_create();
    clnet_value product =
        clnet_matmul(graph, floats(graph, CN_SHAPE(512, 27)), floats(graph, CN_SHAPE(27, 19)));
    probe_case(graph, "padded", cn_pad(graph, product, 1, 0, 13, 7));
    check(graph, CLNET_SCHEDULE_WIDE, 1e-5);
}

static void views_concats_and_gathers(void **unused) {
    (void)unused;
    clnet_graph *graph = clnet_graph_create();
    EACH_SIZE (size) {
        clnet_value x = floats(graph, CN_SHAPE(7, size));
        clnet_value doubled = cn_binary(graph, CN_ADD, x, x);
        clnet_value turned = clnet_transpose(graph, doubled, NULL);
        probe_case(graph, "transpose", turned);
        probe_case(graph, "slice", clnet_slice(graph, x, 1, size - 1, (size + 1) / 2, -2));
        probe_case(graph, "broadcast", cn_broadcast(graph, x, CN_SHAPE(2, 7, size)));
        probe_case(graph, "reshape", cn_reshape(graph, turned, CN_SHAPE(7, size)));
        probe_case(graph, "empty", clnet_slice(graph, x, 1, 0, 0, 1));
        clnet_value parts[] = {doubled, x, cn_filled(graph, CLNET_F32, CN_SHAPE(7, size), 3)};
        clnet_value places = cn_binary(graph, CN_ADD, clnet_iota(graph, size), clnet_step(graph));
        clnet_value chosen =
            cn_binary(graph, CN_MOD, places, clnet_scalar(graph, (double)cn_min(size, 7)));
        for (int axis = 0; axis < 2; axis++) {
            probe_case(graph, "concat", clnet_concat(graph, 3, parts, axis));
            probe_case(graph, "gather", clnet_gather(graph, doubled, chosen, axis));
        }
        probe_case(graph, "gather from iota", clnet_gather(graph, clnet_iota(graph, 9), chosen, 0));
    }
    check(graph, CLNET_SCHEDULE_AUTO, 0);
}

// On a CPU these go through squares of each width, whole and in part.
static void add_transposes(clnet_graph *graph) {
    static const int64_t sides[][2] = {{3, 5}, {7, 6}, {16, 32}, {35, 9}};
    for (int i = 0; i < CN_COUNT(sides); i++) {
        clnet_value x = floats(graph, CN_SHAPE(sides[i][0], 2, sides[i][1]));
        clnet_value y = floats(graph, CN_SHAPE(sides[i][1], 2, sides[i][0]));
        clnet_set_next(graph, y, cn_binary(graph, CN_SUB, y, clnet_transpose(graph, x, NULL)));
        probe_case(graph, "transposed into a state", y);
    }
}

static void transposes(void **unused) {
    (void)unused;
    in_both_schedules(add_transposes);
}

static void random_draws_and_shuffles(void **unused) {
    (void)unused;
    clnet_graph *graph = clnet_graph_create();
    clnet_graph_set_replicas(graph, 3);
    clnet_value key = cn_binary(graph, CN_ADD, cn_seed(graph), clnet_step(graph));
    probe_case(graph, "key", key);
    EACH_SIZE (size) {
        probe_case(graph, "uniform", clnet_random(graph, CLNET_UNIFORM, 2, (int64_t[]){3, size}));
        probe_case(graph, "normal", clnet_random(graph, CLNET_NORMAL, 1, &size));
        probe_case(graph, "once", clnet_random_once(graph, CLNET_NORMAL, 2, (int64_t[]){size, 7}));
        clnet_value operands[] = {clnet_iota(graph, size + 1), clnet_scalar(graph, (double)size),
                                  key};
        probe_case(graph, "shuffle", cn_apply(graph, CN_SHUFFLE, operands));
    }
    check(graph, CLNET_SCHEDULE_AUTO, 1e-6);
}

static void states_commit_together(void **unused) {
    (void)unused;
    for (clnet_schedule schedule = CLNET_SCHEDULE_RESIDENT; schedule <= CLNET_SCHEDULE_NO_BATCH;
         schedule++) {
        clnet_graph *graph = clnet_graph_create();
        EACH_SIZE (size) {
            clnet_value a = floats(graph, CN_SHAPE(size));
            clnet_value b = floats(graph, CN_SHAPE(size));
            clnet_value x = floats(graph, CN_SHAPE(size));
            clnet_value square = floats(graph, CN_SHAPE(size, size));
            clnet_set_next(graph, a, b);
            clnet_set_next(graph, b, a);
            clnet_set_next(graph, x, clnet_slice(graph, x, 0, size - 1, size, -1));
            clnet_set_next(graph, square,
                           cn_unary(graph, CN_NEG, clnet_transpose(graph, square, NULL)));
            probe_case(graph, "swap", a);
            probe_case(graph, "reverse", x);
            probe_case(graph, "transpose", square);
        }
        assert_matches_interpreter(graph, schedule, 5, 0);
        clnet_graph_destroy(graph);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(scalar_operations_in_f32),
        cmocka_unit_test(scalar_operations_in_f64),
        cmocka_unit_test(scalar_operations_in_integers),
        cmocka_unit_test(integers_wrap_and_never_trap),
        cmocka_unit_test(casts_between_all_types),
        cmocka_unit_test(reductions),
        cmocka_unit_test(long_reductions),
        cmocka_unit_test(products),
        cmocka_unit_test(a_product_writes_nothing_beside_itself),
        cmocka_unit_test(views_concats_and_gathers),
        cmocka_unit_test(transposes),
        cmocka_unit_test(random_draws_and_shuffles),
        cmocka_unit_test(states_commit_together),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
