// A fresh folder for each test, and small files in it.
#ifndef TESTS_SUPPORT_FOLDER_H
#define TESTS_SUPPORT_FOLDER_H

#include "base/text.h"
#include "support/check.h"

// The test runs with the folder as its working directory.
#define test_in_folder(test) cmocka_unit_test_setup_teardown(test, enter_folder, leave_folder)

int enter_folder(void **state);
int leave_folder(void **state);

void put_file(const char *path, const void *data, size_t bytes);

// Returns the file's length, which must be at most `room`.
size_t get_file(const char *path, void *data, size_t room);

// Counts a folder's entries, hidden ones too, and gives the path of one of them if asked.
int count_entries(const char *folder, cn_phrase *one);

// Makes writes past `bytes` fail, as on a full disk. A negative size lifts the limit.
void limit_file_size(int64_t bytes);

#endif
