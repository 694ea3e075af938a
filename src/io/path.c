#include "io/path.h"

#include <clnet/file.h>
#include <stdlib.h>
#include <string.h>

const char *cn_temporary_folder(void) {
    const char *folder = getenv("TMPDIR");
    return folder && *folder ? folder : "/tmp";
}

char *cn_path_folder(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash ? strndup(path, slash == path ? 1 : (size_t)(slash - path)) : strdup(".");
}

const char *cn_path_name(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

bool cn_is_same_node(const struct stat *a, const struct stat *b) {
    return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

static bool both_lead_to_one_node(const char *a, const char *b) {
    struct stat first;
    struct stat second;
    return a && b && stat(a, &first) == 0 && stat(b, &second) == 0 &&
           cn_is_same_node(&first, &second);
}

bool clnet_file_is_same(const char *a, const char *b) {
    if (!a || !b)
        return false;
    if (strcmp(a, b) == 0 || both_lead_to_one_node(a, b))
        return true;
    char *folders[] = {cn_path_folder(a), cn_path_folder(b)};
    bool same = strcmp(cn_path_name(a), cn_path_name(b)) == 0 &&
                both_lead_to_one_node(folders[0], folders[1]);
    free(folders[0]);
    free(folders[1]);
    return same;
}

clnet_status cn_paths_add(cn_names *paths, cn_arena *arena, const char *path) {
    if (paths->count > 0 && strcmp(paths->items[paths->count - 1], path) == 0)
        return CLNET_OK;
    const char *kept = cn_arena_string(arena, path);
    return kept ? CN_PUSH(arena, *paths, kept) : CLNET_ERROR_MEMORY;
}

bool cn_paths_have(const cn_names *paths, const char *path) {
    CN_EACH (file, *paths)
        if (clnet_file_is_same(*file, path))
            return true;
    return false;
}

bool cn_path_ends_with(const char *path, const char *ending) {
    size_t length = strlen(path);
    return length >= strlen(ending) && cn_same_but_for_case(path + length - strlen(ending), ending);
}

clnet_status cn_path_format(char **path, const char *format, ...) {
    cn_text text = {0};
    va_list arguments;
    va_start(arguments, format);
    cn_text_add_list(&text, format, arguments);
    va_end(arguments);
    return cn_text_finish(&text, path);
}
