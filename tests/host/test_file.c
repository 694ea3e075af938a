#include "io/file.h"
#include "support/folder.h"

#include <signal.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

static void assert_holds(const char *path, const char *wanted) {
    char text[64] = "";
    (void)get_file(path, text, sizeof text - 1);
    assert_string_equal(text, wanted);
}

static void checking_leaves_no_trace(void **state) {
    (void)state;
    put_file("old", "before", 6);
    assert_ok(cn_output_check("old"));
    assert_ok(cn_output_check("new"));
    assert_holds("old", "before");
    assert_int_equal(count_entries(".", NULL), 1);
}

static void bad_paths_are_bad_input(void **state) {
    (void)state;
    put_file("file", "x", 1);
    assert_int_equal(mkfifo("pipe", 0600), 0);
    assert_fails(cn_output_check(""), CLNET_ERROR_INPUT, "empty");
    assert_fails(cn_output_check("no/out"), CLNET_ERROR_INPUT, "no/out: cannot create a file");
    assert_fails(cn_output_check("no/"), CLNET_ERROR_INPUT, "no/: cannot create a file");
    assert_fails(cn_output_check("."), CLNET_ERROR_INPUT, "a folder");
    assert_fails(cn_output_check("file/out"), CLNET_ERROR_INPUT, "Not a directory");
    assert_fails(cn_output_check("pipe"), CLNET_ERROR_INPUT, "pipe or socket");
}

static void the_earlier_file_stays_until_the_commit(void **state) {
    (void)state;
    put_file("out", "before", 6);
    cn_output output;
    assert_ok(cn_output_open(&output, "out"));
    assert_ok(cn_output_write(&output, "dropped", 7));
    cn_output_abandon(&output);
    assert_ok(cn_output_open(&output, "out"));
    assert_ok(cn_output_write(&output, "after", 5));
    assert_holds("out", "before");
    assert_ok(cn_output_commit(&output));
    assert_holds("out", "after");
    assert_int_equal(count_entries(".", NULL), 1);
}

static void a_full_disk_keeps_the_earlier_file(void **state) {
    (void)state;
    static const char zeros[100000];
    put_file("out", "before", 6);
    // The small write fails only when it is flushed.
    for (size_t bytes = 100; bytes <= sizeof zeros; bytes *= 1000) {
        limit_file_size(10);
        clnet_status status = cn_output_replace("out", zeros, bytes);
        limit_file_size(-1);
        assert_fails(status, CLNET_ERROR_IO, "out: cannot write");
        assert_holds("out", "before");
        assert_int_equal(count_entries(".", NULL), 1);
    }
}

static void files_of_killed_writers_do_not_pile_up(void **state) {
    (void)state;
    for (int i = 0; i < 3; i++) {
        pid_t child = fork();
        if (child == 0) {
            cn_output output;
            (void)cn_output_open(&output, "out");
            (void)raise(SIGKILL);
        }
        assert_int_equal(waitpid(child, NULL, 0), child);
        assert_int_equal(count_entries(".", NULL), 1);
    }
    assert_ok(cn_output_replace("out", "after", 5));
    assert_holds("out", "after");
    assert_int_equal(count_entries(".", NULL), 1);
}

static void a_living_writer_keeps_its_file(void **state) {
    (void)state;
    cn_output slow;
    assert_ok(cn_output_open(&slow, "out"));
    assert_ok(cn_output_write(&slow, "slow", 4));
    assert_ok(cn_output_replace("out", "quick", 5));
    assert_holds("out", "quick");
    assert_ok(cn_output_commit(&slow));
    assert_holds("out", "slow");
    assert_int_equal(count_entries(".", NULL), 1);
}

static void one_file_is_known_by_any_path(void **state) {
    (void)state;
    put_file("real", "x", 1);
    assert_int_equal(symlink("real", "link"), 0);
    assert_int_equal(mkdir("folder", 0700), 0);
    assert_true(clnet_file_is_same("real", "link"));
    assert_true(clnet_file_is_same("new", "folder/../new"));
    assert_false(clnet_file_is_same("new", "folder/new"));
    assert_false(clnet_file_is_same("real", "new"));
    assert_false(clnet_file_is_same(NULL, NULL));
}

static void links_and_permissions_survive(void **state) {
    (void)state;
    put_file("real", "before", 6);
    assert_int_equal(chmod("real", 0640), 0);
    assert_int_equal(symlink("real", "link"), 0);
    assert_ok(cn_output_replace("link", "after", 5));
    assert_holds("real", "after");
    struct stat found;
    assert_int_equal(lstat("real", &found), 0);
    assert_int_equal(found.st_mode & 0777, 0640);
}

static void a_scratch_file_has_no_name(void **state) {
    (void)state;
    int descriptor = -1;
    char text[8] = "";
    assert_ok(cn_scratch_open("out", &descriptor));
    assert_int_equal(count_entries(".", NULL), 0);
    assert_ok(cn_file_write_at(descriptor, 2, "abc", 3));
    assert_ok(cn_file_read_at(descriptor, 3, text, 2));
    assert_string_equal(text, "bc");
    assert_fails(cn_file_read_at(descriptor, 3, text, 5), CLNET_ERROR_IO, "3 bytes early");
    assert_int_equal(close(descriptor), 0);
}

static void folders_are_checked_and_made(void **state) {
    (void)state;
    assert_ok(cn_folder_check("a/b/c"));
    assert_int_equal(count_entries(".", NULL), 0);
    assert_ok(cn_folder_create("a//b/c/"));
    assert_ok(cn_folder_create("a/b/c"));
    put_file("a/b/c/file", "x", 1);
    assert_fails(cn_folder_create("a/b/c/file/d"), CLNET_ERROR_IO, "a/b/c/file");
    assert_fails(cn_folder_check("a/b/c/file/d"), CLNET_ERROR_IO, "Not a directory");
}

static void names_are_made_printable(void **state) {
    (void)state;
    char shown[12];
    assert_string_equal(clnet_printable_name("a\033[2J\xff", shown, sizeof shown), "a?[2J?");
    assert_string_equal(clnet_printable_name("aéééé", shown, sizeof shown), "aééé...");
    assert_string_equal(clnet_printable_name("long", shown, 2), ".");
    assert_string_equal(clnet_printable_name(NULL, shown, sizeof shown), "");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        test_in_folder(checking_leaves_no_trace),
        test_in_folder(bad_paths_are_bad_input),
        test_in_folder(the_earlier_file_stays_until_the_commit),
        test_in_folder(a_full_disk_keeps_the_earlier_file),
        test_in_folder(files_of_killed_writers_do_not_pile_up),
        test_in_folder(a_living_writer_keeps_its_file),
        test_in_folder(one_file_is_known_by_any_path),
        test_in_folder(links_and_permissions_survive),
        test_in_folder(a_scratch_file_has_no_name),
        test_in_folder(folders_are_checked_and_made),
        cmocka_unit_test(names_are_made_printable),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
