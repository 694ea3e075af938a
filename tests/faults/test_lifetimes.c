// What a session holds, and what it still does after its device has failed.
#include "faults/layer.h"
#include "runtime/device.h"
#include "runtime/recent_programs.h"
#include "support/folder.h"
#include "support/tally.h"

#include <malloc.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { GAIN = 2, WARM_CYCLES = 5 };

static clnet_device *device;

static int open_device(void **state) {
    (void)state;
    assert_true(fault_play("none"));
    assert_ok(clnet_device_create(NULL, NULL, &device));
    assert_ok(tally_cycle(device, GAIN, 0));
    (void)fault_leaks(); // the context, the program, and what lasts as long as the process
    return 0;
}

static int close_device(void **state) {
    (void)state;
    clnet_device_destroy(device);
    (void)fault_leaks();
    return 0;
}

#define test_on_device(test) cmocka_unit_test_setup_teardown(test, open_device, close_device)

static void the_layer_sees_what_is_held(void **state) {
    (void)state;
    clnet_session *session = NULL;
    assert_ok(tally_create(device, GAIN, &session));
    clnet_session_destroy(session);
    assert_string_equal(fault_leaks().text, "");
    assert_ok(tally_create(device, GAIN, &session));
    assert_contains(fault_leaks().text, "calloc");
    clnet_session_destroy(session);
    assert_contains(fault_leaks().text, "of what is not held");
}

// ---- Cycles

typedef struct {
    double heap; // in use through malloc, by clnet and the driver together
    double resident;
} memory_use;

static memory_use measure(void) {
    char text[256] = "";
    (void)get_file("/proc/self/statm", text, sizeof text - 1);
    struct mallinfo2 heap = mallinfo2();
    return (memory_use){(double)(heap.uordblks + heap.hblkhd),
                        (double)strtol(strchr(text, ' '), NULL, 10) *
                            (double)sysconf(_SC_PAGESIZE)};
}

// clnet must hold nothing more afterwards, so any growth is the driver's.
static memory_use growth_in(int cycles, void (*cycle)(int)) {
    for (int i = 0; i < WARM_CYCLES; i++)
        cycle(i);
    memory_use before = measure();
    for (int i = 0; i < cycles; i++)
        cycle(i);
    memory_use after = measure();
    assert_string_equal(fault_leaks().text, "");
    memory_use growth = {after.heap - before.heap, after.resident - before.resident};
    print_message("in %d cycles the heap grew by %.0f bytes, and resident memory by %.0f\n", cycles,
                  growth.heap, growth.resident);
    return growth;
}

static bool is_full_check(void) {
    const char *full = getenv("CLNET_TEST_FULL");
    return full && strcmp(full, "1") == 0;
}

static void cycle_session(int number) {
    assert_ok(tally_cycle(device, GAIN, number));
}

static void cycles_of_sessions_keep_memory_flat(void **state) {
    (void)state;
    memory_use growth = growth_in(is_full_check() ? 10000 : 300, cycle_session);
    // Threads' caches of free blocks count as in use. One block lost in each of 10,000 cycles is
    // more.
    assert_true(growth.heap < 256 << 10);
#ifndef __SANITIZE_ADDRESS__ // it holds on to what is freed
    assert_true(growth.resident < 8 << 20);
#endif
}

static void cycle_device(int number) {
    assert_ok(clnet_device_create(NULL, NULL, &device));
    cycle_session(number);
    clnet_device_destroy(device);
}

// Each of these builds the program again, and a driver may keep a little of each build.
static void cycles_of_devices_hold_nothing(void **state) {
    (void)state;
    (void)growth_in(is_full_check() ? 200 : 2, cycle_device);
}

static cn_cache_key key_numbered(int number) {
    return cn_cache_key_of("", "", cn_phrase_of("%d", number).text);
}

static void the_program_least_recently_used_makes_room(void **state) {
    (void)state;
    assert_ok(clnet_device_create(NULL, NULL, &device));
    cl_context context = cn_device_context(device);
    cl_int code = CL_SUCCESS;
    const cn_cache_key first = key_numbered(0);
    cl_program programs[CN_RECENT_PROGRAMS + 1];
    for (int i = 0; i <= CN_RECENT_PROGRAMS; i++) {
        const cn_cache_key key = key_numbered(i);
        programs[i] = clCreateProgramWithSource(context, 1, (const char *[]){" "}, NULL, &code);
        cn_recent_program_keep(context, &key, programs[i]);
        assert_int_equal(clReleaseProgram(programs[i]), CL_SUCCESS);
        assert_int_equal(clReleaseProgram(cn_recent_program_find(context, &first)), CL_SUCCESS);
    }
    for (int i = 0; i <= CN_RECENT_PROGRAMS; i++) {
        const cn_cache_key key = key_numbered(i);
        cl_program found = cn_recent_program_find(context, &key);
        assert_ptr_equal(found, i == 1 ? NULL : programs[i]);
        assert_true(!found || clReleaseProgram(found) == CL_SUCCESS);
    }
    clnet_device_destroy(device);
    assert_string_equal(fault_leaks().text, "");
}

// ---- After a failure

typedef struct {
    clnet_session *session;
    bool has_failed;
} use;

// Once a call has failed, no later one may succeed.
static bool goes_well(use *self, clnet_status status) {
    if (self->has_failed)
        assert_fails(status, CLNET_ERROR_DEVICE, "failed earlier in this session");
    else if (status != CLNET_OK)
        assert_fails(status, CLNET_ERROR_DEVICE, "code 999");
    self->has_failed = status != CLNET_OK;
    return status == CLNET_OK;
}

static void expect_total(use *self, float wanted) {
    float total[TALLY_SIZE] = {0};
    if (goes_well(self, clnet_session_read(self->session, "total", total, sizeof total)))
        assert_close(total[0], wanted, 0);
}

static void carry_on_regardless(use *self) {
    const float x[TALLY_SIZE] = {1};
    (void)goes_well(self, clnet_session_write(self->session, "x", x, sizeof x));
    (void)goes_well(self, clnet_session_run(self->session, 3, NULL));
    expect_total(self, 3 * GAIN);
    bool is_saved = goes_well(self, clnet_session_save(self->session, "run.ckpt"));
    (void)goes_well(self, clnet_session_call(self->session, 0, (const void *[]){x}, NULL));
    expect_total(self, 4 * GAIN);
    (void)goes_well(self, clnet_session_reset(self->session, 0));
    expect_total(self, 0);
    if (is_saved)
        (void)goes_well(self, clnet_session_restore(self->session, "run.ckpt"));
    expect_total(self, 3 * GAIN);
    assert_int_equal(count_entries(".", NULL), is_saved);
    assert_true(!is_saved || unlink("run.ckpt") == 0);
}

// A driver may tell of a kernel's failure only once, in whichever call comes next.
static void a_session_whose_device_has_failed_does_nothing_more(void **state) {
    (void)state;
    int turn = 0;
    use self = {0};
    do {
        self = (use){0};
        assert_true(fault_play("none"));
        assert_ok(tally_create(device, GAIN, &self.session));
        assert_true(fault_play(cn_phrase_of("call %d 999", ++turn).text));
        carry_on_regardless(&self);
        assert_int_equal(self.has_failed, fault_has_struck());
        assert_true(fault_play("none"));
        clnet_session_destroy(self.session);
        assert_string_equal(fault_leaks().text, "");
    } while (self.has_failed);
    assert_true(turn > 30);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        test_on_device(the_layer_sees_what_is_held),
        test_on_device(cycles_of_sessions_keep_memory_flat),
        test_on_device(a_session_whose_device_has_failed_does_nothing_more),
        cmocka_unit_test(cycles_of_devices_hold_nothing),
        cmocka_unit_test(the_program_least_recently_used_makes_room),
    };
    return cmocka_run_group_tests(tests, enter_folder, leave_folder);
}
