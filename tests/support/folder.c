#include "support/folder.h"

#include "io/file.h"

#include <dirent.h>
#include <ftw.h>
#include <limits.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

static char folder_before[PATH_MAX];
static cn_phrase current_folder;

int enter_folder(void **state) {
    (void)state;
    current_folder = cn_phrase_of("%s/clnet-test-XXXXXX", cn_temporary_folder());
    if (!getcwd(folder_before, sizeof folder_before) || !mkdtemp(current_folder.text))
        return -1;
    return chdir(current_folder.text);
}

static int remove_entry(const char *path, const struct stat *found, int kind, struct FTW *place) {
    (void)found;
    (void)kind;
    (void)place;
    return remove(path);
}

int leave_folder(void **state) {
    (void)state;
    limit_file_size(-1);
    if (chdir(folder_before) != 0)
        return -1;
    return nftw(current_folder.text, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
}

void put_file(const char *path, const void *data, size_t bytes) {
    FILE *file = fopen(path, "wb");
    assert_non_null(file);
    assert_int_equal(fwrite(data, 1, bytes, file), bytes);
    assert_int_equal(fclose(file), 0);
}

size_t get_file(const char *path, void *data, size_t room) {
    FILE *file = fopen(path, "rb");
    assert_non_null(file);
    size_t bytes = fread(data, 1, room, file);
    assert_int_equal(fgetc(file), EOF);
    assert_int_equal(fclose(file), 0);
    return bytes;
}

int count_entries(const char *folder, cn_phrase *one) {
    DIR *listing = opendir(folder);
    if (!listing)
        return -1;
    int count = 0;
    for (const struct dirent *entry = readdir(listing); entry; entry = readdir(listing)) {
        if (strcmp(entry->d_name, ".") == 0 || strcmp(entry->d_name, "..") == 0)
            continue;
        count++;
        if (one)
            *one = cn_phrase_of("%s/%s", folder, entry->d_name);
    }
    assert_int_equal(closedir(listing), 0);
    return count;
}

void limit_file_size(int64_t bytes) {
    struct rlimit limit;
    assert_int_equal(getrlimit(RLIMIT_FSIZE, &limit), 0);
    limit.rlim_cur = bytes < 0 ? limit.rlim_max : (rlim_t)bytes;
    assert_true(signal(SIGXFSZ, SIG_IGN) != SIG_ERR);
    assert_int_equal(setrlimit(RLIMIT_FSIZE, &limit), 0);
}
