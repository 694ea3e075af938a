// Decoders by regularised least squares, as Nengo's LstsqL2.
//
// With rates A, [point][neuron], and targets Y, they are (A'A + sI)^-1 A'Y, which equals
// A'(AA' + sI)^-1 Y. The smaller of the two systems is solved. A is made a slab at a time along
// its longer side and never held whole.
#include "front/network_tuning.h"

#include <cblas.h>
#include <lapacke.h>
#include <math.h>

enum { SLAB = 256 };

clnet_status cn_build_poll(const clnet_build_options *options) {
    if (options->on_progress && !options->on_progress(options->context))
        return CN_FAIL(CLNET_INTERRUPTED, "interrupted while the network was being built");
    return CLNET_OK;
}

int64_t cn_solve_workspace(int64_t points, int64_t neurons) {
    int64_t order = cn_min(points, neurons);
    return cn_size_product(order, order + SLAB);
}

typedef struct {
    const cn_solve *solve;
    bool by_neuron; // whether a slab's rows are neurons, and the system's unknowns are points
    int order;      // of the system, and the length of a slab's rows
    int length;     // the rows of all the slabs
    double *gram;
    double *slab;
    double peak; // the highest rate so far
} linear_system;

static clnet_status fill_slab(linear_system *system, int first, int rows) {
    const cn_solve *solve = system->solve;
    CN_TRY(cn_build_poll(solve->options));
    int dimensions = (int)solve->tuning->dimensions;
    const double *long_side = system->by_neuron ? solve->encoders : solve->points;
    const double *short_side = system->by_neuron ? solve->points : solve->encoders;
    double *slab = system->slab;
    for (int64_t row = 0; row < rows; row++)
        for (int64_t i = 0; i < system->order; i++)
            slab[row * system->order + i] = solve->biases[system->by_neuron ? first + row : i];
    cblas_dgemm(CblasRowMajor, CblasNoTrans, CblasTrans, rows, system->order, dimensions, 1,
                long_side + (int64_t)first * dimensions, dimensions, short_side, dimensions, 1,
                slab, system->order);
    int64_t count = (int64_t)rows * system->order;
    CN_TRY(cn_rate_curve_apply(solve->curve, count, slab));
    for (int64_t i = 0; i < count; i++) {
        slab[i] *= solve->curve->amplitude;
        if (!isfinite(slab[i]))
            return CN_FAIL(CLNET_ERROR_INPUT, "a neuron's rate is %g at one of the eval points",
                           slab[i]);
        system->peak = fmax(system->peak, fabs(slab[i]));
    }
    return CLNET_OK;
}

static clnet_status accumulate(linear_system *system) {
    const cn_solve *solve = system->solve;
    int order = system->order;
    for (int first = 0; first < system->length; first += SLAB) {
        int rows = (int)cn_min(SLAB, system->length - first);
        CN_TRY(fill_slab(system, first, rows));
        cblas_dsyrk(CblasRowMajor, CblasUpper, CblasTrans, order, rows, 1, system->slab, order, 1,
                    system->gram, order);
        if (!system->by_neuron)
            cblas_dgemm(CblasRowMajor, CblasNoTrans, CblasNoTrans, (int)solve->outputs, order, rows,
                        1, solve->targets + first, system->length, system->slab, order, 1,
                        solve->decoders, order);
    }
    if (system->peak == 0)
        return CN_FAIL(CLNET_ERROR_INPUT,
                       "no neuron fires at any eval point, so nothing can be decoded; check the "
                       "intercepts, biases and eval points");
    return CLNET_OK;
}

// Turns the solution for each point into decoders for each neuron.
static clnet_status project(linear_system *system) {
    const cn_solve *solve = system->solve;
    for (int first = 0; first < system->length; first += SLAB) {
        int rows = (int)cn_min(SLAB, system->length - first);
        CN_TRY(fill_slab(system, first, rows));
        cblas_dgemm(CblasRowMajor, CblasNoTrans, CblasTrans, (int)solve->outputs, rows,
                    system->order, 1, solve->targets, system->order, system->slab, system->order, 0,
                    solve->decoders + first, system->length);
    }
    return CLNET_OK;
}

clnet_status cn_solve_decoders(const cn_solve *solve, cn_arena *arena) {
    int64_t points = solve->tuning->points;
    int64_t neurons = solve->tuning->neurons;
    linear_system system = {.solve = solve,
                            .by_neuron = points < neurons,
                            .order = (int)cn_min(points, neurons),
                            .length = (int)cn_max(points, neurons),
                            .gram = CN_NEW(arena, double, cn_solve_workspace(points, neurons))};
    if (!system.gram)
        return CLNET_ERROR_MEMORY;
    int order = system.order;
    system.slab = system.gram + (int64_t)order * order;
    CN_TRY(accumulate(&system));
    double noise = solve->tuning->regularization * system.peak;
    for (int64_t i = 0; i < order; i++)
        system.gram[i * order + i] += (double)points * noise * noise;
    // Read by columns, the upper triangle is the lower, and each output is a right-hand side.
    if (LAPACKE_dposv_work(LAPACK_COL_MAJOR, 'L', order, (int)solve->outputs, system.gram, order,
                           system.by_neuron ? solve->targets : solve->decoders, order) != 0)
        return CN_FAIL(CLNET_ERROR_INPUT,
                       "the decoders have no single solution; raise the regularization above %g",
                       solve->tuning->regularization);
    return system.by_neuron ? project(&system) : CLNET_OK;
}
