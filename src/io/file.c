#include "io/file.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>
#include <xxhash.h>

enum { NAME_ATTEMPTS = 1000, IDLE_SECONDS = 3600 };

cn_phrase cn_errno_phrase(int code) {
    cn_phrase phrase = {""};
    if (strerror_r(code, phrase.text, sizeof phrase.text) != 0)
        return cn_phrase_of("system error %d", code);
    return phrase;
}

static clnet_status fail_with_errno(const char *doing) {
    return CN_FAIL(cn_errno_status(CLNET_ERROR_IO), "%s: %s", doing, cn_errno_phrase(errno).text);
}

bool cn_file_starts_with(const char *path, const char *mark) {
    FILE *stream = fopen(path, "rbe");
    if (!stream)
        return false;
    while (*mark && fgetc(stream) == (unsigned char)*mark)
        mark++;
    (void)fclose(stream);
    return !*mark;
}

// ---- Temporary files
//
// A killed process leaves its temporary file behind. So the name follows from the output's, and the
// writer holds a lock that dies with it: the next writer of that output finds the file unlocked,
// and removes it.

static bool is_still_named(int descriptor, const char *name) {
    struct stat opened;
    struct stat named;
    return fstat(descriptor, &opened) == 0 && lstat(name, &named) == 0 &&
           cn_is_same_node(&opened, &named);
}

static bool is_long_idle(int descriptor) {
    struct stat facts;
    return fstat(descriptor, &facts) == 0 && difftime(time(NULL), facts.st_mtime) > IDLE_SECONDS;
}

static void remove_if_abandoned(const char *name) {
    int descriptor = open(name, O_RDWR | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    if (descriptor < 0)
        return;
    // Some network file systems have no locks, and only age can tell there.
    bool abandoned = flock(descriptor, LOCK_EX | LOCK_NB) == 0 ||
                     (errno != EWOULDBLOCK && is_long_idle(descriptor));
    if (abandoned && is_still_named(descriptor, name))
        (void)unlink(name);
    (void)close(descriptor);
}

// Returns 0 or the cause, which is EEXIST where another writer has the name.
static int create_locked(const char *name, mode_t mode, int *descriptor) {
    remove_if_abandoned(name);
    *descriptor = open(name, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, mode);
    if (*descriptor < 0)
        return errno;
    // Until it is locked, another writer may take it for abandoned.
    if ((flock(*descriptor, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK) &&
        is_still_named(*descriptor, name))
        return 0;
    (void)close(*descriptor);
    *descriptor = -1;
    return EEXIST;
}

// Unlike mkstemp, this gives the file the permissions that the user's umask asks for.
static clnet_status create_in(const char *folder, const char *purpose, mode_t mode, char **name,
                              int *descriptor) {
    uint64_t key = XXH3_64bits_withSeed(purpose, strlen(purpose), geteuid());
    int cause = EEXIST;
    for (int attempt = 0; attempt < NAME_ATTEMPTS && cause == EEXIST; attempt++) {
        CN_TRY(cn_path_format(name, "%s/.clnet-%016" PRIx64 "-%d.tmp", folder, key, attempt));
        cause = create_locked(*name, mode, descriptor);
        if (cause == 0)
            return CLNET_OK;
        free(*name);
        *name = NULL;
    }
    return CN_FAIL(CLNET_ERROR_IO, "cannot create a file in the folder %s: %s", folder,
                   cn_errno_phrase(cause).text);
}

// A rename replaces anything, even a device or a file that its owner has protected.
static clnet_status check_replaceable(const char *path, const struct stat *earlier) {
    if (!S_ISREG(earlier->st_mode))
        return CN_FAIL(CLNET_ERROR_IO, "it is %s; name a file",
                       S_ISDIR(earlier->st_mode) ? "a folder" : "a device, pipe or socket");
    return access(path, W_OK) == 0 ? CLNET_OK : fail_with_errno("cannot replace the file");
}

static clnet_status open_temporary(cn_output *output, const char *path) {
    struct stat earlier;
    bool exists = stat(path, &earlier) == 0;
    if (!exists && errno != ENOENT)
        return fail_with_errno("cannot write there");
    if (exists)
        CN_TRY(check_replaceable(path, &earlier));
    output->path = exists ? realpath(path, NULL) : strdup(path);
    if (!output->path)
        return fail_with_errno("cannot resolve the path");
    char *folder = cn_path_folder(output->path);
    if (!folder)
        return CN_OUT_OF_MEMORY();
    int descriptor = -1;
    char *temporary = NULL;
    clnet_status status =
        create_in(folder, cn_path_name(output->path), 0666, &temporary, &descriptor);
    free(folder);
    CN_TRY(status);
    if (exists) // some file systems have no permissions, so this may fail
        (void)fchmod(descriptor, earlier.st_mode & 0777);
    output->stream = fdopen(descriptor, "wb");
    if (output->stream) {
        output->temporary = temporary;
        return CLNET_OK;
    }
    (void)unlink(temporary);
    free(temporary);
    (void)close(descriptor);
    return CN_OUT_OF_MEMORY();
}

clnet_status cn_output_open(cn_output *output, const char *path) {
    *output = (cn_output){0};
    if (!path || !*path)
        return CN_FAIL(CLNET_ERROR_IO, "the path of an output file is empty");
    clnet_status status = open_temporary(output, path);
    if (status != CLNET_OK) {
        cn_output_abandon(output);
        (void)cn_error_at(status, "%s", path);
    }
    return status;
}

clnet_status cn_output_check(const char *path) {
    cn_output output;
    clnet_status status = cn_output_open(&output, path);
    cn_output_abandon(&output);
    return status == CLNET_ERROR_IO ? CLNET_ERROR_INPUT : status;
}

clnet_status cn_output_write(cn_output *output, const void *data, size_t bytes) {
    if (bytes == 0 || fwrite(data, 1, bytes, output->stream) == bytes)
        return CLNET_OK;
    return cn_error_at(fail_with_errno("cannot write"), "%s", output->path);
}

// Makes the rename survive a power cut. The file is in place already, so a failure changes nothing.
static void sync_folder_of(const char *path) {
    char *folder = cn_path_folder(path);
    int descriptor = folder ? open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC) : -1;
    free(folder);
    if (descriptor >= 0) {
        (void)fsync(descriptor);
        (void)close(descriptor);
    }
}

static clnet_status move_into_place(cn_output *output) {
    if (fflush(output->stream) != 0 || (fsync(fileno(output->stream)) != 0 && errno != EINVAL))
        return fail_with_errno("cannot write");
    if (ferror(output->stream))
        return CN_FAIL(CLNET_ERROR_IO, "an earlier write failed");
    // Some file systems report a failure only on closing. The stream stays open, for its lock.
    int twin = fcntl(fileno(output->stream), F_DUPFD_CLOEXEC, 0);
    if (twin < 0 || close(twin) != 0)
        return fail_with_errno("cannot write");
    // Locks may not reach from one machine of a cluster to another.
    if (!is_still_named(fileno(output->stream), output->temporary))
        return CN_FAIL(CLNET_ERROR_IO,
                       "its temporary file was removed; is another run writing it?");
    if (rename(output->temporary, output->path) != 0)
        return fail_with_errno("cannot move the new file into place");
    free(output->temporary);
    output->temporary = NULL;
    sync_folder_of(output->path);
    return CLNET_OK;
}

clnet_status cn_output_commit(cn_output *output) {
    clnet_status status = cn_error_at(move_into_place(output), "%s", output->path);
    cn_output_abandon(output);
    return status;
}

void cn_output_abandon(cn_output *output) {
    if (output->stream && output->temporary &&
        is_still_named(fileno(output->stream), output->temporary))
        (void)unlink(output->temporary);
    if (output->stream)
        (void)fclose(output->stream);
    free(output->temporary);
    free(output->path);
    *output = (cn_output){0};
}

clnet_status cn_output_replace(const char *path, const void *data, size_t bytes) {
    cn_output output;
    CN_TRY(cn_output_open(&output, path));
    clnet_status status = cn_output_write(&output, data, bytes);
    if (status == CLNET_OK)
        return cn_output_commit(&output);
    cn_output_abandon(&output);
    return status;
}

static clnet_status open_nameless(const char *folder, int *descriptor) {
    char *name = NULL;
    CN_TRY(create_in(folder, "", 0600, &name, descriptor));
    (void)unlink(name);
    free(name);
    return CLNET_OK;
}

clnet_status cn_scratch_open(const char *beside, int *descriptor) {
    char *folder = beside ? cn_path_folder(beside) : strdup(cn_temporary_folder());
    clnet_status status = folder ? open_nameless(folder, descriptor) : CN_OUT_OF_MEMORY();
    free(folder);
    return status;
}

clnet_status cn_file_write_at(int descriptor, int64_t offset, const void *data, size_t bytes) {
    for (size_t done = 0; done < bytes;) {
        ssize_t moved =
            pwrite(descriptor, (const char *)data + done, bytes - done, offset + (int64_t)done);
        if (moved < 0 && errno != EINTR)
            return fail_with_errno("cannot write");
        done += moved > 0 ? (size_t)moved : 0;
    }
    return CLNET_OK;
}

clnet_status cn_file_read_at(int descriptor, int64_t offset, void *data, size_t bytes) {
    for (size_t done = 0; done < bytes;) {
        ssize_t moved =
            pread(descriptor, (char *)data + done, bytes - done, offset + (int64_t)done);
        if (moved == 0)
            return CN_FAIL(CLNET_ERROR_IO, "the file ends %zu bytes early", bytes - done);
        if (moved < 0 && errno != EINTR)
            return fail_with_errno("cannot read");
        done += moved > 0 ? (size_t)moved : 0;
    }
    return CLNET_OK;
}

static clnet_status create_one_folder(const char *path) {
    if (mkdir(path, 0700) == 0)
        return CLNET_OK;
    int cause = errno;
    struct stat found;
    if (stat(path, &found) == 0 && S_ISDIR(found.st_mode))
        return CLNET_OK;
    return CN_FAIL(CLNET_ERROR_IO, "cannot create the folder %s: %s", path,
                   cn_errno_phrase(cause).text);
}

clnet_status cn_folder_create(const char *path) {
    char *partial = strdup(path);
    if (!partial)
        return CN_OUT_OF_MEMORY();
    clnet_status status = CLNET_OK;
    for (char *at = partial; status == CLNET_OK && *at; at++) {
        if (*at != '/' || at == partial)
            continue;
        *at = '\0';
        status = create_one_folder(partial);
        *at = '/';
    }
    free(partial);
    return status == CLNET_OK ? create_one_folder(path) : status;
}

clnet_status cn_folder_check(const char *path) {
    char *folder = strdup(path);
    while (folder && access(folder, F_OK) != 0 && errno == ENOENT && strcmp(folder, ".") != 0) {
        char *above = cn_path_folder(folder);
        free(folder);
        folder = above;
    }
    int descriptor = -1;
    clnet_status status = folder ? open_nameless(folder, &descriptor) : CN_OUT_OF_MEMORY();
    free(folder);
    if (status == CLNET_OK)
        (void)close(descriptor);
    return status;
}
