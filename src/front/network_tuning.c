#include "front/network_tuning.h"

#include "base/host_memory.h"

#include <inttypes.h>
#include <math.h>

// BLAS counts in an int.
enum { LARGEST_COUNT = 1 << 30 };

// ---- Checks and defaults

static clnet_status check_count(const char *key, int64_t count) {
    if (count < 1 || count > LARGEST_COUNT)
        return CN_FAIL(CLNET_ERROR_INPUT, "%s must be from 1 to %d, not %" PRId64, key,
                       LARGEST_COUNT, count);
    return CLNET_OK;
}

static cn_numbers uniform_between(double low, double high) {
    return (cn_numbers){.kind = CN_NUMBERS_UNIFORM, .offset = low, .scale = high - low};
}

static clnet_status read_sizes(const clnet_network *network, cn_tuning *tuning) {
    const clnet_population *given = tuning->given;
    tuning->neurons = given->neurons;
    tuning->dimensions = given->dimensions ? given->dimensions : 1;
    tuning->radius = given->radius != 0 ? given->radius : 1;
    CN_TRY(check_count("neurons", tuning->neurons));
    CN_TRY(check_count("dimensions", tuning->dimensions));
    if (!(tuning->radius > 0) || isinf(tuning->radius))
        return CN_FAIL(CLNET_ERROR_INPUT, "the radius must be positive, not %g", tuning->radius);
    cn_numbers found = {0};
    CN_TRY(cn_numbers_find(network, given->eval_points, found, &found));
    int64_t usual = cn_max(cn_min(cn_max(500 * tuning->dimensions, 750), 2500),
                           cn_min(2 * tuning->neurons, LARGEST_COUNT));
    tuning->points = found.kind == CN_NUMBERS_ARRAY ? found.shape.dims[0] : usual;
    tuning->points = given->eval_point_count ? given->eval_point_count : tuning->points;
    CN_TRY(check_count("eval_point_count", tuning->points));
    CN_TRY(cn_numbers_find(network, given->regularization, (cn_numbers){.offset = 0.1}, &found));
    tuning->regularization = found.offset;
    if (found.kind != CN_NUMBERS_SCALAR || found.offset < 0)
        return CN_FAIL(CLNET_ERROR_INPUT, "the regularization must be one number, 0 or more");
    return CLNET_OK;
}

clnet_status cn_tuning_read(const clnet_network *network, const clnet_population *population,
                            cn_tuning *tuning) {
    *tuning = (cn_tuning){.given = population};
    CN_TRY(read_sizes(network, tuning));
    CN_TRY(cn_neuron_find(network, population, &tuning->neuron));
    if (!population->gains != !population->biases)
        return CN_FAIL(CLNET_ERROR_INPUT, "give both gains and biases, or neither");
    if (population->gains && (population->intercepts || population->max_rates))
        return CN_FAIL(CLNET_ERROR_INPUT,
                       "give either gains and biases, or intercepts and max_rates");
    cn_shape each = CN_SHAPE(tuning->neurons);
    const struct {
        const char *key;
        clnet_numbers id;
        cn_numbers usual;
        cn_shape shape;
        cn_numbers *found;
    } fields[] = {
        {"encoders",
         population->encoders,
         {.kind = CN_NUMBERS_SPHERE},
         CN_SHAPE(tuning->neurons, tuning->dimensions),
         &tuning->encoders},
        {"eval_points",
         population->eval_points,
         {.kind = CN_NUMBERS_BALL},
         CN_SHAPE(tuning->points, tuning->dimensions),
         &tuning->eval_points},
        {"intercepts", population->intercepts, uniform_between(-1, 0.9), each, &tuning->intercepts},
        {"max_rates", population->max_rates, uniform_between(200, 400), each, &tuning->max_rates},
        {"gains", population->gains, {0}, each, &tuning->gains},
        {"biases", population->biases, {0}, each, &tuning->biases},
    };
    for (int i = 0; i < CN_COUNT(fields); i++) {
        clnet_status status =
            cn_numbers_find(network, fields[i].id, fields[i].usual, fields[i].found);
        if (status == CLNET_OK)
            status = cn_numbers_check(fields[i].found, &fields[i].shape);
        CN_TRY(cn_error_at(status, "%s", fields[i].key));
    }
    return CLNET_OK;
}

static int64_t decoded_size(const cn_tuning *tuning) {
    int64_t size = 0;
    CN_EACH (decoding, tuning->decodings)
        size = cn_size_sum(size, decoding->size);
    return size;
}

clnet_status cn_tuning_check_solve(const cn_tuning *tuning) {
    if (tuning->decodings.count == 0)
        return CLNET_OK;
    CN_TRY(check_count("the decoded dimensions", decoded_size(tuning)));
    double bytes = sizeof(double) * ((double)cn_solve_workspace(tuning->points, tuning->neurons) +
                                     (double)(tuning->points + tuning->neurons) *
                                         (double)(tuning->dimensions + decoded_size(tuning)));
    double memory = cn_host_memory();
    if (bytes > memory)
        return CN_FAIL(CLNET_ERROR_INPUT,
                       "solving the decoders of %" PRId64 " neurons at %" PRId64
                       " eval points needs %s, and this machine has %s; lower eval_point_count, "
                       "or split the population",
                       tuning->neurons, tuning->points, cn_bytes_phrase(bytes).text,
                       cn_bytes_phrase(memory).text);
    return CLNET_OK;
}

// ---- One replica

typedef struct {
    const cn_tuning *tuning;
    const clnet_build_options *options;
    cn_rate_curve *curve;
    int64_t index;
    cn_arena arena;
    double *gains;
    double *biases;
    double *encoders; // [neuron][dimension]
} replica;

// NULL when out of memory.
static double *draw(replica *self, const cn_numbers *numbers, const char *purpose, int64_t rows,
                    int64_t columns) {
    double *values = CN_NEW(&self->arena, double, rows *columns);
    uint64_t seed = self->options->seed + (uint64_t)self->index;
    if (values)
        cn_numbers_write(numbers, cn_draw_key_for(seed, self->tuning->given->name, purpose), rows,
                         columns, values);
    return values;
}

// A neuron starts to fire at its intercept, and reaches its maximum rate at 1.
static clnet_status derive_gains(replica *self) {
    const cn_tuning *tuning = self->tuning;
    double *intercepts = draw(self, &tuning->intercepts, "intercepts", tuning->neurons, 1);
    double *tops = draw(self, &tuning->max_rates, "max_rates", tuning->neurons, 1);
    if (!intercepts || !tops)
        return CLNET_ERROR_MEMORY;
    for (int64_t i = 0; i < tuning->neurons; i++) {
        if (intercepts[i] >= 1)
            return CN_FAIL(CLNET_ERROR_INPUT, "intercepts must be below 1, not %g", intercepts[i]);
        if (tops[i] <= 0)
            return CN_FAIL(CLNET_ERROR_INPUT, "max_rates must be positive, not %g", tops[i]);
    }
    CN_TRY(cn_rate_curve_invert(self->curve, tuning->neurons, tops));
    self->gains = intercepts;
    self->biases = tops;
    for (int64_t i = 0; i < tuning->neurons; i++) {
        self->gains[i] = (tops[i] - self->curve->threshold) / (1 - intercepts[i]);
        self->biases[i] = tops[i] - self->gains[i];
    }
    return CLNET_OK;
}

static clnet_status find_gains(replica *self) {
    const cn_tuning *tuning = self->tuning;
    if (!tuning->given->gains)
        return derive_gains(self);
    self->gains = draw(self, &tuning->gains, "gains", tuning->neurons, 1);
    self->biases = draw(self, &tuning->biases, "biases", tuning->neurons, 1);
    return self->gains && self->biases ? CLNET_OK : CLNET_ERROR_MEMORY;
}

static clnet_status find_encoders(replica *self) {
    const cn_tuning *tuning = self->tuning;
    int64_t neurons = tuning->neurons;
    int64_t dimensions = tuning->dimensions;
    self->encoders = draw(self, &tuning->encoders, "encoders", neurons, dimensions);
    if (!self->encoders)
        return CLNET_ERROR_MEMORY;
    for (int64_t i = 0; i < neurons; i++) {
        double *encoder = self->encoders + i * dimensions;
        double squares = 0;
        for (int64_t k = 0; k < dimensions; k++)
            squares += encoder[k] * encoder[k];
        if (squares == 0)
            return CN_FAIL(CLNET_ERROR_INPUT,
                           "encoders: row %" PRId64 " is all zeros, so it has no direction", i);
        for (int64_t k = 0; k < dimensions; k++) {
            encoder[k] *= self->gains[i] / (tuning->radius * sqrt(squares));
            tuning->scaled_encoders[(self->index * dimensions + k) * neurons + i] =
                (float)encoder[k];
        }
        tuning->gain[self->index * neurons + i] = (float)self->gains[i];
        tuning->bias[self->index * neurons + i] = (float)self->biases[i];
    }
    return CLNET_OK;
}

static clnet_status evaluate_targets(const cn_tuning *tuning, const cn_decoding *decoding,
                                     clnet_graph *graph, const double *points, double *targets) {
    cn_scope scope = {.graph = graph, .draws = CN_DRAW_NEVER};
    clnet_value x = clnet_input(graph, "x", CLNET_F64, 1, &decoding->argument.count);
    clnet_value y = x;
    cn_scope_define(&scope, "x", x, CN_READ_ONLY);
    if (decoding->function)
        CN_TRY(cn_build_function(&scope, tuning->neuron.settings.network, decoding->function,
                                 CLNET_F64, &y));
    clnet_probe(graph, "y", y);
    cn_evaluator evaluator;
    CN_TRY(cn_evaluator_prepare(&evaluator, graph));
    for (int64_t point = 0; point < tuning->points; point++, points += tuning->dimensions) {
        for (int64_t k = 0; k < decoding->argument.count; k++)
            evaluator.values[x][k] = points[cn_selected(&decoding->argument, k)];
        CN_TRY(cn_evaluator_run(&evaluator));
        for (int64_t k = 0; k < decoding->size; k++) {
            targets[k * tuning->points + point] = evaluator.values[y][k];
            if (!isfinite(evaluator.values[y][k]))
                return CN_FAIL(CLNET_ERROR_INPUT,
                               "its function is not finite at an eval point with x[0] = %g; limit "
                               "the function's argument, or set eval_points",
                               evaluator.values[x][0]);
        }
    }
    return CLNET_OK;
}

static clnet_status find_targets(const cn_tuning *tuning, const double *points, double *targets) {
    CN_EACH (decoding, tuning->decodings) {
        clnet_graph *graph = clnet_graph_create();
        clnet_status status =
            graph ? evaluate_targets(tuning, decoding, graph, points, targets) : CLNET_ERROR_MEMORY;
        clnet_graph_destroy(graph);
        CN_TRY(cn_error_at(status, "decoding for %s", decoding->place));
        targets += decoding->size * tuning->points;
    }
    return CLNET_OK;
}

static clnet_status find_decoders(replica *self) {
    const cn_tuning *tuning = self->tuning;
    int64_t outputs = decoded_size(tuning);
    double *points =
        draw(self, &tuning->eval_points, "eval_points", tuning->points, tuning->dimensions);
    cn_solve solve = {.tuning = tuning,
                      .options = self->options,
                      .curve = self->curve,
                      .points = points,
                      .encoders = self->encoders,
                      .biases = self->biases,
                      .outputs = outputs,
                      .targets = CN_NEW(&self->arena, double, outputs * tuning->points),
                      .decoders = CN_NEW(&self->arena, double, outputs * tuning->neurons)};
    if (!points || !solve.targets || !solve.decoders)
        return CLNET_ERROR_MEMORY;
    for (int64_t i = 0; i < tuning->points * tuning->dimensions; i++)
        points[i] *= tuning->radius;
    CN_TRY(find_targets(tuning, points, solve.targets));
    CN_TRY(cn_solve_decoders(&solve, &self->arena));
    const double *solved = solve.decoders;
    CN_EACH (decoding, tuning->decodings) {
        int64_t count = decoding->size * tuning->neurons;
        for (int64_t i = 0; i < count; i++)
            decoding->decoders[self->index * count + i] = (float)*solved++;
    }
    return CLNET_OK;
}

static clnet_status fill_replica(replica *self) {
    CN_TRY(cn_build_poll(self->options));
    CN_TRY(find_gains(self));
    CN_TRY(find_encoders(self));
    return self->tuning->decodings.count > 0 ? find_decoders(self) : CLNET_OK;
}

clnet_status cn_tuning_fill(const cn_tuning *tuning, const clnet_build_options *options) {
    cn_rate_curve curve = {0};
    bool needs_rates = !tuning->given->gains || tuning->decodings.count > 0;
    clnet_status status =
        cn_rate_curve_open(&curve, &tuning->neuron, options->shapes_only || !needs_rates);
    for (int64_t i = 0; !options->shapes_only && status == CLNET_OK && i < options->replicas; i++) {
        replica one = {.tuning = tuning, .options = options, .curve = &curve, .index = i};
        status = fill_replica(&one);
        cn_arena_free(&one.arena);
    }
    cn_rate_curve_close(&curve);
    return status;
}
