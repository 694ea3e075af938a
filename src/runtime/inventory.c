// Asking the drivers what exists.
#include "runtime/inventory.h"

#include "base/sized.h"
#include "base/warning.h"
#include "runtime/interrupts.h"
#include "runtime/pocl_cache.h"

#include <CL/cl_ext.h>
#include <pthread.h>
#include <string.h>

// Some drivers crash when two threads start them at once.
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static cn_arena arena;
static cn_inventory known;
static bool is_known;

// A device's text, or with no device the platform's, less the spaces that drivers pad it with.
static clnet_status query_text(cl_platform_id platform, cl_device_id device, cl_uint what,
                               const char **result) {
    size_t bytes = 0;
    CN_TRY(cn_cl_check(device ? clGetDeviceInfo(device, what, 0, NULL, &bytes)
                              : clGetPlatformInfo(platform, what, 0, NULL, &bytes),
                       "asking for a name"));
    char *text = CN_NEW(&arena, char, bytes + 1);
    if (!text)
        return CLNET_ERROR_MEMORY;
    CN_TRY(cn_cl_check(device ? clGetDeviceInfo(device, what, bytes, text, NULL)
                              : clGetPlatformInfo(platform, what, bytes, text, NULL),
                       "asking for a name"));
    for (size_t end = strlen(text); end > 0 && text[end - 1] == ' '; end--)
        text[end - 1] = '\0';
    *result = text + strspn(text, " ");
    return CLNET_OK;
}

static clnet_status query_numbers(cl_device_id id, clnet_device_info *info) {
    cl_device_type type = 0;
    cl_uint units = 0;
    cl_ulong memory = 0;
    const char *doing = "asking about a device";
    CN_TRY(cn_cl_check(clGetDeviceInfo(id, CL_DEVICE_TYPE, sizeof type, &type, NULL), doing));
    CN_TRY(cn_cl_check(clGetDeviceInfo(id, CL_DEVICE_MAX_COMPUTE_UNITS, sizeof units, &units, NULL),
                       doing));
    CN_TRY(cn_cl_check(clGetDeviceInfo(id, CL_DEVICE_GLOBAL_MEM_SIZE, sizeof memory, &memory, NULL),
                       doing));
    // A simulator such as Oclgrind claims every type at once, and is none of them.
    type &= CL_DEVICE_TYPE_CPU | CL_DEVICE_TYPE_GPU;
    if (type == CL_DEVICE_TYPE_CPU)
        info->type = CLNET_DEVICE_CPU;
    if (type == CL_DEVICE_TYPE_GPU)
        info->type = CLNET_DEVICE_GPU;
    info->compute_units = (int)units;
    info->memory_bytes = (int64_t)memory;
    return CLNET_OK;
}

static clnet_status add_device(cl_platform_id platform_id, clnet_platform_info *platform,
                               cl_device_id id) {
    cn_known_device device = {.id = id, .platform_id = platform_id};
    clnet_device_info *info = &device.info;
    *info = (clnet_device_info){.size = sizeof *info,
                                .platform = known.platforms.count,
                                .index = platform->device_count,
                                .platform_name = platform->name,
                                .reason = ""};
    const char *version = NULL;
    CN_TRY(query_text(NULL, id, CL_DEVICE_NAME, &info->name));
    CN_TRY(query_text(NULL, id, CL_DRIVER_VERSION, &info->driver_version));
    CN_TRY(query_text(NULL, id, CL_DEVICE_VERSION, &version));
    CN_TRY(query_numbers(id, info));
    device.identity = cn_arena_format(&arena, "%s\n%s\n%s\n%s\n%s", platform->name,
                                      platform->version, info->name, version, info->driver_version);
    if (!device.identity)
        return CLNET_ERROR_MEMORY;
    CN_TRY(CN_PUSH(&arena, known.devices, device));
    platform->device_count++;
    return CLNET_OK;
}

static clnet_status query_platform(cl_platform_id id, clnet_platform_info *platform) {
    CN_TRY(query_text(id, NULL, CL_PLATFORM_NAME, &platform->name));
    CN_TRY(query_text(id, NULL, CL_PLATFORM_VERSION, &platform->version));
    cl_uint count = 0;
    cl_int code = clGetDeviceIDs(id, CL_DEVICE_TYPE_ALL, 0, NULL, &count);
    if (code == CL_DEVICE_NOT_FOUND || (code == CL_SUCCESS && count == 0))
        return CLNET_OK;
    CN_TRY(cn_cl_check(code, "counting devices"));
    cl_device_id *ids = CN_NEW(&arena, cl_device_id, count);
    if (!ids)
        return CLNET_ERROR_MEMORY;
    CN_TRY(
        cn_cl_check(clGetDeviceIDs(id, CL_DEVICE_TYPE_ALL, count, ids, NULL), "listing devices"));
    for (cl_uint i = 0; i < count; i++)
        CN_TRY(add_device(id, platform, ids[i]));
    return CLNET_OK;
}

// A driver that fails keeps its index, and must not hide the others.
static clnet_status add_platform(cl_platform_id id) {
    clnet_platform_info platform = {
        .size = sizeof platform, .name = "(unknown)", .version = "", .problem = ""};
    clnet_status status = query_platform(id, &platform);
    if (status == CLNET_ERROR_MEMORY)
        return status;
    if (status != CLNET_OK) {
        platform.problem = cn_arena_string(&arena, clnet_last_error());
        cn_warn("devices of platform %d may be missing: %s", known.platforms.count,
                clnet_last_error());
    }
    if (known.pocl_trouble && strcmp(platform.name, CN_POCL_PLATFORM_NAME) == 0) {
        if (platform.device_count > 0)
            cn_warn("%s; " CN_POCL_CACHE_FIX, known.pocl_trouble);
        else
            platform.problem =
                cn_arena_format(&arena, "%s; " CN_POCL_CACHE_FIX, known.pocl_trouble);
    }
    return platform.problem ? CN_PUSH(&arena, known.platforms, platform) : CLNET_ERROR_MEMORY;
}

static clnet_status discover(void) {
    CN_TRY(cn_pocl_cache_prepare(&arena, &known.pocl_trouble));
    cl_uint count = 0;
    cl_int code = clGetPlatformIDs(0, NULL, &count);
    if (code == CL_PLATFORM_NOT_FOUND_KHR || (code == CL_SUCCESS && count == 0))
        return CLNET_OK;
    CN_TRY(cn_cl_check(code, "counting platforms"));
    cl_platform_id *ids = CN_NEW(&arena, cl_platform_id, count);
    if (!ids)
        return CLNET_ERROR_MEMORY;
    CN_TRY(cn_cl_check(clGetPlatformIDs(count, ids, NULL), "listing platforms"));
    for (cl_uint i = 0; i < count; i++)
        CN_TRY(add_platform(ids[i]));
    return CLNET_OK;
}

clnet_status cn_inventory_get(const cn_inventory **inventory) {
    pthread_mutex_lock(&lock);
    sigset_t mask = cn_hold_interrupts();
    clnet_status status = is_known ? CLNET_OK : discover();
    cn_restore_interrupts(&mask);
    is_known = status == CLNET_OK;
    if (!is_known) {
        known = (cn_inventory){0};
        cn_arena_free(&arena);
    }
    pthread_mutex_unlock(&lock);
    *inventory = &known;
    return status;
}

clnet_status clnet_platform_count(int *count) {
    if (!count)
        return CN_FAIL(CLNET_ERROR_INPUT, "clnet_platform_count: count is NULL");
    const cn_inventory *inventory = NULL;
    CN_TRY(cn_inventory_get(&inventory));
    *count = inventory->platforms.count;
    return CLNET_OK;
}

clnet_status clnet_platform_describe(int platform, clnet_platform_info *info) {
    const cn_inventory *inventory = NULL;
    CN_TRY(cn_inventory_get(&inventory));
    if (platform < 0 || platform >= inventory->platforms.count)
        return CN_FAIL(CLNET_ERROR_DEVICE, "there is no platform %d; there are %d", platform,
                       inventory->platforms.count);
    return cn_sized_write(info, &inventory->platforms.items[platform], sizeof *info,
                          "clnet_platform_info");
}

clnet_status clnet_platform_describe_device(int platform, int index, clnet_device_info *info) {
    const cn_inventory *inventory = NULL;
    CN_TRY(cn_inventory_get(&inventory));
    CN_EACH (device, inventory->devices)
        if (device->info.platform == platform && device->info.index == index)
            return cn_sized_write(info, &device->info, sizeof *info, "clnet_device_info");
    return CN_FAIL(CLNET_ERROR_DEVICE, "there is no device %d on platform %d", index, platform);
}

const char *clnet_device_type_name(clnet_device_type type) {
    switch (type) {
    case CLNET_DEVICE_CPU: return "cpu";
    case CLNET_DEVICE_GPU: return "gpu";
    default: return "other";
    }
}
