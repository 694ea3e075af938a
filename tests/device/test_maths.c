// The error of each maths function over the whole range of f32, in units of the last place.
#include "graph/build.h"
#include "support/check.h"
#include "support/compare.h"

#include <float.h>
#include <math.h>
#include <string.h>

enum { POINTS = 1 << 19 };

static const float special[] = {0,   -0.0F, 1,       -1,       2,        -2,       0.5F,     -0.5F,
                                3,   -3,    1e5F,    88.7F,    -87.3F,   FLT_MIN,  -FLT_MIN, 1e30F,
                                NAN, 1e-8F, FLT_MAX, -FLT_MAX, INFINITY, -INFINITY};

static double sigmoid(double x) {
    return 1 / (1 + exp(-x));
}

// OpenCL's own bounds, which the driver's functions in the GPU shape are held to, and ours.
static const struct {
    cn_scalar_op op;
    double (*exact)(double);
    double driver_ulps;
    double own_ulps;
} functions[] = {
    {CN_EXP, exp, 3, 1.5},   {CN_EXPM1, expm1, 3, 2.5}, {CN_LOG, log, 3, 1.5},
    {CN_LOG1P, log1p, 2, 2}, {CN_SIN, sin, 4, 2},       {CN_COS, cos, 4, 2},
    {CN_TANH, tanh, 5, 3},   {CN_ERF, erf, 16, 3},      {CN_SIGMOID, sigmoid, 5, 3},
};

static double ulps_off(double got, double exact) {
    if (isnan(exact) || isnan(got))
        return isnan(exact) && isnan(got) ? 0 : INFINITY;
    // Programs flush subnormal results to zero.
    if (got == (float)exact || (fabs(exact) < 2 * FLT_MIN && fabs(got) < 2 * FLT_MIN))
        return 0;
    return fabs(got - exact) / ldexp(1, ilogb(fmax(fabs(exact), FLT_MIN)) - 23);
}

// Every exponent and sign, then the range where the functions bend, then the special values.
static void fill_points(float *x) {
    uint64_t seed = 5;
    for (uint32_t i = 0; i < POINTS / 2; i++) {
        uint32_t bits =
            i * (UINT32_MAX / (POINTS / 2) + 1) + (uint32_t)(next_uniform(&seed) * 16384);
        memcpy(&x[i], &bits, sizeof bits);
        x[i] = fabsf(x[i]) < FLT_MIN ? 0 : x[i];
        x[POINTS / 2 + i] = (float)((2 * next_uniform(&seed) - 1) * (i % 2 ? 4 : 100));
    }
    memcpy(x + POINTS - CN_COUNT(special), special, sizeof special);
}

static bool uses_own_maths(const clnet_graph *graph) {
    char *plan = NULL;
    assert_ok(clnet_graph_plan(test_device(), graph, NULL, CLNET_PLAN_SUMMARY, &plan));
    bool own = strstr(plan, "CPU kernel shape") != NULL;
    clnet_text_destroy(plan);
    return own;
}

static recording *run_once(clnet_graph *graph) {
    clnet_session *session = test_session(graph, CLNET_SCHEDULE_AUTO, 0);
    recording *record = recording_create();
    record_steps(session, 1, record);
    clnet_session_destroy(session);
    clnet_graph_destroy(graph);
    return record;
}

static void functions_of_one_number(void **unused) {
    (void)unused;
    static float x[POINTS];
    fill_points(x);
    clnet_graph *graph = clnet_graph_create();
    clnet_value points = clnet_state(graph, "x", CLNET_F32, 1, (int64_t[]){POINTS}, x);
    for (int f = 0; f < CN_COUNT(functions); f++)
        probe_case(graph, "f", cn_unary(graph, functions[f].op, points));
    bool own = uses_own_maths(graph);
    recording *record = run_once(graph);
    int failures = 0;
    for (int f = 0; f < CN_COUNT(functions); f++) {
        double worst = 0;
        float where = 0;
        for (int i = 0; i < POINTS; i++) {
            double error = ulps_off(recorded(record, f, i), functions[f].exact(x[i]));
            where = error > worst ? x[i] : where;
            worst = fmax(worst, error);
        }
        print_message("%s: %.2f ulps at %.9g\n", cn_scalar_describe(functions[f].op)->name, worst,
                      where);
        failures += worst > (own ? functions[f].own_ulps : functions[f].driver_ulps);
    }
    recording_destroy(record);
    assert_int_equal(failures, 0);
}

static void powers(void **unused) {
    (void)unused;
    static float x[POINTS];
    static float y[POINTS];
    fill_points(x);
    uint64_t seed = 6;
    for (int i = 0; i < POINTS; i++) {
        // Results across the whole range, then small exponents, whole or not.
        double span = i % 3 == 0 ? 100 / fmax(fabs(log(fabs((double)x[i]))), 1e-3) : 8;
        y[i] = (float)((2 * next_uniform(&seed) - 1) * span);
        y[i] = i % 3 == 1 ? rintf(y[i]) : y[i];
    }
    for (int i = 0; i < CN_COUNT(special) * CN_COUNT(special); i++) {
        x[i] = special[i / CN_COUNT(special)];
        y[i] = special[i % CN_COUNT(special)];
    }
    clnet_graph *graph = clnet_graph_create();
    int64_t count = POINTS;
    probe_case(graph, "pow",
               cn_binary(graph, CN_POW, clnet_state(graph, "x", CLNET_F32, 1, &count, x),
                         clnet_state(graph, "y", CLNET_F32, 1, &count, y)));
    bool own = uses_own_maths(graph);
    recording *record = run_once(graph);
    for (int i = 0; i < POINTS; i++) {
        double got = recorded(record, 0, i);
        double exact = pow((double)x[i], (double)y[i]);
        // The error of log(x) is multiplied by y, up to the range of the result.
        double bound = own ? 2 + fmin(fabs((double)y[i]), 256) : 16;
        if (!(ulps_off(got, exact) <= bound))
            fail_msg("pow(%.9g, %.9g) is %.9g, expected %.9g", x[i], y[i], got, exact);
    }
    recording_destroy(record);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(functions_of_one_number),
                                       cmocka_unit_test(powers)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
