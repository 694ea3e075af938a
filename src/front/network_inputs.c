// A network's inputs: functions of time, noise and data.
#include "front/network_lowering.h"

#include <inttypes.h>
#include <math.h>

static clnet_status lower_function(cn_lowering *lowering, const clnet_network_input *input,
                                   clnet_value *value) {
    clnet_graph *graph = lowering->graph;
    cn_shape shape = CN_SHAPE(cn_max(input->dimensions, 1));
    cn_scope scope = {.graph = graph, .draw_shape = shape};
    cn_scope_define(&scope, "t", lowering->time, CN_READ_ONLY);
    cn_scope_define(&scope, "i", clnet_cast(graph, clnet_iota(graph, shape.dims[0]), CLNET_F32),
                    CN_READ_ONLY);
    CN_TRY(cn_build_function(&scope, lowering->network, input->function, CLNET_F32, value));
    if (!input->dimensions && cn_scope_find(&scope, "i")->read)
        return CN_FAIL(CLNET_ERROR_INPUT, "a function of i needs the input's dimensions");
    if (cn_shape_of(graph, *value).dims[0] == 1)
        *value = cn_broadcast(graph, *value, shape);
    return CLNET_OK;
}

static clnet_value with_number(clnet_graph *graph, cn_scalar_op op, clnet_value x, double number) {
    return cn_binary(graph, op, x, clnet_scalar(graph, number));
}

// Every harmonic of the period up to the cutoff, with a normal weight on its sine and its cosine.
static clnet_status band_limited(cn_lowering *lowering, const clnet_network_input *input,
                                 int64_t dimensions, clnet_value *value) {
    clnet_graph *graph = lowering->graph;
    double dt = lowering->network->dt;
    double period = input->period != 0 ? input->period : round(10 / dt) * dt;
    int64_t steps = 0;
    CN_TRY(cn_whole_steps("period", period, dt, &steps));
    double harmonics = floor(input->cutoff * period + 1e-9);
    if (!(harmonics >= 1 && 2 * harmonics <= (double)steps) || steps > INT32_MAX)
        return CN_FAIL(CLNET_ERROR_INPUT,
                       "the cutoff, %g Hz, must be from 1 / period (%g Hz) to 0.5 / dt (%g Hz), "
                       "and the period under 2^31 steps",
                       input->cutoff, 1 / period, 0.5 / dt);
    int64_t shape[] = {dimensions, (int64_t)harmonics};
    // Phases wrap as integers, so they stay exact however long the run.
    clnet_value now =
        with_number(graph, CN_MOD, with_number(graph, CN_ADD, clnet_step(graph), 1), (double)steps);
    clnet_value turns =
        cn_binary(graph, CN_MUL, with_number(graph, CN_ADD, clnet_iota(graph, shape[1]), 1), now);
    clnet_value phases =
        with_number(graph, CN_MUL,
                    clnet_cast(graph, with_number(graph, CN_MOD, turns, (double)steps), CLNET_F32),
                    2 * M_PI / (double)steps);
    *value = clnet_scalar(graph, 0);
    for (int wave = 0; wave < 2; wave++) {
        clnet_value weights = clnet_random_once(graph, CLNET_NORMAL, 2, shape);
        clnet_value waves = cn_unary(graph, wave ? CN_COS : CN_SIN, phases);
        *value = cn_binary(graph, CN_ADD, *value, clnet_matmul(graph, weights, waves));
    }
    *value = with_number(graph, CN_MUL, *value, 1 / sqrt(harmonics));
    return CLNET_OK;
}

static clnet_status lower_noise(cn_lowering *lowering, const clnet_network_input *input,
                                clnet_value *value) {
    clnet_graph *graph = lowering->graph;
    int64_t dimensions = cn_max(input->dimensions, 1);
    double deviation = input->deviation != 0 ? input->deviation : 1;
    if (!(deviation > 0) || isinf(deviation) || !isfinite(input->mean))
        return CN_FAIL(CLNET_ERROR_INPUT, "noise needs a finite mean and a positive deviation");
    if (input->noise == CLNET_NOISE_BAND_LIMITED)
        CN_TRY(band_limited(lowering, input, dimensions, value));
    else if (input->noise == CLNET_NOISE_WHITE)
        *value = clnet_random(graph, CLNET_NORMAL, 1, &dimensions);
    else
        return CN_FAIL(CLNET_ERROR_INPUT, "%d is not a clnet_noise_type", (int)input->noise);
    double scale = input->noise == CLNET_NOISE_WHITE ? 1 / sqrt(lowering->network->dt) : 1;
    *value = with_number(graph, CN_ADD, with_number(graph, CN_MUL, *value, deviation * scale),
                         input->mean * scale);
    return CLNET_OK;
}

// The row that a step shows is step * dt / period, rounded down. The ratio is taken as a fraction,
// from its continued fraction, so that rows change on exactly the right steps.
static clnet_status row_of_step(cn_lowering *lowering, double period, clnet_value *row) {
    clnet_graph *graph = lowering->graph;
    double ratio = period != 0 ? lowering->network->dt / period : 1;
    if (!(ratio >= 1e-12 && ratio <= 1e6))
        return CN_FAIL(CLNET_ERROR_INPUT, "the period must be from 1e-6 to 1e12 steps, not %g s",
                       period);
    double rows[2] = {1, floor(ratio)};
    double steps[2] = {0, 1};
    double rest = ratio;
    while (fabs(rows[1] / steps[1] - ratio) > 1e-12 * ratio) {
        rest = 1 / (rest - floor(rest));
        double more_rows = floor(rest) * rows[1] + rows[0];
        double more_steps = floor(rest) * steps[1] + steps[0];
        if (!(more_rows <= 0x1p24))
            break;
        rows[0] = rows[1];
        steps[0] = steps[1];
        rows[1] = more_rows;
        steps[1] = more_steps;
    }
    *row = with_number(graph, CN_MUL, clnet_step(graph), rows[1]);
    *row = steps[1] > 1 ? with_number(graph, CN_QUOTIENT, *row, steps[1]) : *row;
    return CLNET_OK;
}

static clnet_status lower_data(cn_lowering *lowering, const clnet_network_input *input,
                               clnet_value *value) {
    clnet_graph *graph = lowering->graph;
    cn_numbers data = {0};
    CN_TRY(cn_numbers_find(lowering->network, input->data, data, &data));
    if (data.kind != CN_NUMBERS_ARRAY)
        return CN_FAIL(CLNET_ERROR_INPUT, "its data must be an array");
    int64_t rows = data.shape.dims[0];
    int64_t count = cn_shape_elements(&data.shape);
    float *copy = NULL;
    clnet_value table = cn_lowering_constant(lowering, CN_SHAPE(rows, count / rows), false, &copy);
    for (int64_t i = 0; copy && i < count; i++)
        copy[i] = (float)data.data[i];
    clnet_value row = CLNET_NO_VALUE;
    CN_TRY(row_of_step(lowering, input->period, &row));
    row = input->hold ? with_number(graph, CN_MIN, row, (double)(rows - 1))
                      : with_number(graph, CN_MOD, row, (double)rows);
    *value = clnet_gather(graph, table, row, 0);
    return CLNET_OK;
}

static clnet_status check_fields(const clnet_network_input *input) {
    if (!!input->function + !!input->noise + !!input->data != 1)
        return CN_FAIL(CLNET_ERROR_INPUT, "give exactly one of function, noise and data");
    if (input->dimensions < 0 || input->dimensions > INT32_MAX)
        return CN_FAIL(CLNET_ERROR_INPUT, "it cannot have %" PRId64 " dimensions",
                       input->dimensions);
    bool banded = input->noise == CLNET_NOISE_BAND_LIMITED;
    if (!input->noise && (input->mean != 0 || input->deviation != 0))
        return CN_FAIL(CLNET_ERROR_INPUT, "only noise has a mean and a deviation");
    if (!banded && input->cutoff != 0)
        return CN_FAIL(CLNET_ERROR_INPUT, "only band-limited noise has a cutoff");
    if (!banded && !input->data && input->period != 0)
        return CN_FAIL(CLNET_ERROR_INPUT, "only data and band-limited noise have a period");
    if (!input->data && input->hold)
        return CN_FAIL(CLNET_ERROR_INPUT, "only data can hold its last row");
    return CLNET_OK;
}

clnet_status cn_input_lower(cn_lowering *lowering, const clnet_network_input *input,
                            cn_unit *unit) {
    CN_TRY(check_fields(input));
    if (input->function)
        CN_TRY(lower_function(lowering, input, &unit->output));
    else
        CN_TRY((input->noise ? lower_noise : lower_data)(lowering, input, &unit->output));
    CN_TRY(clnet_graph_status(lowering->graph));
    unit->size_out = cn_shape_of(lowering->graph, unit->output).dims[0];
    if (input->dimensions && unit->size_out != input->dimensions)
        return CN_FAIL(CLNET_ERROR_INPUT,
                       "it has %" PRId64 " dimensions, but its %s gives %" PRId64,
                       input->dimensions, input->data ? "data" : "function", unit->size_out);
    return CLNET_OK;
}
