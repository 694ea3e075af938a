#include "runtime/target.h"

#include "base/numbers.h"
#include "runtime/device.h"
#include "runtime/shared_memory.h"
#include "runtime/tune_store.h"

#include <stdlib.h>
#include <string.h>

#define QUERY(device, name, result)                                                                \
    cn_cl_check(clGetDeviceInfo(cn_device_id(device), name, sizeof(result), &(result), NULL),      \
                "asking the device for " #name)

// Multiplications in a product. CLBlast cannot fuse what follows a product, so by default it gets
// only those large enough for that not to matter.
#define LARGE_PRODUCT (INT64_C(1) << 20)
#define VERY_LARGE_PRODUCT (INT64_C(1) << 27)

// What a driver says of a device.
typedef struct {
    cl_device_type type;
    cl_uint units;
    cl_uint width;
    size_t group;
    cl_ulong local;
    cl_ulong largest;
    cl_ulong memory;
    cl_device_fp_config doubles;
} facts;

// NVIDIA's limits are the same on every card.
#define NVIDIA(units, gibibytes)                                                                   \
    {                                                                                              \
        CL_DEVICE_TYPE_GPU, units, 1, 1024, 48 << 10, (cl_ulong)(gibibytes) << 28,                 \
            (cl_ulong)(gibibytes) << 30, CL_FP_FMA                                                 \
    }

// CLNET_TARGET may name one of these, whose plans can then be made and run on any device.
static const struct {
    const char *name;
    facts facts;
} cards[] = {{"h100", NVIDIA(132, 79)}, {"rtx2080", NVIDIA(46, 8)}};

// NULL if it is unset or empty.
static const char *setting(const char *variable) {
    const char *value = getenv(variable);
    return value && *value ? value : NULL;
}

static clnet_status ask(const clnet_device *device, facts *found) {
    CN_TRY(QUERY(device, CL_DEVICE_TYPE, found->type));
    CN_TRY(QUERY(device, CL_DEVICE_MAX_COMPUTE_UNITS, found->units));
    CN_TRY(QUERY(device, CL_DEVICE_NATIVE_VECTOR_WIDTH_FLOAT, found->width));
    CN_TRY(QUERY(device, CL_DEVICE_MAX_WORK_GROUP_SIZE, found->group));
    CN_TRY(QUERY(device, CL_DEVICE_LOCAL_MEM_SIZE, found->local));
    CN_TRY(QUERY(device, CL_DEVICE_MAX_MEM_ALLOC_SIZE, found->largest));
    CN_TRY(QUERY(device, CL_DEVICE_GLOBAL_MEM_SIZE, found->memory));
    return QUERY(device, CL_DEVICE_DOUBLE_FP_CONFIG, found->doubles);
}

const char *cn_named_card(void) {
    const char *named = setting("CLNET_TARGET");
    return named && strcmp(named, "cpu") != 0 && strcmp(named, "gpu") != 0 ? named : NULL;
}

static clnet_status find_facts(const clnet_device *device, facts *found) {
    const char *named = cn_named_card();
    if (!named)
        return ask(device, found);
    for (int i = 0; i < CN_COUNT(cards); i++) {
        if (strcmp(named, cards[i].name) == 0) {
            *found = cards[i].facts;
            return CLNET_OK;
        }
    }
    return CN_FAIL(CLNET_ERROR_INPUT,
                   "CLNET_TARGET is \"%s\", but must be \"cpu\" or \"gpu\", or a card to plan for: "
                   "\"h100\" or \"rtx2080\"",
                   named);
}

static clnet_status force_clblast(int64_t *from) {
    const char *named = setting("CLNET_GEMM");
    if (!named)
        return CLNET_OK;
    if (strcmp(named, "own") == 0)
        *from = 0;
    else if (strcmp(named, "clblast") == 0)
        *from = LARGE_PRODUCT;
    else
        return CN_FAIL(CLNET_ERROR_INPUT,
                       "CLNET_GEMM is \"%s\", but must be \"own\" or \"clblast\"", named);
    return CLNET_OK;
}

// A core makes about five vector multiplications in the time that memory takes over an element.
static clnet_status choose_winograd(cn_target *target) {
    const char *named = setting("CLNET_CONV");
    if (!named)
        target->winograd_cost = target->shape == CN_CPU_SHAPE ? 5.0 * target->vector_width : 0;
    else if (strcmp(named, "direct") == 0)
        target->winograd_cost = 0;
    else if (strcmp(named, "winograd") == 0)
        target->winograd_cost = -1;
    else
        return CN_FAIL(CLNET_ERROR_INPUT,
                       "CLNET_CONV is \"%s\", but must be \"direct\" or \"winograd\"", named);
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

clnet_status cn_describe_untuned_target(const clnet_device *device, cn_target *target) {
    const char *named = setting("CLNET_TARGET");
    facts found = {0};
    CN_TRY(find_facts(device, &found));
    bool is_gpu = (found.type & CL_DEVICE_TYPE_GPU) || !(found.type & CL_DEVICE_TYPE_CPU);
    bool gpu_shape = named ? strcmp(named, "cpu") != 0 : is_gpu;
    *target = (cn_target){
        .shape = gpu_shape ? CN_GPU_SHAPE : CN_CPU_SHAPE,
        .compute_units = (int)cn_max(1, cn_min(found.units, 1 << 16)),
        .vector_width = gpu_shape ? 1 : power_of_two_within(found.width > 1 ? found.width : 4, 16),
        // PoCL's compile time grows with the group's size.
        .group_size = gpu_shape ? power_of_two_within(found.group, is_gpu ? 256 : 64) : 1,
        // Plans in the GPU shape keep to a GPU's local memory on every device.
        .local_bytes = cn_min(as_size(found.local), INT64_C(48) * 1024),
        .largest_buffer = as_size(found.largest),
        .memory_bytes = as_size(found.memory),
        .has_doubles = found.doubles != 0,
        .clblast_from = is_gpu ? VERY_LARGE_PRODUCT : 0,
    };
    cn_sharing sharing = CN_SHARES_NOTHING;
    target->can_crew = !gpu_shape && !is_gpu && found.units > 1;
    if (target->can_crew)
        CN_TRY(cn_find_sharing(device, &sharing));
    target->can_listen = sharing == CN_SHARES_DURING_LAUNCHES;
    set_costs(target, is_gpu);
    return choose_winograd(target);
}

clnet_status cn_describe_target(const clnet_device *device, cn_target *target) {
    CN_TRY(cn_describe_untuned_target(device, target));
    const char *tuning = setting("CLNET_TUNING");
    if (tuning && strcmp(tuning, "on") != 0 && strcmp(tuning, "off") != 0)
        return CN_FAIL(CLNET_ERROR_INPUT, "CLNET_TUNING is \"%s\", but must be \"on\" or \"off\"",
                       tuning);
    if (!cn_named_card() && (!tuning || strcmp(tuning, "on") == 0))
        cn_tuning_apply(cn_device_identity(device), target);
    return force_clblast(&target->clblast_from);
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
