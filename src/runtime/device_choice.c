// Choosing a device from what the user named. It makes no OpenCL call.
#include "base/numbers.h"
#include "base/text.h"
#include "runtime/inventory.h"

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

static bool names_several(const char *device) {
    return is_word(device, "all") ||
           (strchr(device, ',') && !device[strspn(device, "0123456789, ")]);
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
    if (inventory->devices.count == 0)
        cn_text_add(&text, "; install the OpenCL driver of your GPU, or PoCL for the CPU "
                           "(pocl-opencl-icd on Debian)");
    if (inventory->platforms.count > 0)
        cn_text_add(&text, ". These exist:");
    list_devices(inventory, &text);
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

clnet_status cn_inventory_choose(const cn_inventory *inventory, const char *platform,
                                 const char *device, cn_known_device **chosen,
                                 const char **reason) {
    if (is_negative(platform) || is_negative(device))
        return CN_FAIL(CLNET_ERROR_INPUT, "the index of a platform or device starts from 0, not %s",
                       is_negative(platform) ? platform : device);
    if (device && names_several(device))
        return CN_FAIL(CLNET_ERROR_INPUT,
                       "device \"%s\": this version runs on one device at a time; name one",
                       device);
    cn_known_device *best = NULL;
    CN_EACH (known, inventory->devices)
        if (platform_matches(inventory, known->info.platform, platform) &&
            device_matches(&known->info, device) &&
            (!best || preference(known->info.type) > preference(best->info.type)))
            best = known;
    if (!best)
        return missing(inventory, platform, device);
    *chosen = best;
    *reason = reason_for(best->info.type, platform, device);
    return CLNET_OK;
}
