// Each piece of work starts tiny and grows until it takes long enough to time, so that a simulator
// and the largest GPU both finish in about a second.
#include "runtime/speed.h"

#include "base/clock.h"
#include "base/numbers.h"
#include "base/text.h"
#include "emit/kernels.h"
#include "runtime/trial.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
    CHAINS = 12,
    GROUP = 256,
    MOST_LAUNCHES = 1024,
    MOST_TURNS = 1 << 24,
    LEAST_BYTES = 1 << 16,
    MOST_BYTES = 1 << 28, // past the caches
    MOST_UPLOAD = 1 << 26,
};

static const double long_enough = 0.02; // seconds

// The best of three, which leaves out what a driver does at a first launch.
static clnet_status time_run(cn_trial *trial, size_t groups, cl_uint turns, int64_t launches,
                             double *seconds) {
    *seconds = INFINITY;
    for (int i = 0; i < 3; i++) {
        double began = cn_clock_seconds();
        CN_TRY(cn_trial_run(trial, groups, turns, launches));
        *seconds = fmin(*seconds, cn_clock_seconds() - began);
    }
    return CLNET_OK;
}

// The time of one launch in a long queue of them.
static clnet_status time_queued(cn_trial *trial, size_t groups, double *each) {
    for (int64_t launches = 1;; launches *= 4) {
        double seconds = 0;
        CN_TRY(time_run(trial, groups, 1, launches, &seconds));
        if (seconds >= long_enough || launches == MOST_LAUNCHES) {
            *each = seconds / (double)launches;
            return CLNET_OK;
        }
    }
}

static clnet_status use_ones(cn_trial *trial, size_t bytes) {
    const cl_float one = 1;
    CN_TRY(cn_trial_use_buffer(trial, bytes));
    return cn_cl_check(
        clEnqueueFillBuffer(trial->queue, trial->buffer, &one, sizeof one, 0, bytes, 0, NULL, NULL),
        "filling a buffer");
}

static clnet_status measure_launches(cn_trial *trial, clnet_device_health *health) {
    CN_TRY(use_ones(trial, LEAST_BYTES));
    CN_TRY(time_queued(trial, 1, &health->launch_seconds));
    const int rounds = 16;
    double sum = 0;
    for (int i = 0; i < rounds; i++) {
        double seconds = 0;
        CN_TRY(time_run(trial, 1, 1, 1, &seconds));
        sum += seconds;
    }
    health->round_trip_seconds = sum / rounds;
    return CLNET_OK;
}

static clnet_status measure_upload(cn_trial *trial, size_t bytes, clnet_device_health *health) {
    void *data = malloc(bytes);
    if (!data)
        return CN_OUT_OF_MEMORY();
    memset(data, 1, bytes);
    clnet_status status = CLNET_OK;
    double seconds = INFINITY;
    for (int i = 0; i < 3 && status == CLNET_OK; i++) {
        double began = cn_clock_seconds();
        status = cn_trial_write(trial, data, bytes);
        if (status == CLNET_OK)
            status = cn_cl_check(clFinish(trial->queue), "copying to the device");
        seconds = fmin(seconds, cn_clock_seconds() - began);
    }
    free(data);
    CN_TRY(status);
    health->upload_bytes_per_second = (double)bytes / seconds;
    return CLNET_OK;
}

static clnet_status measure_memory(cn_trial *trial, size_t most, clnet_device_health *health) {
    const size_t group_bytes = trial->group * sizeof(cl_uint4);
    size_t bytes = LEAST_BYTES;
    double seconds = 0;
    for (;; bytes *= 8) {
        CN_TRY(use_ones(trial, bytes));
        CN_TRY(time_run(trial, bytes / group_bytes, 1, 1, &seconds));
        if (seconds >= long_enough || 8 * bytes > most)
            break;
    }
    if (seconds < long_enough / 4)
        CN_TRY(time_queued(trial, bytes / group_bytes, &seconds));
    health->memory_bytes_per_second = 2 * (double)bytes / seconds;
    return measure_upload(trial, (size_t)cn_min((int64_t)bytes, MOST_UPLOAD), health);
}

static clnet_status measure_arithmetic(cn_trial *trial, cl_uint width,
                                       clnet_device_health *health) {
    clnet_device_info info = {.size = sizeof info};
    CN_TRY(clnet_device_describe(trial->device, &info));
    CN_TRY(
        cn_trial_use_kernel(trial, "multiply_and_add", info.type == CLNET_DEVICE_CPU ? 1 : GROUP));
    const size_t groups = 8 * (size_t)cn_max(info.compute_units, 1);
    const size_t floats = groups * trial->group * width;
    CN_TRY(use_ones(trial, floats * sizeof(cl_float)));
    for (cl_uint turns = 1;; turns *= 4) {
        double seconds = 0;
        CN_TRY(time_run(trial, groups, turns, 1, &seconds));
        if (seconds >= long_enough || turns == MOST_TURNS) {
            health->flops_per_second = 2.0 * CHAINS * turns * (double)floats / seconds;
            return CLNET_OK;
        }
    }
}

static clnet_status measure(cn_trial *trial, clnet_device *device, clnet_device_health *health) {
    // Not from the target description, which CLNET_TARGET may have replaced.
    cl_uint width = 0;
    cl_ulong largest = 0;
    cl_device_id id = cn_device_id(device);
    const char *doing = "asking about a device";
    CN_TRY(cn_cl_check(
        clGetDeviceInfo(id, CL_DEVICE_NATIVE_VECTOR_WIDTH_FLOAT, sizeof width, &width, NULL),
        doing));
    CN_TRY(cn_cl_check(
        clGetDeviceInfo(id, CL_DEVICE_MAX_MEM_ALLOC_SIZE, sizeof largest, &largest, NULL), doing));
    width = (cl_uint)cn_power_of_two_above(width, 16);
    cn_phrase options = cn_phrase_of(" -DCHAINS=%d -DVECTOR=float%s", CHAINS,
                                     width > 1 ? cn_phrase_of("%u", width).text : "");
    CN_TRY(cn_trial_open(trial, device, cn_kernel_speed, options.text));
    CN_TRY(cn_trial_use_kernel(trial, "read_and_write", GROUP));
    CN_TRY(measure_launches(trial, health));
    CN_TRY(measure_memory(trial, largest < MOST_BYTES ? (size_t)largest : MOST_BYTES, health));
    return measure_arithmetic(trial, width, health);
}

clnet_status cn_measure_speed(clnet_device *device, clnet_device_health *health) {
    cn_trial trial = {0};
    clnet_status status = measure(&trial, device, health);
    cn_trial_close(&trial);
    return status;
}
