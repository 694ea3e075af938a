// The doctor's findings on made-up machines, whose /etc, /proc, /sys and /dev lie in a folder.
#include "io/file.h"
#include "runtime/doctor.h"
#include "support/folder.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static const char absent[] = "libclnet-test-absent.so";
static const char present[] = "libm.so.6";
static const cn_driver nvidia = {"nvidia.icd", CN_NVIDIA_LIBRARY, .loads = true};
static const cn_driver amd = {"amdocl64.icd", "libamdocl64.so", .loads = true};

typedef struct {
    const char *nvidia_library; // `absent` by default
    const cn_driver *driver;    // registered beside PoCL
    const char *visible;        // CUDA_VISIBLE_DEVICES
    int nvidia_devices;         // at most 1
    bool lacks_device;
} machine;

static void put(const char *folder, const char *name, const char *text, mode_t mode) {
    cn_phrase path = cn_phrase_of("%s/%s", folder, name);
    assert_ok(cn_folder_create(folder));
    for (cn_phrase above = path; strrchr(above.text, '/');) {
        *strrchr(above.text, '/') = '\0';
        assert_int_equal(chmod(above.text, 0755), 0);
    }
    (void)unlink(path.text);
    put_file(path.text, text, strlen(text));
    assert_int_equal(chmod(path.text, mode), 0);
}

static void put_slot(int slot, const char *vendor, const char *class) {
    cn_phrase folder = cn_phrase_of("./sys/bus/pci/devices/0000:%02d:00.0", slot);
    put(folder.text, "vendor", vendor, 0444);
    put(folder.text, "class", class, 0444);
}

static void put_card(int slot) {
    put_slot(slot, "0x10de\n", "0x030200\n");
}

static void put_cards_and_kernel_driver(void) {
    put("./proc/driver/nvidia", "version", "NVRM version: 550.54\n", 0444);
    put("./dev", "nvidiactl", "", 0666);
    for (int i = 0; i < 2; i++) {
        put_card(i);
        put("./dev", cn_phrase_of("nvidia%d", i).text, "", 0666);
    }
}

// Root may open any file, so it examines the machine as a user with no rights.
static clnet_status examine_as_user(cn_examination *exam) {
    bool is_root = geteuid() == 0;
    if (is_root)
        assert_int_equal(seteuid(65534), 0);
    clnet_status status = cn_examine_machine(exam);
    if (is_root)
        assert_int_equal(seteuid(0), 0);
    return status;
}

// The kinds of the problems, with spaces between, and words from their messages and fixes.
static void assert_finds(machine given, const char *kinds, const char *words) {
    clnet_platform_info platforms[] = {
        {.name = "Portable Computing Language", .device_count = 1, .problem = ""},
        {.name = "NVIDIA CUDA", .device_count = 1, .problem = ""}};
    cn_known_device devices[] = {
        {.info = {.platform_name = platforms[0].name, .type = CLNET_DEVICE_CPU}},
        {.info = {.platform_name = platforms[1].name, .type = CLNET_DEVICE_GPU}}};
    const cn_inventory inventory = {.platforms = {platforms, 1 + given.nvidia_devices, 2},
                                    .devices = {devices, 1 + given.nvidia_devices, 2}};
    cn_examination exam = {.root = ".",
                           .nvidia_library = given.nvidia_library ? given.nvidia_library : absent,
                           .inventory = &inventory,
                           .lacks_device = given.lacks_device};
    assert_int_equal(given.visible ? setenv("CUDA_VISIBLE_DEVICES", given.visible, 1)
                                   : unsetenv("CUDA_VISIBLE_DEVICES"),
                     0);
    assert_ok(cn_examine_drivers(&exam));
    if (given.driver)
        assert_ok(CN_PUSH(&exam.arena, exam.drivers, *given.driver));
    assert_ok(examine_as_user(&exam));
    cn_phrase found = {""};
    bool has_words = exam.problems.count == 0;
    CN_EACH (problem, exam.problems) {
        found = cn_phrase_of("%s%s%s", found.text, *found.text ? " " : "", problem->kind);
        has_words = has_words || strstr(problem->message, words) || strstr(problem->fix, words);
    }
    cn_arena_free(&exam.arena);
    assert_string_equal(found.text, kinds);
    assert_true(has_words);
}

static void no_card_is_no_problem(void **state) {
    (void)state;
    put("./usr/local/cuda/bin", "nvcc", "", 0755);
    put_slot(1, "0x10de\n", "0x068000\n"); // a bridge of NVIDIA's
    put_slot(2, "0x1a03\n", "0x030000\n"); // a server's own display
    put("./dev/dri", "renderD128", "", 0);
    assert_finds((machine){0}, "", "");
    assert_finds((machine){.visible = ""}, "", "");
    assert_finds((machine){.driver = &nvidia}, "", "");
    assert_finds((machine){.driver = &nvidia, .lacks_device = true}, "no_devices", "has one");
}

static void a_card_without_a_driver(void **state) {
    (void)state;
    put_card(1);
    assert_finds((machine){0}, "no_gpu_driver", "kernel driver is not running");
    assert_finds((machine){.driver = &nvidia}, "no_gpu_driver", "--gpus all");
}

static void a_driver_without_an_icd_file(void **state) {
    (void)state;
    put_cards_and_kernel_driver();
    assert_finds((machine){.nvidia_library = present}, "unregistered_driver",
                 "OCL_ICD_VENDORS=libnvidia-opencl.so.1");
    assert_finds((machine){0}, "unregistered_driver", "NVIDIA_DRIVER_CAPABILITIES");
    put("./etc/OpenCL/vendors", "nvidia.icd", "/nowhere/" CN_NVIDIA_LIBRARY "\n", 0444);
    assert_finds((machine){0}, "missing_library", "./etc/OpenCL/vendors/nvidia.icd names /nowhere");
}

static void hidden_cards(void **state) {
    (void)state;
    put_cards_and_kernel_driver();
    const char *const hiding_all[] = {"", "-1", "NoDevFiles", "2", "5,0"};
    for (size_t i = 0; i < sizeof hiding_all / sizeof *hiding_all; i++)
        assert_finds((machine){.driver = &nvidia, .visible = hiding_all[i]}, "hidden_devices",
                     "every NVIDIA card");
    assert_finds((machine){.driver = &nvidia, .visible = "GPU-1234"}, "hidden_devices", "not list");
    assert_finds((machine){.nvidia_library = present, .visible = ""},
                 "unregistered_driver hidden_devices", "nvidia.icd");
    assert_finds((machine){.driver = &nvidia, .visible = "0,1"}, "no_devices", "nvidia-smi");

    // A scheduler hides the cards of other jobs, which matters only to one who names them.
    machine job = {.driver = &nvidia, .visible = "1", .nvidia_devices = 1};
    assert_finds(job, "", "");
    job.lacks_device = true;
    assert_finds(job, "hidden_devices", "CUDA_VISIBLE_DEVICES=\"1\"");
}

static void no_permission(void **state) {
    (void)state;
    const machine registered = {.driver = &nvidia};
    put_cards_and_kernel_driver();
    put("./dev", "nvidia0", "", 0);
    assert_finds(registered, "no_devices", "finds no card");
    put("./dev", "nvidia1", "", 0444);
    assert_finds(registered, "no_permission", "./dev/nvidia0: Permission denied");
    put("./dev", "nvidiactl", "", 0);
    assert_finds(registered, "no_permission", "./dev/nvidiactl: Permission denied");
    assert_int_equal(unlink("dev/nvidiactl"), 0);
    put("./dev", "nvidia1", "", 0666);
    assert_finds(registered, "no_permission", "there is no /dev/nvidiactl");
}

static void no_permission_on_another_vendors_card(void **state) {
    (void)state;
    put("./dev", "kfd", "", 0666);
    assert_finds((machine){.driver = &amd}, "", "");
    put("./dev/dri", "renderD128", "", 0);
    assert_finds((machine){.driver = &amd}, "no_permission", "renderD128");
    assert_finds((machine){.driver = &amd, .nvidia_devices = 1}, "", "");
}

static void bad_arguments(void **state) {
    (void)state;
    clnet_diagnosis_destroy(NULL);
    assert_fails(clnet_diagnosis_create(NULL, NULL, NULL), CLNET_ERROR_INPUT, "NULL");
    assert_fails(clnet_diagnosis_describe(NULL, NULL), CLNET_ERROR_INPUT, "NULL");
    assert_fails(clnet_diagnosis_describe_problem(NULL, 0, NULL), CLNET_ERROR_INPUT, "no problem");
    assert_fails(clnet_diagnosis_describe_device(NULL, 0, NULL), CLNET_ERROR_INPUT, "no device");
}

int main(void) {
    if (unsetenv("OCL_ICD_VENDORS") != 0 || unsetenv("OPENCL_VENDOR_PATH") != 0)
        return 1;
    const struct CMUnitTest tests[] = {
        test_in_folder(no_card_is_no_problem),
        test_in_folder(a_card_without_a_driver),
        test_in_folder(a_driver_without_an_icd_file),
        test_in_folder(hidden_cards),
        test_in_folder(no_permission),
        test_in_folder(no_permission_on_another_vendors_card),
        cmocka_unit_test(bad_arguments),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
