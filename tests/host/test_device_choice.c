// The choice of a device, on a made-up machine with GPUs.
#include "base/numbers.h"
#include "runtime/inventory.h"
#include "support/check.h"

static clnet_platform_info platforms[] = {
    {.name = "Clover", .version = "OpenCL 1.1 Mesa", .problem = "it is broken"},
    {.name = "Portable", .version = "OpenCL 3.0 PoCL 3.1", .device_count = 2, .problem = ""},
    {.name = "NVIDIA CUDA", .version = "OpenCL 3.0", .device_count = 2, .problem = ""},
};

static cn_known_device devices[] = {
    {.info = {.platform = 1, .index = 0, .name = "emulator", .type = CLNET_DEVICE_OTHER}},
    {.info = {.platform = 1, .index = 1, .name = "pthread EPYC", .type = CLNET_DEVICE_CPU}},
    {.info = {.platform = 2, .index = 0, .name = "NVIDIA H100", .type = CLNET_DEVICE_GPU}},
    {.info = {.platform = 2, .index = 1, .name = "NVIDIA A30", .type = CLNET_DEVICE_GPU}},
};

static const cn_inventory machine = {.platforms = {platforms, 3, 3}, .devices = {devices, 4, 4}};

static clnet_status choose_first(const cn_inventory *inventory, const char *platform,
                                 const char *device, cn_known_device **chosen,
                                 const char **reason) {
    cn_arena arena = {0};
    cn_choice choice = {.machine_ranks = 1};
    clnet_status status = cn_inventory_choose_team(inventory, platform, device, &arena, &choice);
    if (status == CLNET_OK) {
        *chosen = choice.devices.items[0];
        *reason = choice.reason;
    }
    cn_arena_free(&arena);
    return status;
}

static void names_find_their_device(void **state) {
    (void)state;
    static const struct {
        const char *platform;
        const char *device;
        int chosen;
        const char *reason;
    } cases[] = {
        {NULL, NULL, 2, "the first GPU"}, {"1", NULL, 1, "has no GPU"}, {"pocl", "0", 0, "named"},
        {"nvidia", "1", 3, "named"},      {NULL, "1", 3, "named"},      {NULL, "CPU", 1, "named"},
        {NULL, "gpu", 2, "named"},        {NULL, "a30", 3, "named"},    {"2", NULL, 2, "first GPU"},
    };
    for (int i = 0; i < CN_COUNT(cases); i++) {
        cn_known_device *chosen = NULL;
        const char *reason = NULL;
        assert_ok(choose_first(&machine, cases[i].platform, cases[i].device, &chosen, &reason));
        assert_ptr_equal(chosen, &devices[cases[i].chosen]);
        assert_contains(reason, cases[i].reason);
    }
}

static clnet_status choose(const cn_inventory *inventory, const char *platform,
                           const char *device) {
    cn_known_device *chosen = NULL;
    const char *reason = NULL;
    return choose_first(inventory, platform, device, &chosen, &reason);
}

static void a_named_device_is_never_replaced(void **state) {
    (void)state;
    assert_fails(choose(&machine, "1", "gpu"), CLNET_ERROR_DEVICE,
                 "no device \"gpu\" on platform \"1\"");
    assert_contains(clnet_last_error(), "platform 0: Clover (no devices)\n    it is broken");
    assert_contains(clnet_last_error(), "device 1: NVIDIA A30 (gpu)");
    assert_fails(choose(&machine, "3", NULL), CLNET_ERROR_DEVICE, "no platform \"3\"");
    assert_fails(choose(&machine, "0", NULL), CLNET_ERROR_DEVICE, "no OpenCL device on platform");
    assert_fails(choose(&machine, NULL, "100"), CLNET_ERROR_DEVICE, "no device \"100\"");
    assert_fails(choose(&machine, NULL, "18446744073709551616"), CLNET_ERROR_DEVICE, "no device");
    assert_fails(choose(&(cn_inventory){0}, NULL, NULL), CLNET_ERROR_DEVICE, "install");
}

static void bad_lists_and_negative_indices_are_bad_input(void **state) {
    (void)state;
    assert_fails(choose(&machine, NULL, "0,1,00"), CLNET_ERROR_INPUT, "0 is named twice");
    assert_fails(choose(&machine, NULL, "0,,1"), CLNET_ERROR_INPUT, "item 2 is not an index");
    assert_fails(choose(&machine, NULL, "0,1,"), CLNET_ERROR_INPUT, "item 3 is not an index");
    assert_fails(choose(&machine, NULL, ","), CLNET_ERROR_INPUT, "item 1 is not an index");
    assert_fails(choose(&machine, NULL, "0 1,2"), CLNET_ERROR_INPUT, "item 1 is not an index");
    assert_fails(choose(&machine, NULL, "0,-1"), CLNET_ERROR_INPUT, "item 2 is not an index");
    assert_fails(choose(&machine, NULL, "0,2"), CLNET_ERROR_DEVICE, "no device \"0,2\"");
    assert_fails(choose(&machine, NULL, "h100,a30"), CLNET_ERROR_DEVICE, "takes the indices");
    assert_fails(choose(&machine, "0", "all"), CLNET_ERROR_DEVICE, "no OpenCL device on platform");
    assert_fails(choose(&machine, "-1", NULL), CLNET_ERROR_INPUT, "not -1");
}

static void teams_are_dealt_among_ranks(void **state) {
    (void)state;
    static const struct {
        const char *platform;
        const char *device;
        int rank;
        int ranks;
        const char *chosen; // a digit for each of `devices`
    } cases[] = {
        {NULL, "0,1", 0, 1, "23"}, {NULL, "1, 0", 0, 1, "32"}, {"pocl", "0,1", 0, 1, "01"},
        {NULL, "ALL", 0, 1, "23"}, {"pocl", "all", 0, 1, "1"}, {NULL, "gpu", 0, 1, "2"},
        {NULL, NULL, 0, 2, "2"},   {NULL, NULL, 1, 2, "3"},    {NULL, NULL, 2, 3, "2"},
        {NULL, "gpu", 1, 2, "3"},  {NULL, "h100", 1, 2, "2"},  {NULL, "0", 1, 2, "2"},
        {NULL, "1,0", 1, 2, "2"},  {NULL, "all", 0, 2, "2"},   {NULL, "all", 3, 4, "3"},
    };
    for (int i = 0; i < CN_COUNT(cases); i++) {
        cn_arena arena = {0};
        cn_choice choice = {.machine_rank = cases[i].rank, .machine_ranks = cases[i].ranks};
        assert_ok(cn_inventory_choose_team(&machine, cases[i].platform, cases[i].device, &arena,
                                           &choice));
        char chosen[CN_COUNT(devices) + 1] = "";
        for (int k = 0; k < choice.devices.count; k++)
            chosen[k] = (char)('0' + (choice.devices.items[k] - devices));
        assert_string_equal(chosen, cases[i].chosen);
        cn_arena_free(&arena);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(names_find_their_device),
        cmocka_unit_test(a_named_device_is_never_replaced),
        cmocka_unit_test(bad_lists_and_negative_indices_are_bad_input),
        cmocka_unit_test(teams_are_dealt_among_ranks),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
