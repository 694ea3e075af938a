// Choosing devices from what the user named. It makes no OpenCL call.
#include "base/numbers.h"
#include "base/text.h"
#include "runtime/inventory.h"

#include <stdlib.h>
#include <string.h>

static const char digits[] = "0123456789";

// Not tolower, which follows the locale.
static int lower(char letter) {
    return letter >= 'A' && letter <= 'Z' ? letter - 'A' + 'a' : letter;
}

static bool starts_with(const char *text, const char *start) {
    for (; *start; text++, start++)
        if (lower(*text) != lower(*start))
            return false;
    return true;
}

static bool is_word(const char *text, const char *word) {
    return strlen(text) == strlen(word) && starts_with(text, word);
}

static bool contains(const char *text, const char *part) {
    for (; *text; text++)
        if (starts_with(text, part))
            return true;
    return false;
}

// The index that the text spells, or -1. A number is never part of a name, or "1" would find H100.
static int64_t index_in(const char *text) {
    if (text[strspn(text, digits)])
        return -1;
    int64_t index = 0;
    for (; *text; text++)
        index = cn_size_sum(cn_size_product(index, 10), *text - '0');
    return index;
}

static bool is_negative(const char *text) {
    return text && text[0] == '-' && text[1] && index_in(text + 1) >= 0;
}

// A device's name may have commas too.
static bool is_list(const char *device) {
    return device && strchr(device, ',') && !device[strspn(device, "0123456789,- ")];
}

static bool platform_matches(const cn_inventory *inventory, int index, const char *wanted) {
    if (!wanted)
        return true;
    if (index_in(wanted) >= 0)
        return index_in(wanted) == index;
    // The version holds the names that people know, such as PoCL.
    const clnet_platform_info *platform = &inventory->platforms.items[index];
    return contains(platform->name, wanted) ||
           (strspn(wanted, digits) == 0 && contains(platform->version, wanted));
}

static bool device_matches(const clnet_device_info *device, const char *wanted) {
    if (!wanted)
        return true;
    if (index_in(wanted) >= 0)
        return index_in(wanted) == device->index;
    if (is_word(wanted, "gpu") || is_word(wanted, "cpu"))
        return is_word(wanted, clnet_device_type_name(device->type));
    return contains(device->name, wanted);
}

static void list_devices(const cn_inventory *inventory, cn_text *text) {
    for (int p = 0; p < inventory->platforms.count; p++) {
        const clnet_platform_info *platform = &inventory->platforms.items[p];
        cn_text_add(text, "\n  platform %d: %s%s", p, platform->name,
                    platform->device_count ? "" : " (no devices)");
        if (*platform->problem)
            cn_text_add(text, "\n    %s", platform->problem);
        CN_EACH (device, inventory->devices)
            if (device->info.platform == p)
                cn_text_add(text, "\n    device %d: %s (%s)", device->info.index, device->info.name,
                            clnet_device_type_name(device->info.type));
    }
}

static clnet_status missing(const cn_inventory *inventory, const char *platform,
                            const char *device) {
    bool has_platform = !platform;
    for (int p = 0; p < inventory->platforms.count; p++)
        has_platform = has_platform || platform_matches(inventory, p, platform);
    cn_text text = {0};
    if (!has_platform)
        cn_text_add(&text, "there is no platform \"%s\"", platform);
    else if (device)
        cn_text_add(&text, "there is no device \"%s\"", device);
    else
        cn_text_add(&text, "there is no OpenCL device");
    if (has_platform && platform)
        cn_text_add(&text, " on platform \"%s\"", platform);
    if (has_platform && device && strchr(device, ','))
        cn_text_add(&text, "; a list takes the indices of one platform's devices, as in 0,1");
    if (inventory->devices.count == 0)
        cn_text_add(&text, "; install the OpenCL driver of your GPU, or PoCL for the CPU "
                           "(pocl-opencl-icd on Debian)");
    if (inventory->platforms.count > 0)
        cn_text_add(&text, ". These exist:");
    list_devices(inventory, &text);
    cn_text_add(&text, "\nclnet-run doctor says why a device is missing, and what to do.");
    char *message = NULL;
    CN_TRY(cn_text_finish(&text, &message));
    cn_error_set("%s", message);
    clnet_text_destroy(message);
    return CLNET_ERROR_DEVICE;
}

static const char *reason_for(clnet_device_type type, const char *platform, const char *device) {
    if (device)
        return "it was named";
    switch (type) {
    case CLNET_DEVICE_GPU:
        return platform ? "the first GPU of the named platform" : "the first GPU";
    case CLNET_DEVICE_CPU:
        return platform ? "the first CPU, as the named platform has no GPU"
                        : "the first CPU, as no GPU was found";
    default: return "the first device, as no GPU or CPU was found";
    }
}

static int preference(clnet_device_type type) {
    return type == CLNET_DEVICE_GPU ? 2 : type == CLNET_DEVICE_CPU;
}

// The first of the best type among those that match, or NULL.
static cn_known_device *best_match(const cn_inventory *inventory, const char *platform,
                                   const char *device) {
    cn_known_device *best = NULL;
    CN_EACH (known, inventory->devices)
        if (platform_matches(inventory, known->info.platform, platform) &&
            device_matches(&known->info, device) &&
            (!best || preference(known->info.type) > preference(best->info.type)))
            best = known;
    return best;
}

// Two platforms often show the same hardware, and a CPU beside GPUs would hold them up. So the best
// match is joined only by those of its own platform and type.
static clnet_status find_peers(const cn_inventory *inventory, const char *platform,
                               const char *device, cn_arena *arena, cn_choice *choice) {
    const cn_known_device *best = best_match(inventory, platform, device);
    if (!best)
        return missing(inventory, platform, device);
    CN_EACH (known, inventory->devices)
        if (known->info.platform == best->info.platform && known->info.type == best->info.type &&
            device_matches(&known->info, device))
            CN_TRY(CN_PUSH(arena, choice->devices, known));
    choice->reason = reason_for(best->info.type, platform, device);
    return CLNET_OK;
}

static clnet_status read_list(const char *list, cn_arena *arena, cn_ints *indices) {
    const char *next = list;
    do {
        const char *item = next + strspn(next, " ");
        next = item + strspn(item, digits);
        bool is_empty = next == item;
        next += strspn(next, " ");
        if (is_empty || (*next && *next != ','))
            return CN_FAIL(CLNET_ERROR_INPUT,
                           "devices \"%s\": item %d is not an index; write a list as 0,1", list,
                           indices->count + 1);
        int index = (int)cn_min(strtoll(item, NULL, 10), INT32_MAX);
        CN_EACH (earlier, *indices)
            if (*earlier == index && index < INT32_MAX)
                return CN_FAIL(CLNET_ERROR_INPUT, "devices \"%s\": %d is named twice", list, index);
        CN_TRY(CN_PUSH(arena, *indices, index));
    } while (*next++);
    return CLNET_OK;
}

static cn_known_device *device_at(const cn_inventory *inventory, int platform, int index) {
    CN_EACH (known, inventory->devices)
        if (known->info.platform == platform && known->info.index == index)
            return known;
    return NULL;
}

// The least preference among a platform's listed devices, or -1 if it lacks one.
static int list_preference(const cn_inventory *inventory, int platform, const cn_ints *indices) {
    int64_t least = preference(CLNET_DEVICE_GPU);
    CN_EACH (index, *indices) {
        const cn_known_device *known = device_at(inventory, platform, *index);
        least = cn_min(least, known ? preference(known->info.type) : -1);
    }
    return (int)least;
}

static clnet_status find_listed(const cn_inventory *inventory, const char *platform,
                                const char *list, cn_arena *arena, cn_choice *choice) {
    cn_ints indices = {0};
    CN_TRY(read_list(list, arena, &indices));
    int best = -1;
    int best_preference = -1;
    for (int p = 0; p < inventory->platforms.count; p++) {
        int own = list_preference(inventory, p, &indices);
        if (own > best_preference && platform_matches(inventory, p, platform)) {
            best = p;
            best_preference = own;
        }
    }
    if (best < 0)
        return missing(inventory, platform, list);
    CN_EACH (index, indices)
        CN_TRY(CN_PUSH(arena, choice->devices, device_at(inventory, best, *index)));
    choice->reason = "it was named";
    return CLNET_OK;
}

// Keeps this rank's part of the devices, as cards are dealt: one, or with `several` its full hand.
static void deal(cn_choice *choice, bool several) {
    int count = choice->devices.count;
    int kept = 0;
    for (int i = choice->machine_rank % count; i < count && (several || kept == 0);
         i += choice->machine_ranks)
        choice->devices.items[kept++] = choice->devices.items[i];
    choice->devices.count = kept;
    if (count > 1 && choice->machine_ranks > 1)
        choice->reason = "the ranks on this machine dealt out its devices";
}

clnet_status cn_inventory_choose_team(const cn_inventory *inventory, const char *platform,
                                      const char *device, cn_arena *arena, cn_choice *choice) {
    if (is_negative(platform) || is_negative(device))
        return CN_FAIL(CLNET_ERROR_INPUT, "the index of a platform or device starts from 0, not %s",
                       is_negative(platform) ? platform : device);
    bool all = device && is_word(device, "all");
    CN_TRY(is_list(device) ? find_listed(inventory, platform, device, arena, choice)
                           : find_peers(inventory, platform, all ? NULL : device, arena, choice));
    if (choice->devices.count == 0)
        return CN_FAIL(CLNET_ERROR_INTERNAL, "no device was chosen");
    if (all)
        choice->reason = "all of the best type on one platform";
    deal(choice, all || is_list(device));
    return CLNET_OK;
}
