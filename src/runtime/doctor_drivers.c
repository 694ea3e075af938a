// The OpenCL loader skips a broken driver without a word. This retraces its steps, to say why.
#include "runtime/doctor.h"

#include "io/file.h"

#include <CL/cl_ext.h>
#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <fnmatch.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

clnet_status cn_find_paths(cn_examination *exam, const char *folder, const char *pattern,
                           cn_names *paths) {
    struct dirent **entries = NULL;
    int count = scandir(folder, &entries, NULL, alphasort);
    clnet_status status = count < 0 && errno == ENOMEM ? CN_OUT_OF_MEMORY() : CLNET_OK;
    for (int i = 0; i < count; i++) {
        if (status == CLNET_OK && fnmatch(pattern, entries[i]->d_name, 0) == 0) {
            const char *path = cn_arena_format(&exam->arena, "%s/%s", folder, entries[i]->d_name);
            status = path ? CN_PUSH(&exam->arena, *paths, path) : CLNET_ERROR_MEMORY;
        }
        free(entries[i]);
    }
    free(entries);
    return status;
}

bool cn_read_line(const char *path, char *line, int room) {
    *line = '\0';
    FILE *file = fopen(path, "re");
    if (!file)
        return false;
    bool is_read = fgets(line, room, file) || !ferror(file);
    int cause = errno;
    (void)fclose(file);
    errno = cause;
    line[strcspn(line, "\n")] = '\0';
    return is_read;
}

// The library stays loaded, since drivers do not expect otherwise. NULL, or else why it is no
// driver.
static const char *count_platforms(void *library, int *platforms) {
    void *(*find)(const char *) = NULL;
    clIcdGetPlatformIDsKHR_fn list = NULL;
    *(void **)&find = dlsym(library, "clGetExtensionFunctionAddress");
    if (find)
        *(void **)&list = find("clIcdGetPlatformIDsKHR");
    if (!list)
        *(void **)&list = dlsym(library, "clIcdGetPlatformIDsKHR");
    if (!list)
        return "it is not an OpenCL driver";
    cl_uint count = 0;
    *platforms = list(0, NULL, &count) == CL_SUCCESS ? (int)count : 0;
    return NULL;
}

// The loader's message starts with the file that it could not open, which may be another library.
static bool is_missing(const char *library, const char *message) {
    size_t length = strlen(library);
    return strncmp(message, library, length) == 0 && message[length] == ':' &&
           strstr(message + length, cn_errno_phrase(ENOENT).text);
}

static clnet_status load(cn_examination *exam, cn_driver *driver) {
    const char *name = driver->library;
    if (!*name || strchr(name, '\r') || name[strlen(name) - 1] == ' ')
        return cn_note_problem(exam, "broken_library",
                               "write only the name of the driver's library in it, or remove it",
                               "%s %s", driver->source,
                               *name ? "has a stray space or a Windows line ending" : "is empty");
    void *library = dlopen(name, RTLD_LAZY | RTLD_LOCAL);
    const char *cause = library ? count_platforms(library, &driver->platforms) : dlerror();
    driver->loads = library && !cause;
    if (driver->loads)
        return CLNET_OK;
    if (cause && is_missing(name, cause))
        return cn_note_problem(exam, "missing_library",
                               "install that driver, or add its folder to LD_LIBRARY_PATH; if it "
                               "is no longer wanted, remove the entry",
                               "%s names %s, which is not installed", driver->source, name);
    // CLBlast has loaded the system's libstdc++ by now, and a process holds only one.
    bool needs_newer = cause && strstr(cause, ": version `");
    return cn_note_problem(exam, "broken_library",
                           needs_newer ? "it needs a newer copy of that library; if it came with "
                                         "one, as in a conda environment, name that in LD_PRELOAD"
                                       : "install what it lacks, or install the driver again",
                           "%s names %s, which will not load: %s", driver->source, name,
                           cause ? cause : "no cause was given");
}

static clnet_status add_library(cn_examination *exam, const char *source, const char *library) {
    cn_driver driver = {.source = source, .library = cn_arena_string(&exam->arena, library)};
    if (!driver.library)
        return CLNET_ERROR_MEMORY;
    CN_TRY(load(exam, &driver));
    return CN_PUSH(&exam->arena, exam->drivers, driver);
}

static clnet_status add_file(cn_examination *exam, const char *path) {
    char library[PATH_MAX];
    if (cn_read_line(path, library, sizeof library))
        return add_library(exam, path, library);
    CN_TRY(cn_note_problem(exam, "broken_library",
                           "make it a readable file that names the driver's library",
                           "%s cannot be read: %s", path, cn_errno_phrase(errno).text));
    return CN_PUSH(&exam->arena, exam->drivers, (cn_driver){.source = path, .library = ""});
}

static clnet_status add_folder(cn_examination *exam, const char *folder) {
    cn_names files = {0};
    CN_TRY(cn_find_paths(exam, folder, "?*.icd", &files));
    CN_EACH (file, files)
        CN_TRY(add_file(exam, *file));
    return CLNET_OK;
}

static bool names_library(const char *path) {
    const char *slash = strrchr(path, '/');
    return strstr(slash ? slash : path, ".so");
}

// OCL_ICD_VENDORS is a folder, an .icd file, or a library. A folder that is not there registers
// nothing.
static clnet_status add_named(cn_examination *exam, const char *usual, const char *named) {
    struct stat found;
    bool exists = stat(named, &found) == 0;
    if (exists && S_ISDIR(found.st_mode))
        return add_folder(exam, named);
    if (fnmatch("?*.icd", named, 0) != 0)
        return exists || names_library(named) ? add_library(exam, "OCL_ICD_VENDORS", named)
                                              : CLNET_OK;
    const char *within = cn_arena_format(&exam->arena, "%s/%s", usual, named);
    if (!within)
        return CLNET_ERROR_MEMORY;
    return add_file(exam, !strchr(named, '/') && access(within, F_OK) == 0 ? within : named);
}

clnet_status cn_examine_drivers(cn_examination *exam) {
    const char *moved = getenv("OPENCL_VENDOR_PATH");
    const char *named = getenv("OCL_ICD_VENDORS");
    cn_arena *arena = &exam->arena;
    const char *usual =
        moved && *moved ? moved : cn_arena_format(arena, "%s/etc/OpenCL/vendors", exam->root);
    bool is_named = named && *named;
    exam->registry = is_named ? cn_arena_format(arena, "OCL_ICD_VENDORS=%s", named) : usual;
    if (!usual || !exam->registry)
        return CLNET_ERROR_MEMORY;
    CN_TRY(is_named ? add_named(exam, usual, named) : add_folder(exam, usual));
    // Other loaders have other ways to find a driver, and a simulator needs none.
    if (exam->drivers.count > 0 || exam->inventory->platforms.count > 0)
        return CLNET_OK;
#define INSTALL "install your GPU's OpenCL driver, or PoCL for the CPU (pocl-opencl-icd on Debian)"
    return cn_note_problem(exam, "no_driver",
                           is_named ? "unset OCL_ICD_VENDORS, or " INSTALL : INSTALL,
                           "no OpenCL driver is registered in %s", exam->registry);
}
