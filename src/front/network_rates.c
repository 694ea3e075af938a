#include "front/network_rates.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
    BLOCK = 128,     // currents that a formula takes at once
    GRID_HALF = 768, // measured currents on each side of zero
    GRID = 2 * GRID_HALF + 1,
    GRID_DENSITY = 64, // current = sinh(place / this): 1.6% apart, and up to 80,000
    BLUR = 5,          // grid points to each side, in a table
    DOUBLINGS = 40,
    HALVINGS = 60,
};

// Runs the neurons for a second at each current of the grid, after a millisecond to settle.
static clnet_status measure(cn_rate_curve *curve, const cn_scope *scope,
                            const cn_state_variables *states, clnet_value time, double dt) {
    double **values = curve->evaluator.values;
    double *after = CN_NEW(&curve->graph->arena, double, (int64_t)GRID * states->count);
    curve->measured = CN_NEW(&curve->graph->arena, double, GRID);
    if (!after || !curve->measured)
        return CLNET_ERROR_MEMORY;
    for (int i = 0; i < GRID; i++)
        values[curve->current][i] = sinh((double)(i - GRID_HALF) / GRID_DENSITY);
    int64_t settling = llround(fmin(fmax(0.001 / dt, 1), 100));
    int64_t counted = llround(fmin(fmax(1 / dt, 1), 20000));
    // Step 0 only works out the initial values.
    for (int64_t step = 0; step <= settling + counted; step++) {
        values[time][0] = (double)step * dt;
        CN_TRY(cn_evaluator_run(&curve->evaluator));
        for (int i = 0; step > settling && i < GRID; i++)
            curve->measured[i] += values[curve->rate][i] / (double)counted;
        for (int64_t k = 0; k < states->count; k++) {
            const cn_state_variable *state = &states->items[k];
            clnet_value next =
                step ? scope->variables.items[state->variable].value : state->initial;
            memcpy(after + k * GRID, values[next], GRID * sizeof *after);
        }
        for (int64_t k = 0; k < states->count; k++)
            memcpy(values[states->items[k].before], after + k * GRID, GRID * sizeof *after);
    }
    return CLNET_OK;
}

static clnet_status open_by_measuring(cn_rate_curve *curve, const cn_neuron *neuron,
                                      cn_scope *scope) {
    clnet_graph *graph = curve->graph;
    cn_state_variables states = {0};
    clnet_value time = clnet_input(graph, "t", CLNET_F64, 0, NULL);
    CN_TRY(cn_neuron_run_step(neuron, scope, NULL, curve->current, time, &states));
    curve->rate = cn_evaluator_want(graph, cn_scope_value(scope, "output"));
    CN_EACH (state, states) {
        cn_evaluator_want(graph, state->initial);
        cn_evaluator_want(graph, scope->variables.items[state->variable].value);
    }
    CN_TRY(cn_evaluator_prepare(&curve->evaluator, graph));
    return measure(curve, scope, &states, time, neuron->settings.network->dt);
}

static clnet_status open_by_formula(cn_rate_curve *curve, const char *text, cn_scope *scope) {
    cn_scope_define(scope, "J", curve->current, CN_READ_ONLY);
    curve->rate = cn_evaluator_want(
        curve->graph, cn_broadcast(curve->graph, cn_expression(scope, text), CN_SHAPE(BLOCK)));
    return cn_error_at(cn_evaluator_prepare(&curve->evaluator, curve->graph), "rate");
}

static clnet_status open_curve(cn_rate_curve *curve, const cn_neuron *neuron, bool quick) {
    const clnet_neuron_type *type = neuron->type;
    clnet_graph *graph = curve->graph;
    cn_scope scope = {.graph = graph};
    cn_shape shape = CN_SHAPE(type->rate ? BLOCK : GRID);
    curve->current = clnet_input(graph, "J", CLNET_F64, shape.rank, shape.dims);
    CN_TRY(cn_neuron_define_names(neuron, &scope, shape));
    cn_literal_value(graph, cn_scope_value(&scope, "amplitude"), &curve->amplitude);
    scope.draws = CN_DRAW_NEVER;
    clnet_value threshold = type->threshold
                                ? cn_evaluator_want(graph, cn_expression(&scope, type->threshold))
                                : CLNET_NO_VALUE;
    CN_TRY(cn_error_at(clnet_graph_status(graph), "threshold"));
    if (quick && !type->rate)
        return CLNET_OK;
    CN_TRY(type->rate ? open_by_formula(curve, type->rate, &scope)
                      : open_by_measuring(curve, neuron, &scope));
    CN_TRY(cn_evaluator_run(&curve->evaluator));
    curve->threshold = threshold ? curve->evaluator.values[threshold][0] : NAN;
    return CLNET_OK;
}

clnet_status cn_rate_curve_open(cn_rate_curve *curve, const cn_neuron *neuron, bool quick) {
    curve->graph = clnet_graph_create();
    return curve->graph ? cn_in_neuron_type(open_curve(curve, neuron, quick), neuron)
                        : CLNET_ERROR_MEMORY;
}

void cn_rate_curve_close(cn_rate_curve *curve) {
    clnet_graph_destroy(curve->graph);
    *curve = (cn_rate_curve){0};
}

static double measured_rate(const double *measured, double current) {
    double place = fmin(fmax(asinh(current) * GRID_DENSITY + GRID_HALF, 0), GRID - 1);
    int below = (int)fmin(place, GRID - 2);
    return measured[below] + (place - below) * (measured[below + 1] - measured[below]);
}

clnet_status cn_rate_curve_apply(cn_rate_curve *curve, int64_t count, double *values) {
    for (int64_t i = 0; curve->measured && i < count; i++)
        values[i] = measured_rate(curve->measured, values[i]);
    for (int64_t first = 0; !curve->measured && first < count; first += BLOCK) {
        size_t bytes = (size_t)cn_min(count - first, BLOCK) * sizeof *values;
        memcpy(curve->evaluator.values[curve->current], values + first, bytes);
        CN_TRY(cn_evaluator_run(&curve->evaluator));
        memcpy(values + first, curve->evaluator.values[curve->rate], bytes);
    }
    return CLNET_OK;
}

// Whole spikes make the measurements a staircase, which is flat almost everywhere.
clnet_status cn_rate_curve_table(const cn_rate_curve *curve, cn_arena *arena, const float **table) {
    float *rates = CN_NEW(arena, float, GRID);
    if (!rates)
        return CLNET_ERROR_MEMORY;
    for (int i = 0; i < GRID; i++) {
        double sum = 0;
        for (int k = 1 - BLUR; k < BLUR; k++)
            sum += (BLUR - abs(k)) * curve->measured[cn_min(cn_max(i + k, 0), GRID - 1)];
        rates[i] = (float)(sum / (BLUR * BLUR));
        if (!isfinite(rates[i]))
            return CN_FAIL(CLNET_ERROR_INPUT,
                           "these neurons have no finite rate near the current %.3g; give their "
                           "type a formula for its rate",
                           sinh((double)(i - GRID_HALF) / GRID_DENSITY));
    }
    *table = rates;
    return CLNET_OK;
}

clnet_value cn_rate_table_apply(clnet_graph *graph, const float *table, clnet_value current) {
    // The logarithm is asinh of the size, whose cap keeps every place inside the grid.
    clnet_value place = clnet_map(
        graph, "where(J < 0, -density, density) * log(size + sqrt(size * size + 1)) + middle", 4,
        (clnet_binding[]){{"J", current},
                          {"size", clnet_map(graph, "min(where(J < 0, -J, J), 80000)", 1,
                                             &(clnet_binding){"J", current})},
                          {"density", clnet_scalar(graph, GRID_DENSITY)},
                          {"middle", clnet_scalar(graph, GRID_HALF)}});
    clnet_value below = clnet_cast(graph, place, CLNET_I32);
    clnet_value rates = clnet_constant(graph, CLNET_F32, 1, (int64_t[]){GRID}, table);
    clnet_value low = clnet_gather(graph, clnet_slice(graph, rates, 0, 0, GRID - 1, 1), below, 0);
    clnet_value high = clnet_gather(graph, clnet_slice(graph, rates, 0, 1, GRID - 1, 1), below, 0);
    return clnet_map(graph, "low + (place - floor(place)) * (high - low)", 3,
                     (clnet_binding[]){{"low", low}, {"high", high}, {"place", place}});
}

// Finds, for up to BLOCK rates, the currents above `from` at which the curve rises past them.
static clnet_status search(cn_rate_curve *curve, double from, int64_t count, double *values) {
    double low[BLOCK] = {0};
    double high[BLOCK] = {0};
    double rates[BLOCK] = {0};
    double tried[BLOCK] = {0};
    for (int64_t i = 0; i < count; i++) {
        low[i] = from;
        high[i] = INFINITY;
    }
    bool settled = false;
    for (int turn = 0; !settled && turn < DOUBLINGS + HALVINGS; turn++) {
        for (int64_t i = 0; i < count; i++) {
            if (isinf(high[i]) && turn == DOUBLINGS)
                return CN_FAIL(CLNET_ERROR_INPUT, "these neurons never fire faster than %g Hz%s",
                               values[i], values[i] > 0 ? "; set lower max_rates" : "");
            tried[i] = isinf(high[i]) ? from + ldexp(1, turn) : (low[i] + high[i]) / 2;
            rates[i] = tried[i];
        }
        CN_TRY(cn_rate_curve_apply(curve, count, rates));
        settled = true;
        for (int64_t i = 0; i < count; i++) {
            *(rates[i] > values[i] ? &high[i] : &low[i]) = tried[i];
            settled = settled && high[i] - low[i] <= 1e-10 * (low[i] - from);
        }
    }
    memcpy(values, low, (size_t)count * sizeof *values);
    return CLNET_OK;
}

static clnet_status find_threshold(cn_rate_curve *curve) {
    // Much further down, a rate that only tends to zero would round to it.
    for (int current = 0; current >= -16; current--) {
        double rate = current;
        CN_TRY(cn_rate_curve_apply(curve, 1, &rate));
        if (rate <= 0) {
            curve->threshold = 0;
            return search(curve, current, 1, &curve->threshold);
        }
    }
    return CN_FAIL(CLNET_ERROR_INPUT,
                   "these neurons are not silent at any current from -16 to 0, so they have no "
                   "intercept; give the type a threshold, or the population gains and biases");
}

clnet_status cn_rate_curve_invert(cn_rate_curve *curve, int64_t count, double *values) {
    if (isnan(curve->threshold))
        CN_TRY(find_threshold(curve));
    for (int64_t first = 0; first < count; first += BLOCK)
        CN_TRY(search(curve, curve->threshold, cn_min(count - first, BLOCK), values + first));
    return CLNET_OK;
}
