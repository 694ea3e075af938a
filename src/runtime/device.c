#include "runtime/device.h"

#include "base/sized.h"
#include "runtime/interrupts.h"
#include "runtime/inventory.h"

#include <clblast_c.h>
#include <pthread.h>
#include <stdlib.h>

struct clnet_device {
    cn_known_device *known;
    const char *reason;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

// One context a device: a GPU in exclusive mode refuses a second, even to the same process.
static clnet_status retain_context(cn_known_device *known) {
    cl_int code = CL_SUCCESS;
    pthread_mutex_lock(&lock);
    if (known->handles == 0) {
        const cl_context_properties properties[] = {CL_CONTEXT_PLATFORM,
                                                    (cl_context_properties)known->platform_id, 0};
        sigset_t mask = cn_hold_interrupts();
        known->context = clCreateContext(properties, 1, &known->id, NULL, NULL, &code);
        cn_restore_interrupts(&mask);
    }
    known->handles += code == CL_SUCCESS;
    pthread_mutex_unlock(&lock);
    return cn_error_at(cn_cl_check(code, "opening the device"), "%s", known->info.name);
}

static void release_context(cn_known_device *known) {
    pthread_mutex_lock(&lock);
    if (--known->handles == 0) {
        if (known->used_clblast)
            (void)CLBlastClearCache();
        (void)clReleaseContext(known->context);
        known->context = NULL;
        known->used_clblast = false;
    }
    pthread_mutex_unlock(&lock);
}

// NULL if neither the caller nor the environment names one.
static const char *name_or_variable(const char *name, const char *variable) {
    const char *chosen = name ? name : getenv(variable);
    return chosen && *chosen ? chosen : NULL;
}

clnet_status clnet_device_create(const char *platform, const char *device, clnet_device **opened) {
    if (!opened)
        return CN_FAIL(CLNET_ERROR_INPUT, "clnet_device_create: opened is NULL");
    *opened = NULL;
    const char *platform_name = name_or_variable(platform, "CLNET_PLATFORM");
    const char *device_name = name_or_variable(device, "CLNET_DEVICE");
    const cn_inventory *inventory = NULL;
    CN_TRY(cn_inventory_get(&inventory));
    clnet_device chosen = {0};
    clnet_status status =
        cn_inventory_choose(inventory, platform_name, device_name, &chosen.known, &chosen.reason);
    if (!device && device_name)
        status = cn_error_at(status, "with CLNET_DEVICE=%s", device_name);
    if (!platform && platform_name)
        status = cn_error_at(status, "with CLNET_PLATFORM=%s", platform_name);
    CN_TRY(status);
    CN_TRY(retain_context(chosen.known));
    *opened = malloc(sizeof chosen);
    if (!*opened) {
        release_context(chosen.known);
        return CN_OUT_OF_MEMORY();
    }
    **opened = chosen;
    return CLNET_OK;
}

void clnet_device_destroy(clnet_device *device) {
    if (device)
        release_context(device->known);
    free(device);
}

clnet_status clnet_device_describe(const clnet_device *device, clnet_device_info *info) {
    if (!device)
        return CN_FAIL(CLNET_ERROR_INPUT, "clnet_device_describe: the device is NULL");
    clnet_device_info full = device->known->info;
    full.reason = device->reason;
    return cn_sized_write(info, &full, sizeof full, "clnet_device_info");
}

cl_device_id cn_device_id(const clnet_device *device) {
    return device->known->id;
}

cl_context cn_device_context(const clnet_device *device) {
    return device->known->context;
}

const char *cn_device_name(const clnet_device *device) {
    return device->known->info.name;
}

const char *cn_device_identity(const clnet_device *device) {
    return device->known->identity;
}

void cn_device_note_clblast_use(clnet_device *device) {
    pthread_mutex_lock(&lock);
    device->known->used_clblast = true;
    pthread_mutex_unlock(&lock);
}
