#include "runtime/pocl_cache.h"

#include "io/file.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

// Where PoCL will look.
static const char *usual_folder(cn_arena *arena) {
    const char *named = getenv("POCL_CACHE_DIR");
    const char *caches = getenv("XDG_CACHE_HOME");
    const char *home = getenv("HOME");
    if (named)
        return named;
    if (caches && *caches)
        return cn_arena_format(arena, "%s/pocl/kcache", caches);
    return home ? cn_arena_format(arena, "%s/.cache/pocl/kcache", home) : "/tmp/pocl/kcache";
}

// PoCL runs the code that it finds there, so no other user may have made or be able to fill it.
static bool make_private_folder(const char *path) {
    struct stat found;
    (void)mkdir(path, 0700);
    return lstat(path, &found) == 0 && S_ISDIR(found.st_mode) && found.st_uid == geteuid() &&
           (found.st_mode & 0077) == 0 && cn_folder_check(path) == CLNET_OK;
}

clnet_status cn_pocl_cache_prepare(cn_arena *arena, const char **note) {
    *note = NULL;
    const char *usual = usual_folder(arena);
    if (!usual)
        return CLNET_ERROR_MEMORY;
    clnet_status status = *usual ? cn_folder_check(usual) : CLNET_ERROR_IO;
    if (status != CLNET_ERROR_IO)
        return status;
    const char *spare = cn_arena_format(arena, "%s/clnet-pocl-%lu", cn_temporary_folder(),
                                        (unsigned long)geteuid());
    if (!spare)
        return CLNET_ERROR_MEMORY;
    bool moved = make_private_folder(spare) && setenv("POCL_CACHE_DIR", spare, 1) == 0;
    *note = cn_arena_format(arena, "PoCL cannot write its cache folder \"%s\", %s %s", usual,
                            moved ? "so it uses" : "nor", spare);
    return *note ? CLNET_OK : CLNET_ERROR_MEMORY;
}

bool cn_pocl_keeps_programs(const char *identity) {
    const char *setting = getenv("POCL_KERNEL_CACHE");
    return strncmp(identity, CN_POCL_PLATFORM_NAME, strlen(CN_POCL_PLATFORM_NAME)) == 0 &&
           (!setting || *setting == '1');
}

bool cn_pocl_binary_is_partial(const unsigned char *binary, size_t bytes) {
    static const char start[] = "poclbin";
    static const unsigned char bitcode[] = {'B', 'C', 0xC0, 0xDE};
    if (bytes < sizeof start || memcmp(binary, start, sizeof start) != 0)
        return false;
    for (size_t at = 0; at + sizeof bitcode <= bytes; at++)
        if (memcmp(binary + at, bitcode, sizeof bitcode) == 0)
            return false;
    return true;
}
