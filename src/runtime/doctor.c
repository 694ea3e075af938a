// A diagnosis: each device's checks, and the verdict.
#include "runtime/doctor.h"

#include "base/sized.h"
#include "runtime/interrupts.h"
#include "runtime/known_answers.h"
#include "runtime/program_cache.h"
#include "runtime/speed.h"
#include "runtime/target.h"

#include <clnet/team.h>
#include <stdlib.h>
#include <string.h>

struct clnet_diagnosis {
    cn_examination exam;
    clnet_device_health *devices; // as in the inventory
    const char *reason;           // for the choice of devices
    const char *refusal;          // why they could not be opened; else NULL
    const char *verdict;
    bool usable;
};

clnet_status cn_note_problem(cn_examination *exam, const char *kind, const char *fix,
                             const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    char *message = cn_arena_format_list(&exam->arena, format, arguments);
    va_end(arguments);
    if (!message)
        return CLNET_ERROR_MEMORY;
    for (size_t end = strlen(message); end > 0 && message[end - 1] == '\n'; end--)
        message[end - 1] = '\0'; // as after a compiler's log
    return CN_PUSH(&exam->arena, exam->problems,
                   (clnet_problem){sizeof(clnet_problem), kind, message, fix});
}

// Marks the devices that a run would open.
static clnet_status choose(clnet_diagnosis *diagnosis, const char *platform, const char *device) {
    cn_examination *exam = &diagnosis->exam;
    clnet_device *opened = NULL;
    clnet_status status = clnet_device_create(platform, device, &opened);
    if (status == CLNET_ERROR_DEVICE) {
        exam->lacks_device = true;
        diagnosis->refusal = cn_arena_string(&exam->arena, clnet_last_error());
        return diagnosis->refusal ? CLNET_OK : CLNET_ERROR_MEMORY;
    }
    for (int member = 0; status == CLNET_OK && member < clnet_device_member_count(opened);
         member++) {
        clnet_device_info info = {.size = sizeof info};
        status = clnet_device_describe_member(opened, member, &info);
        for (int i = 0; i < exam->inventory->devices.count; i++) {
            clnet_device_health *health = &diagnosis->devices[i];
            health->chosen |= health->platform == info.platform && health->index == info.index;
        }
        diagnosis->reason = info.reason;
    }
    clnet_device_destroy(opened);
    return status;
}

// NVIDIA's driver says CL_INVALID_DEVICE of a card that another process holds.
static bool is_busy(const cn_known_device *known) {
    const cl_context_properties properties[] = {CL_CONTEXT_PLATFORM,
                                                (cl_context_properties)known->platform_id, 0};
    cl_int code = CL_SUCCESS;
    cl_context context = clCreateContext(properties, 1, &known->id, NULL, NULL, &code);
    if (code == CL_SUCCESS)
        (void)clReleaseContext(context);
    return code == CL_INVALID_DEVICE || code == CL_DEVICE_NOT_AVAILABLE;
}

static clnet_status test_device(cn_examination *exam, clnet_device *device, const char *place,
                                clnet_device_health *health) {
    cn_target target; // as every run asks for, which also finds a variable that is misspelt
    CN_TRY(cn_describe_target(device, &target));
    cn_phrase wrong;
    CN_TRY(cn_check_answers(device, &wrong));
    if (*wrong.text)
        return cn_note_problem(exam, "wrong_results", "update its driver, or name another device",
                               "%s gives wrong results in %s", place, wrong.text);
    health->usable = true;
    return cn_measure_speed(device, health);
}

static clnet_status examine_device(clnet_diagnosis *diagnosis, const cn_known_device *known,
                                   clnet_device_health *health) {
    cn_examination *exam = &diagnosis->exam;
    cn_phrase place = cn_phrase_of("device %d of platform %d", health->index, health->platform);
    clnet_device *device = NULL;
    clnet_status status = clnet_device_create(cn_phrase_of("%d", health->platform).text,
                                              cn_phrase_of("%d", health->index).text, &device);
    if (status == CLNET_ERROR_DEVICE) {
        // If the choice failed in the same words, its device is there, though it will not open.
        if (diagnosis->refusal && strstr(diagnosis->refusal, clnet_last_error()))
            exam->lacks_device = false;
        if (is_busy(known))
            return cn_note_problem(exam, "busy_device",
                                   "wait for that process, which nvidia-smi shows, or name another "
                                   "device; as root, nvidia-smi -c DEFAULT lets them share",
                                   "%s will not open: another process holds it in exclusive mode",
                                   place.text);
    }
    if (status == CLNET_OK)
        status = test_device(exam, device, place.text, health);
    clnet_device_destroy(device);
    if (status != CLNET_ERROR_DEVICE)
        return status;
    return cn_note_problem(exam, "device_failure",
                           "update its driver, or name another device; if it is out of memory, "
                           "wait for its other users",
                           "%s failed: %s", place.text, clnet_last_error());
}

// What leaves a device working, but slowly.
static clnet_status examine_settings(clnet_diagnosis *diagnosis) {
    cn_examination *exam = &diagnosis->exam;
    clnet_status cache = cn_cache_check();
    if (cache == CLNET_ERROR_MEMORY)
        return cache;
    if (cache != CLNET_OK)
        CN_TRY(cn_note_problem(exam, "unwritable_cache", "set CLNET_CACHE_DIR to a writable folder",
                               "the program cache cannot be written (%s), so every run compiles "
                               "again",
                               clnet_last_error()));
    const char *shape = getenv("CLNET_TARGET");
    for (int i = 0; shape && *shape && i < exam->inventory->devices.count; i++) {
        clnet_device_type type = exam->inventory->devices.items[i].info.type;
        const char *own = clnet_device_type_name(type);
        if (diagnosis->devices[i].chosen && type != CLNET_DEVICE_OTHER && strcmp(shape, own) != 0)
            return cn_note_problem(
                exam, "forced_shape", "unset it",
                "CLNET_TARGET=%s forces kernels that were not made for this %s, and may be slow",
                shape, own);
    }
    return CLNET_OK;
}

// The first sentence of a refusal. The problems and devices that follow say the rest better.
static int sentence_length(const char *refusal) {
    size_t length = strcspn(refusal, ";\n");
    const char *stop = strstr(refusal, ". ");
    return (int)(stop && (size_t)(stop - refusal) < length ? (size_t)(stop - refusal) : length);
}

static const char *verdict_of(clnet_diagnosis *diagnosis) {
    cn_examination *exam = &diagnosis->exam;
    cn_arena *arena = &exam->arena;
    if (diagnosis->refusal)
        return cn_arena_format(arena, "Not usable: %.*s.", sentence_length(diagnosis->refusal),
                               diagnosis->refusal);
    cn_phrase used = {""};
    int chosen = 0;
    for (int i = 0; i < exam->inventory->devices.count; i++) {
        const char *name = exam->inventory->devices.items[i].info.name;
        if (!diagnosis->devices[i].chosen)
            continue;
        if (!diagnosis->devices[i].usable)
            return cn_arena_format(arena, "Not usable: %s fails its checks.", name);
        used = ++chosen == 1 ? cn_phrase_of("%s", name) : cn_phrase_of("%d devices", chosen);
    }
    diagnosis->usable = true;
    int problems = exam->problems.count;
    cn_phrase state = problems == 0 ? cn_phrase_of("Ready")
                                    : cn_phrase_of("Usable, with %d problem%s", problems,
                                                   problems == 1 ? "" : "s");
    return cn_arena_format(arena, "%s: runs use %s (%s).", state.text, used.text,
                           diagnosis->reason);
}

static clnet_status examine(clnet_diagnosis *diagnosis, const char *platform, const char *device) {
    cn_examination *exam = &diagnosis->exam;
    CN_TRY(cn_inventory_get(&exam->inventory));
    const cn_known_device *known = exam->inventory->devices.items;
    const int count = exam->inventory->devices.count;
    diagnosis->devices = CN_NEW(&exam->arena, clnet_device_health, count);
    if (!diagnosis->devices)
        return CLNET_ERROR_MEMORY;
    for (int i = 0; i < count; i++)
        diagnosis->devices[i] = (clnet_device_health){.size = sizeof(clnet_device_health),
                                                      .platform = known[i].info.platform,
                                                      .index = known[i].info.index};
    CN_TRY(choose(diagnosis, platform, device));
    for (int i = 0; i < count; i++)
        CN_TRY(examine_device(diagnosis, &known[i], &diagnosis->devices[i]));
    const int of_devices = exam->problems.count;
    CN_TRY(cn_examine_drivers(exam));
    CN_TRY(cn_examine_machine(exam));
    if (exam->lacks_device && exam->problems.count == of_devices)
        CN_TRY(
            cn_note_problem(exam, "missing_device",
                            "name one that is listed here, or install that device's OpenCL driver",
                            "no driver in %s has such a device", exam->registry));
    CN_TRY(examine_settings(diagnosis));
    diagnosis->verdict = verdict_of(diagnosis);
    return diagnosis->verdict ? CLNET_OK : CLNET_ERROR_MEMORY;
}

clnet_status clnet_diagnosis_create(const char *platform, const char *device,
                                    clnet_diagnosis **diagnosis) {
    if (!diagnosis)
        return CN_FAIL(CLNET_ERROR_INPUT, "clnet_diagnosis_create: `diagnosis` is NULL");
    *diagnosis = NULL;
    clnet_diagnosis *made = calloc(1, sizeof *made);
    if (!made)
        return CN_OUT_OF_MEMORY();
    made->exam = (cn_examination){.root = "", .nvidia_library = CN_NVIDIA_LIBRARY};
    sigset_t mask = cn_hold_interrupts();
    clnet_status status = examine(made, platform, device);
    cn_restore_interrupts(&mask);
    if (status == CLNET_OK)
        *diagnosis = made;
    else
        clnet_diagnosis_destroy(made);
    return status;
}

void clnet_diagnosis_destroy(clnet_diagnosis *diagnosis) {
    if (diagnosis)
        cn_arena_free(&diagnosis->exam.arena);
    free(diagnosis);
}

clnet_status clnet_diagnosis_describe(const clnet_diagnosis *diagnosis,
                                      clnet_diagnosis_info *info) {
    if (!diagnosis)
        return CN_FAIL(CLNET_ERROR_INPUT, "the diagnosis is NULL");
    const clnet_diagnosis_info full = {sizeof full, diagnosis->usable, diagnosis->verdict,
                                       diagnosis->exam.problems.count,
                                       diagnosis->exam.inventory->devices.count};
    return cn_sized_write(info, &full, sizeof full, "clnet_diagnosis_info");
}

clnet_status clnet_diagnosis_describe_problem(const clnet_diagnosis *diagnosis, int index,
                                              clnet_problem *problem) {
    if (!diagnosis || index < 0 || index >= diagnosis->exam.problems.count)
        return CN_FAIL(CLNET_ERROR_INPUT, "the diagnosis has no problem %d", index);
    return cn_sized_write(problem, &diagnosis->exam.problems.items[index], sizeof *problem,
                          "clnet_problem");
}

clnet_status clnet_diagnosis_describe_device(const clnet_diagnosis *diagnosis, int index,
                                             clnet_device_health *health) {
    if (!diagnosis || index < 0 || index >= diagnosis->exam.inventory->devices.count)
        return CN_FAIL(CLNET_ERROR_INPUT, "the diagnosis has no device %d", index);
    return cn_sized_write(health, &diagnosis->devices[index], sizeof *health,
                          "clnet_device_health");
}
