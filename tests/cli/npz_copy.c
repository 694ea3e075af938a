// npz-copy FROM TO: reads every array in its natural type and writes it again, so that
// test_numpy_files.py can hold both directions against NumPy.
#include "io/npz.h"

#include <stdio.h>

static clnet_status copy(cn_npz *from, const char *to, cn_arena *arena) {
    cn_npz_entry *entries = CN_NEW(arena, cn_npz_entry, cn_npz_count(from));
    if (!entries)
        return CLNET_ERROR_MEMORY;
    for (int i = 0; i < cn_npz_count(from); i++) {
        const char *name = cn_npz_name(from, i);
        cn_array array;
        CN_TRY(cn_npz_describe(from, name, &array));
        CN_TRY(cn_npz_read(from, name, array.type, arena, &array));
        entries[i] =
            (cn_npz_entry){*name ? name : "only", array.type, array.shape, .data = array.data};
    }
    return cn_npz_write(to, cn_npz_count(from), entries);
}

int main(int count, char **words) {
    if (count != 3)
        return 2;
    cn_npz *from = NULL;
    cn_arena arena = {0};
    clnet_status status = cn_npz_open(words[1], &from);
    if (status == CLNET_OK)
        status = copy(from, words[2], &arena);
    if (status != CLNET_OK)
        (void)fprintf(stderr, "%s\n", clnet_last_error());
    cn_arena_free(&arena);
    cn_npz_close(from);
    return (int)status;
}
