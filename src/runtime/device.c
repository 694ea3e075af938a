#include "runtime/device.h"

#include "base/sized.h"
#include "runtime/interrupts.h"
#include "runtime/inventory.h"
#include "runtime/recent_programs.h"

#include <clblast_c.h>
#include <pthread.h>
#include <stdlib.h>

struct clnet_device {
    cn_known_device *known;
    const char *reason;
    // A team holds no context itself, and has its first member's `known`.
    clnet_device **members;
    int member_count;
    cn_ranks *ranks;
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
        cn_recent_programs_release(known->context);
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

static clnet_status choose(const char *platform, const char *device, cn_arena *arena,
                           cn_choice *choice) {
    const char *platform_name = name_or_variable(platform, "CLNET_PLATFORM");
    const char *device_name = name_or_variable(device, "CLNET_DEVICE");
    const cn_inventory *inventory = NULL;
    CN_TRY(cn_inventory_get(&inventory));
    clnet_status status =
        cn_inventory_choose_team(inventory, platform_name, device_name, arena, choice);
    if (!device && device_name)
        status = cn_error_at(status, "with CLNET_DEVICE=%s", device_name);
    if (!platform && platform_name)
        status = cn_error_at(status, "with CLNET_PLATFORM=%s", platform_name);
    return status;
}

// Every device is opened here, alone or for a team. After a failure, `*opened` may need destroying.
static clnet_status open_one(cn_known_device *known, const char *reason, clnet_device **opened) {
    CN_TRY(retain_context(known));
    *opened = malloc(sizeof **opened);
    if (!*opened) {
        release_context(known);
        return CN_OUT_OF_MEMORY();
    }
    **opened = (clnet_device){.known = known, .reason = reason};
    return CLNET_OK;
}

static clnet_status open_team(const cn_choice *choice, const cn_ranks *ranks,
                              clnet_device **opened) {
    clnet_device *team = calloc(1, sizeof *team);
    clnet_device **members = calloc((size_t)choice->devices.count, sizeof(clnet_device *));
    cn_ranks *own_ranks = ranks ? malloc(sizeof *ranks) : NULL;
    if (!team || !members || (ranks && !own_ranks)) {
        free(team);
        free(members);
        free(own_ranks);
        return CN_OUT_OF_MEMORY();
    }
    if (ranks)
        *own_ranks = *ranks;
    *team = (clnet_device){choice->devices.items[0], choice->reason, members, choice->devices.count,
                           own_ranks};
    *opened = team;
    for (int i = 0; i < team->member_count; i++)
        CN_TRY(open_one(choice->devices.items[i], choice->reason, &members[i]));
    return CLNET_OK;
}

// `ranks` is NULL for one process.
static clnet_status create(const char *platform, const char *device, cn_ranks *ranks,
                           clnet_device **opened) {
    cn_arena arena = {0};
    cn_choice choice = {.machine_rank = ranks ? ranks->collective.machine_rank : 0,
                        .machine_ranks = ranks ? ranks->collective.machine_ranks : 1};
    clnet_status status = choose(platform, device, &arena, &choice);
    if (status == CLNET_OK)
        status = ranks || choice.devices.count > 1
                     ? open_team(&choice, ranks, opened)
                     : open_one(choice.devices.items[0], choice.reason, opened);
    cn_arena_free(&arena);
    if (ranks)
        status = cn_ranks_finish(ranks, status);
    if (status != CLNET_OK) {
        clnet_device_destroy(*opened);
        *opened = NULL;
    }
    return status;
}

clnet_status clnet_device_create(const char *platform, const char *device, clnet_device **opened) {
    if (!opened)
        return CN_FAIL(CLNET_ERROR_INPUT, "clnet_device_create: opened is NULL");
    *opened = NULL;
    return create(platform, device, NULL, opened);
}

clnet_status clnet_device_create_for_rank(const char *platform, const char *device,
                                          const clnet_collective *collective,
                                          clnet_device **opened) {
    if (!opened)
        return CN_FAIL(CLNET_ERROR_INPUT, "clnet_device_create_for_rank: opened is NULL");
    *opened = NULL;
    cn_ranks ranks;
    CN_TRY(cn_ranks_init(&ranks, collective));
    return create(platform, device, ranks.collective.ranks > 1 ? &ranks : NULL, opened);
}

void clnet_device_destroy(clnet_device *device) {
    if (!device)
        return;
    if (!device->members)
        release_context(device->known);
    for (int i = 0; device->members && i < device->member_count; i++)
        clnet_device_destroy(device->members[i]);
    free(device->members);
    free(device->ranks);
    free(device);
}

int clnet_device_member_count(const clnet_device *device) {
    if (!device)
        return 0;
    return device->members ? device->member_count : 1;
}

clnet_status clnet_device_describe(const clnet_device *device, clnet_device_info *info) {
    if (!device)
        return CN_FAIL(CLNET_ERROR_INPUT, "clnet_device_describe: the device is NULL");
    clnet_device_info full = device->known->info;
    full.reason = device->reason;
    return cn_sized_write(info, &full, sizeof full, "clnet_device_info");
}

clnet_status clnet_device_describe_member(const clnet_device *device, int index,
                                          clnet_device_info *info) {
    if (index < 0 || index >= clnet_device_member_count(device))
        return CN_FAIL(CLNET_ERROR_INPUT, "clnet_device_describe_member: no device %d among %d",
                       index, clnet_device_member_count(device));
    return clnet_device_describe(device->members ? device->members[index] : device, info);
}

clnet_device *cn_device_member(clnet_device *device, int index) {
    return device->members ? device->members[index] : device;
}

cn_ranks *cn_device_ranks(const clnet_device *device) {
    return device->ranks;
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
