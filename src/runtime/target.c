#include "runtime/target.h"

#include "base/numbers.h"

#include <stdlib.h>
#include <string.h>

#define QUERY(device, name, result)                                                                \
    cn_cl_check(clGetDeviceInfo(cn_device_id(device), name, sizeof(result), &(result), NULL),      \
                "asking the device for " #name)

// Multiplications in a product. CLBlast cannot fuse what follows a product, so by default it gets
// only those large enough for that not to matter.
#define LARGE_PRODUCT (INT64_C(1) << 20)
#define VERY_LARGE_PRODUCT (INT64_C(1) << 27)

// Sets `choice` to 0 or 1 if the variable names `first` or `second`, and leaves it if it is unset.
static clnet_status read_choice(const char *variable, const char *first, const char *second,
                                int *choice) {
    const char *value = getenv(variable);
    if (!value || !*value)
        return CLNET_OK;
    if (strcmp(value, first) != 0 && strcmp(value, second) != 0)
        return CN_FAIL(CLNET_ERROR_INPUT, "%s is \"%s\", but must be \"%s\" or \"%s\"", variable,
                       value, first, second);
    *choice = strcmp(value, second) == 0;
    return CLNET_OK;
}

static int power_of_two_within(uint64_t count, int limit) {
    int power = 1;
    while (2 * (uint64_t)power <= count && power < limit)
        power *= 2;
    return power;
}

static int64_t as_size(cl_ulong bytes) {
    return bytes < CN_TOO_LARGE / 2 ? (int64_t)bytes : CN_TOO_LARGE / 2;
}

// The CPU figures were measured on PoCL. The GPU figures are estimates from published ones.
static void set_costs(cn_target *target, bool is_gpu) {
    bool gpu_shape = target->shape == CN_GPU_SHAPE;
    if (!gpu_shape) {
        // Queueing takes 4 us, and waking another core to share the launch takes the rest.
        target->launch_seconds = 20e-6;
        target->unit_rate = is_gpu ? 1e8 : 8e9 * target->vector_width;
        return;
    }
    // A CPU in this shape stands in for a GPU. All is slower by one factor, so it chooses alike.
    double slowdown = is_gpu ? 1 : 10;
    target->launch_seconds = 6e-6 * slowdown;
    target->barrier_seconds = 0.3e-6 * slowdown;
    target->unit_rate = 5e10 / slowdown;
}

clnet_status cn_describe_target(const clnet_device *device, cn_target *target) {
    cl_device_type type = 0;
    cl_uint units = 0;
    cl_uint width = 0;
    size_t group = 0;
    cl_ulong local = 0;
    cl_ulong largest = 0;
    cl_ulong memory = 0;
    cl_device_fp_config doubles = 0;
    CN_TRY(QUERY(device, CL_DEVICE_TYPE, type));
    CN_TRY(QUERY(device, CL_DEVICE_MAX_COMPUTE_UNITS, units));
    CN_TRY(QUERY(device, CL_DEVICE_NATIVE_VECTOR_WIDTH_FLOAT, width));
    CN_TRY(QUERY(device, CL_DEVICE_MAX_WORK_GROUP_SIZE, group));
    CN_TRY(QUERY(device, CL_DEVICE_LOCAL_MEM_SIZE, local));
    CN_TRY(QUERY(device, CL_DEVICE_MAX_MEM_ALLOC_SIZE, largest));
    CN_TRY(QUERY(device, CL_DEVICE_GLOBAL_MEM_SIZE, memory));
    CN_TRY(QUERY(device, CL_DEVICE_DOUBLE_FP_CONFIG, doubles));

    bool is_gpu = (type & CL_DEVICE_TYPE_GPU) || !(type & CL_DEVICE_TYPE_CPU);
    int gpu_shape = is_gpu;
    int clblast = -1;
    CN_TRY(read_choice("CLNET_TARGET", "cpu", "gpu", &gpu_shape));
    CN_TRY(read_choice("CLNET_GEMM", "own", "clblast", &clblast));
    *target = (cn_target){
        .shape = gpu_shape ? CN_GPU_SHAPE : CN_CPU_SHAPE,
        .compute_units = (int)cn_max(1, cn_min(units, 1 << 16)),
        .vector_width = gpu_shape ? 1 : power_of_two_within(width > 1 ? width : 4, 16),
        // PoCL's compile time grows with the group's size.
        .group_size = gpu_shape ? power_of_two_within(group, is_gpu ? 256 : 64) : 1,
        // Plans in the GPU shape keep to a GPU's local memory on every device.
        .local_bytes = cn_min(as_size(local), INT64_C(48) * 1024),
        .largest_buffer = as_size(largest),
        .memory_bytes = as_size(memory),
        .has_doubles = doubles != 0,
    };
    if (clblast == 1 || (clblast == -1 && is_gpu))
        target->clblast_from = clblast == 1 ? LARGE_PRODUCT : VERY_LARGE_PRODUCT;
    set_costs(target, is_gpu);
    return CLNET_OK;
}

clnet_status cn_build_options(const clnet_device *device, const char **options) {
    // Filtered signals decay into subnormal numbers, on which many CPUs are very slow.
#define OPTIONS "-cl-std=CL1.2 -w -cl-denorms-are-zero"
    cl_device_fp_config single = 0;
    CN_TRY(QUERY(device, CL_DEVICE_SINGLE_FP_CONFIG, single));
    *options = single & CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT ? OPTIONS
                   " -cl-fp32-correctly-rounded-divide-sqrt"
                                                            : OPTIONS;
    return CLNET_OK;
}
