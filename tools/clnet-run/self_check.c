// Bare clnet-run. The host judges both results from first principles, since a driver that computes
// wrongly could also score itself wrongly.
#include "commands.h"
#include "progress.h"
#include "report.h"

#include <math.h>

enum { NEURONS = 200, CELLS = 4, SIDE = 32, EXAMPLES = SIDE * SIDE, HIDDEN = 16, CLASSES = 2 };
enum { SQUARE_PROBE, CELLS_PROBE };
enum { CHECKS = 3 }; // of each device

static const double seconds = 2;
static const double step = 0.001;
static const double currents[CELLS] = {0.5, 1.5, 4, 20};

typedef struct {
    const char *name;
    const char *meaning;
    double value;
    double limit; // the most that passes
    int device;
} check;

typedef struct {
    double squared_error;
    int64_t samples;
    double spikes[CELLS];
} observations;

static bool passes(const check *result) {
    return result->value <= result->limit;
}

// A population that squares a sine, and four neurons with constant currents.
static void build_network(clnet_network *network) {
    const clnet_network_input sine = {sizeof sine, "sine", .function = "sin(3 * t)"};
    const clnet_population square = {sizeof square, "square", .neurons = NEURONS};
    const clnet_population cells = {
        sizeof cells, "cells", .neurons = CELLS, .gains = clnet_numbers_fill(network, 1),
        .biases = clnet_numbers_array(network, 1, (const int64_t[]){CELLS}, currents)};
    const clnet_connection feed = {sizeof feed, .from = "sine", .to = "square"};
    const clnet_network_probe squared = {sizeof squared, .target = "square", .function = "x * x",
                                         .synapse = {CLNET_SYNAPSE_LOWPASS, 0.01}};
    const clnet_network_probe spikes = {sizeof spikes, .target = "cells.neurons"};
    clnet_network_set_dt(network, step);
    clnet_network_add_input(network, &sine);
    clnet_network_add_population(network, &square);
    clnet_network_add_population(network, &cells);
    clnet_network_add_connection(network, &feed);
    clnet_network_add_probe(network, &squared);
    clnet_network_add_probe(network, &spikes);
}

static clnet_status observe(void *context, const clnet_samples *samples) {
    const double delay = 0.015; // of the two synapses
    observations *seen = context;
    const float *values = samples->data;
    for (int64_t i = 0; i < samples->count * samples->elements; i++) {
        if (samples->probe == CELLS_PROBE) {
            seen->spikes[i % CELLS] += values[i] * step;
            continue;
        }
        double sine = sin(3 * ((double)(samples->first + i + 1) * step - delay));
        seen->squared_error += pow(values[i] - sine * sine, 2);
        seen->samples++;
    }
    return CLNET_OK;
}

static double lif_rate(double current) {
    const double tau_rc = 0.02;
    const double tau_ref = 0.002;
    return current > 1 ? 1 / (tau_ref + tau_rc * log1p(1 / (current - 1))) : 0;
}

static clnet_status check_simulation(run_state *run, clnet_report *totals, check *decoding,
                                     check *rates) {
    run->network = clnet_network_create();
    build_network(run->network);
    observations seen = {0};
    const clnet_simulate_options job = {.size = sizeof job,
                                        .seed = run->options->seed,
                                        .schedule = run->options->schedule,
                                        .on_samples = observe,
                                        .context = &seen};
    TRY(clnet_simulate(run->device, run->network, seconds, &job, totals));
    *decoding = (check){"simulate", "RMS error of 200 spiking neurons that square a sine",
                        sqrt(seen.squared_error / (double)seen.samples), 0.08, 0};
    // Each neuron starts at a random voltage and ends between spikes, which is worth one spike.
    *rates = (check){"spikes", "mean distance of spike counts from the LIF formula", 0, 1.5, 0};
    for (int i = 0; i < CELLS; i++)
        rates->value += fabs(seen.spikes[i] - lif_rate(currents[i]) * seconds) / CELLS;
    return CLNET_OK;
}

// Points of a square, in one class inside a circle and in the other outside.
typedef struct {
    float x[EXAMPLES][2];
    int32_t y[EXAMPLES];
} points;

static void make_points(points *made, double shift) {
    for (int i = 0; i < EXAMPLES; i++) {
        int row = i / SIDE;
        made->x[i][0] = (float)((i % SIDE + shift) * 4 / SIDE - 2);
        made->x[i][1] = (float)((row + shift) * 4 / SIDE - 2);
        made->y[i] = hypotf(made->x[i][0], made->x[i][1]) < 1.6F;
    }
}

static clnet_status count_mistakes(const clnet_model *model, const points *test, int *mistakes) {
    float first[2][HIDDEN];
    float first_bias[HIDDEN];
    float second[HIDDEN][CLASSES];
    float second_bias[CLASSES];
    TRY(clnet_model_read(model, "dense1.weight", &first[0][0], sizeof first / sizeof(float)));
    TRY(clnet_model_read(model, "dense1.bias", first_bias, HIDDEN));
    TRY(clnet_model_read(model, "dense2.weight", &second[0][0], sizeof second / sizeof(float)));
    TRY(clnet_model_read(model, "dense2.bias", second_bias, CLASSES));
    for (int i = 0; i < EXAMPLES; i++) {
        float margin = second_bias[1] - second_bias[0];
        for (int h = 0; h < HIDDEN; h++) {
            float sum = test->x[i][0] * first[0][h] + test->x[i][1] * first[1][h] + first_bias[h];
            margin += fmaxf(sum, 0) * (second[h][1] - second[h][0]);
        }
        *mistakes += !(test->y[i] ? margin > 0 : margin < 0);
    }
    return CLNET_OK;
}

static clnet_status check_training(run_state *run, clnet_report *totals, check *result) {
    points grid;
    make_points(&grid, 0.25);
    const clnet_array x = {CLNET_F32, 2, {EXAMPLES, 2}, grid.x};
    const clnet_array y = {CLNET_I32, 1, {EXAMPLES}, grid.y};
    TRY(clnet_data_create(&x, &y, NULL, NULL, &run->data));
    run->model = clnet_model_create();
    clnet_model_set_input(run->model, 1, (const int64_t[]){2});
    clnet_model_add_dense(run->model, NULL, HIDDEN);
    clnet_model_add_activation(run->model, CLNET_RELU);
    clnet_model_add_dense(run->model, NULL, CLASSES);
    clnet_train_options job = train_options_from(run->options);
    job.epochs = 30;
    job.learning_rate = 0.02;
    *result =
        (check){"train", "share of new points that a trained classifier gets wrong", 1, 0.06, 0};
    clnet_status status = clnet_train(run->device, run->model, run->data, &job, totals);
    // This model diverges only on a faulty device, which is a failed check.
    if (status != CLNET_OK)
        return status == CLNET_ERROR_RUN ? CLNET_OK : status;
    int mistakes = 0;
    make_points(&grid, 0.75);
    TRY(count_mistakes(run->model, &grid, &mistakes));
    result->value = (double)mistakes / EXAMPLES;
    return CLNET_OK;
}

static void add_totals(clnet_report *sum, const clnet_report *more) {
    sum->steps += more->steps;
    sum->launches += more->launches;
    sum->bytes_to_device += more->bytes_to_device;
    sum->bytes_from_device += more->bytes_from_device;
    sum->compile_seconds += more->compile_seconds;
    sum->run_seconds += more->run_seconds;
    if (more->device_bytes > sum->device_bytes)
        sum->device_bytes = more->device_bytes;
}

// `run` is this device's alone.
static clnet_status check_device(run_state *run, const clnet_device_info *info,
                                 clnet_report *totals, check *checks) {
    char platform[16];
    char index[16];
    (void)snprintf(platform, sizeof platform, "%d", info->platform);
    (void)snprintf(index, sizeof index, "%d", info->index);
    TRY(clnet_device_create(platform, index, &run->device));
    clnet_report simulation = {.size = sizeof simulation};
    clnet_report training = {.size = sizeof training};
    progress_note("simulating a spiking network");
    TRY(check_simulation(run, &simulation, &checks[0], &checks[1]));
    progress_note("training a classifier");
    TRY(check_training(run, &training, &checks[2]));
    add_totals(totals, &simulation);
    add_totals(totals, &training);
    for (int i = 0; i < CHECKS; i++)
        checks[i].device = info->index;
    return CLNET_OK;
}

static json_t *json_of_checks(const check *checks, int count) {
    json_t *list = json_array();
    for (const check *result = checks; result < checks + count; result++)
        list = appended(list, json_pack("{ss si so sf sb}", "name", result->name, "device",
                                        result->device, "value", json_of_number(result->value),
                                        "limit", result->limit, "passed", passes(result)));
    return json_pack("{so}", "checks", list);
}

static clnet_status report_checks(const run_state *run, const clnet_report *totals,
                                  const check *checks, int count) {
    TRY(print_report(run, totals, false, json_of_checks(checks, count)));
    const check *failed = NULL;
    for (const check *result = checks; result < checks + count; result++) {
        failed = failed || passes(result) ? failed : result;
        if (!run->options->json && count > CHECKS && (result - checks) % CHECKS == 0)
            printf("\non device %d\n", result->device);
        if (!run->options->json)
            print_field(result->name, "%s: the %s is %.3g (at most %g)",
                        passes(result) ? "ok" : "FAILED", result->meaning, result->value,
                        result->limit);
    }
    if (failed)
        return FAIL(CLNET_ERROR_DEVICE,
                    "device %d gives wrong results; update its driver, or pick another from "
                    "clnet-run devices",
                    failed->device);
    return CLNET_OK;
}

// Each of several devices is checked alone, so that a fault has a name.
static clnet_status check_each(const run_state *run, int devices, check *checks) {
    clnet_report totals = {.size = sizeof totals};
    for (int i = 0; i < devices; i++) {
        clnet_device_info info = {.size = sizeof info};
        TRY(clnet_device_describe_member(run->device, i, &info));
        run_state alone = {.options = run->options};
        clnet_status status = check_device(&alone, &info, &totals, &checks[(size_t)i * CHECKS]);
        close_run(&alone);
        TRY(status);
    }
    return report_checks(run, &totals, checks, devices * CHECKS);
}

clnet_status run_self_check(run_state *run) {
    TRY(open_device(run));
    int devices = clnet_device_member_count(run->device);
    check *checks = calloc((size_t)devices, CHECKS * sizeof *checks);
    clnet_status status = checks ? check_each(run, devices, checks) : OUT_OF_MEMORY();
    free(checks);
    return status;
}
