// Why a card or a driver that is present gives no device. What keeps no device from the user is not
// told: Mesa's empty platforms, the cards of other jobs, a CUDA toolkit with no card.
#include "runtime/doctor.h"

#include "io/file.h"
#include "runtime/pocl_cache.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define PASS_CARDS "start a container with --gpus all (Docker) or --nv (Apptainer)"

typedef struct {
    int cards;               // on the bus
    int devices;             // that OpenCL lists
    bool has_module;         // the kernel's driver
    bool has_device_file;    // /dev/nvidiactl
    bool has_library;        // that loads, whether registered or not
    const cn_driver *driver; // NULL unless registered
} nvidia_signs;

static bool is_nvidia_platform(const char *name) {
    return strstr(name, "NVIDIA");
}

static clnet_status find_under_root(cn_examination *exam, const char *folder, const char *pattern,
                                    cn_names *paths) {
    const char *path = cn_arena_format(&exam->arena, "%s%s", exam->root, folder);
    return path ? cn_find_paths(exam, path, pattern, paths) : CLNET_ERROR_MEMORY;
}

static bool first_line_starts(const char *folder, const char *file, const char *start) {
    char line[16];
    return cn_read_line(cn_phrase_of("%s/%s", folder, file).text, line, sizeof line) &&
           strncmp(line, start, strlen(start)) == 0;
}

static clnet_status find_signs(cn_examination *exam, nvidia_signs *signs) {
    cn_names slots = {0};
    cn_names modules = {0};
    cn_names controls = {0};
    CN_TRY(find_under_root(exam, "/sys/bus/pci/devices", "*:*", &slots));
    CN_TRY(find_under_root(exam, "/proc/driver/nvidia", "version", &modules));
    CN_TRY(find_under_root(exam, "/dev", "nvidiactl", &controls));
    // Class 3 is that of display controllers, which leaves out a card's sound and NVIDIA's bridges.
    CN_EACH (slot, slots)
        signs->cards += first_line_starts(*slot, "vendor", "0x10de") &&
                        first_line_starts(*slot, "class", "0x03");
    signs->has_device_file = controls.count > 0;
    signs->has_module = modules.count > 0 || signs->has_device_file;
    CN_EACH (device, exam->inventory->devices)
        signs->devices += is_nvidia_platform(device->info.platform_name);
    CN_EACH (driver, exam->drivers)
        if (strstr(driver->library, "nvidia-opencl") && !(signs->driver && signs->driver->loads))
            signs->driver = driver;
    signs->has_library = signs->driver
                             ? signs->driver->loads
                             : dlopen(exam->nvidia_library, RTLD_LAZY | RTLD_LOCAL) != NULL;
    return CLNET_OK;
}

// Notes the first of the device files that this user may not use. It opens none of them.
static clnet_status check_access(cn_examination *exam, const cn_names *files) {
    CN_EACH (file, *files) {
        if (faccessat(AT_FDCWD, *file, R_OK | W_OK, AT_EACCESS) == 0 || errno == ENOENT)
            continue;
        return cn_note_problem(exam, "no_permission",
                               "join the group that owns it (often video or render) and log in "
                               "again; on a cluster, ask the scheduler for a GPU",
                               "this user may not read and write %s: %s", *file,
                               cn_errno_phrase(errno).text);
    }
    return CLNET_OK;
}

static clnet_status check_nvidia_access(cn_examination *exam) {
    cn_names needed = {0};
    cn_names cards = {0};
    CN_TRY(find_under_root(exam, "/dev", "nvidiactl", &needed));
    CN_TRY(find_under_root(exam, "/dev", "nvidia-uvm", &needed));
    CN_TRY(find_under_root(exam, "/dev", "nvidia[0-9]*", &cards));
    // One card is enough: a scheduler keeps those of other jobs closed.
    bool has_card = cards.count == 0;
    CN_EACH (card, cards)
        has_card = has_card || faccessat(AT_FDCWD, *card, R_OK | W_OK, AT_EACCESS) == 0;
    if (!has_card)
        CN_TRY(CN_PUSH(&exam->arena, needed, cards.items[0]));
    return check_access(exam, &needed);
}

static clnet_status check_registration(cn_examination *exam, const nvidia_signs *signs) {
    if (signs->cards > 0 && !signs->has_module)
        return cn_note_problem(
            exam, "no_gpu_driver",
            "install NVIDIA's driver with its OpenCL library and nvidia.icd, "
            "and restart; " PASS_CARDS,
            "there is an NVIDIA card, but NVIDIA's kernel driver is not running");
    if (signs->driver)
        return CLNET_OK;
    if (signs->has_library)
        return cn_note_problem(exam, "unregistered_driver",
                               "set OCL_ICD_VENDORS=" CN_NVIDIA_LIBRARY
                               ", or as root: echo " CN_NVIDIA_LIBRARY
                               " > /etc/OpenCL/vendors/nvidia.icd",
                               "NVIDIA's OpenCL driver is installed, but there is no nvidia.icd in "
                               "%s, as is usual in containers",
                               exam->registry);
    if (signs->has_module)
        return cn_note_problem(exam, "unregistered_driver",
                               "install them (nvidia-opencl-icd on Debian); start a container "
                               "with NVIDIA_DRIVER_CAPABILITIES=compute,utility",
                               "NVIDIA's kernel driver is running, but there is no nvidia.icd in "
                               "%s, and no " CN_NVIDIA_LIBRARY,
                               exam->registry);
    return CLNET_OK;
}

// The driver stops at the first entry that names no card. `cards` is 0 if their number is unknown.
static bool hides_every_card(const char *visible, int cards) {
    if (strncmp(visible, "GPU-", 4) == 0 || strncmp(visible, "MIG-", 4) == 0)
        return false;
    char *end = NULL;
    long first = strtol(visible, &end, 10);
    return end == visible || first < 0 || (cards > 0 && first >= cards);
}

static clnet_status note_hidden(cn_examination *exam, const char *visible, const char *which) {
    return cn_note_problem(exam, "hidden_devices",
                           "unset it, or list cards that nvidia-smi -L shows; on a cluster, ask "
                           "the scheduler for a GPU",
                           "CUDA_VISIBLE_DEVICES=\"%s\" hides %s from OpenCL too", visible, which);
}

static clnet_status explain_no_nvidia_device(cn_examination *exam, const nvidia_signs *signs) {
    const char *visible = getenv("CUDA_VISIBLE_DEVICES");
    bool has_hardware = signs->cards > 0 || signs->has_module;
    int before = exam->problems.count;
    CN_TRY(check_registration(exam, signs));
    if (signs->has_module && !signs->has_device_file)
        CN_TRY(cn_note_problem(
            exam, "no_permission", PASS_CARDS "; elsewhere, run nvidia-smi as root once",
            "NVIDIA's kernel driver is running, but there is no /dev/nvidiactl"));
    CN_TRY(check_nvidia_access(exam));
    if (visible && hides_every_card(visible, signs->cards) &&
        (has_hardware || signs->has_library || exam->lacks_device))
        CN_TRY(note_hidden(exam, visible, "every NVIDIA card"));
    if (exam->problems.count > before || !signs->has_library ||
        !(has_hardware || exam->lacks_device))
        return CLNET_OK;
    if (visible && strcmp(visible, "0") != 0 && strncmp(visible, "0,", 2) != 0)
        return note_hidden(exam, visible, "the NVIDIA cards that it does not list");
    return cn_note_problem(exam, "no_devices",
                           has_hardware
                               ? "see whether nvidia-smi works; restart after updating the "
                                 "driver; as root, nvidia-modprobe -u loads nvidia-uvm"
                               : "run on a machine that has one; " PASS_CARDS,
                           "NVIDIA's OpenCL driver finds no card");
}

static clnet_status examine_nvidia(cn_examination *exam) {
    nvidia_signs signs = {0};
    CN_TRY(find_signs(exam, &signs));
    if (signs.devices == 0)
        return explain_no_nvidia_device(exam, &signs);
    const char *visible = getenv("CUDA_VISIBLE_DEVICES");
    if (visible && exam->lacks_device && signs.cards != signs.devices)
        return note_hidden(exam, visible, "the NVIDIA cards that it does not list");
    return CLNET_OK;
}

static const char serves_nothing[] =
    "see that the machine has a device which this driver serves, or install another driver";

// Counts in `idle` the platforms that have no device and give no cause.
static clnet_status examine_platforms(cn_examination *exam, int *idle) {
    const cn_inventory *inventory = exam->inventory;
    for (int p = 0; p < inventory->platforms.count; p++) {
        const clnet_platform_info *platform = &inventory->platforms.items[p];
        if (inventory->pocl_trouble && strcmp(platform->name, CN_POCL_PLATFORM_NAME) == 0) {
            CN_TRY(cn_note_problem(exam, "unwritable_cache", CN_POCL_CACHE_FIX, "%s",
                                   inventory->pocl_trouble));
        } else if (*platform->problem) {
            CN_TRY(cn_note_problem(exam, "device_failure", "update its driver, or remove it",
                                   "platform %d, %s: %s", p, platform->name, platform->problem));
        } else if (platform->device_count == 0 && !is_nvidia_platform(platform->name)) {
            ++*idle;
            if (exam->lacks_device)
                CN_TRY(cn_note_problem(exam, "no_devices", serves_nothing,
                                       "platform %d, %s, has no devices", p, platform->name));
        }
    }
    return CLNET_OK;
}

static clnet_status examine_other_drivers(cn_examination *exam) {
    int idle = 0;
    CN_TRY(examine_platforms(exam, &idle));
    CN_EACH (driver, exam->drivers) {
        if (!driver->loads || driver->platforms > 0 || strstr(driver->library, "nvidia-opencl"))
            continue;
        idle++;
        if (exam->lacks_device)
            CN_TRY(cn_note_problem(exam, "no_devices", serves_nothing,
                                   "%s names %s, which finds no devices", driver->source,
                                   driver->library));
    }
    bool has_gpu = false;
    CN_EACH (device, exam->inventory->devices)
        has_gpu = has_gpu || device->info.type == CLNET_DEVICE_GPU;
    if (idle == 0 || (has_gpu && !exam->lacks_device))
        return CLNET_OK;
    // AMD's and Intel's drivers reach their cards through these.
    cn_names files = {0};
    CN_TRY(find_under_root(exam, "/dev", "kfd", &files));
    CN_TRY(find_under_root(exam, "/dev/dri", "renderD*", &files));
    return check_access(exam, &files);
}

clnet_status cn_examine_machine(cn_examination *exam) {
    CN_TRY(examine_nvidia(exam));
    return examine_other_drivers(exam);
}
