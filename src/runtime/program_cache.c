// An entry is a header and the driver's binary. It appears by a rename, so parallel jobs need no
// lock: a reader sees a whole entry or none, and the last of several writers wins.
#include "runtime/program_cache.h"

#include "base/warning.h"
#include "io/file.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

// It is part of each key, so entries of another layout are never opened.
#define FORMAT "clnet-program-1"

enum { LARGEST_ENTRY = 1 << 30 };

typedef struct {
    char format[sizeof FORMAT];
    cn_cache_key key;
    cn_cache_key checksum; // of the binary: drivers crash on damaged ones
} entry_header;

static cn_cache_key digest(const void *data, size_t bytes) {
    XXH128_canonical_t canonical;
    XXH128_canonicalFromHash(&canonical, XXH3_128bits(data, bytes));
    cn_cache_key key;
    memcpy(key.bytes, canonical.digest, sizeof key.bytes);
    return key;
}

cn_cache_key cn_cache_key_of(const char *identity, const char *options, const char *source) {
    // Each is hashed alone, so that text cannot pass from the end of one to the start of the next.
    const cn_cache_key parts[] = {digest(FORMAT, sizeof FORMAT), digest(identity, strlen(identity)),
                                  digest(options, strlen(options)), digest(source, strlen(source))};
    return digest(parts, sizeof parts);
}

static entry_header header_for(const cn_cache_key *key, const unsigned char *binary, size_t bytes) {
    return (entry_header){FORMAT, *key, digest(binary, bytes)};
}

bool cn_cache_is_off(void) {
    const char *setting = getenv("CLNET_CACHE");
    return setting && strcmp(setting, "off") == 0;
}

bool cn_cache_is_named(void) {
    const char *named = getenv("CLNET_CACHE_DIR");
    return named && *named;
}

static clnet_status find_folder(char **folder) {
    const char *caches = getenv("XDG_CACHE_HOME");
    const char *home = getenv("HOME");
    if (cn_cache_is_named())
        return cn_path_format(folder, "%s", getenv("CLNET_CACHE_DIR"));
    if (caches && *caches == '/') // XDG says to ignore a relative path
        return cn_path_format(folder, "%s/clnet", caches);
    if (home && *home)
        return cn_path_format(folder, "%s/.cache/clnet", home);
    return CN_FAIL(CLNET_ERROR_IO, "HOME is not set");
}

clnet_status cn_cache_path(const cn_cache_key *key, const char *ending, char **path) {
    char *folder = NULL;
    CN_TRY(find_folder(&folder));
    cn_text text = {0};
    cn_text_add(&text, "%s/", folder);
    free(folder);
    for (size_t i = 0; i < sizeof key->bytes; i++)
        cn_text_add(&text, "%02x", key->bytes[i]);
    cn_text_add(&text, "%s", ending);
    return cn_text_finish(&text, path);
}

static clnet_status read_entry(int descriptor, const cn_cache_key *key, unsigned char **binary,
                               size_t *bytes) {
    entry_header header;
    struct stat file;
    if (fstat(descriptor, &file) != 0 || file.st_size <= (off_t)sizeof header ||
        file.st_size > LARGEST_ENTRY)
        return CN_FAIL(CLNET_ERROR_IO, "its size is wrong");
    *bytes = (size_t)file.st_size - sizeof header;
    *binary = malloc(*bytes);
    if (!*binary)
        return CN_OUT_OF_MEMORY();
    CN_TRY(cn_file_read_at(descriptor, 0, &header, sizeof header));
    CN_TRY(cn_file_read_at(descriptor, sizeof header, *binary, *bytes));
    entry_header wanted = header_for(key, *binary, *bytes);
    if (memcmp(&header, &wanted, sizeof header) != 0)
        return CN_FAIL(CLNET_ERROR_IO, "its checksum is wrong");
    return CLNET_OK;
}

unsigned char *cn_cache_load(const cn_cache_key *key, size_t *bytes) {
    if (cn_cache_is_off())
        return NULL;
    char *path = NULL;
    unsigned char *binary = NULL;
    // An entry that cannot be opened is a miss. Storing it then reports what is wrong.
    int descriptor = cn_cache_path(key, ".bin", &path) == CLNET_OK
                         ? open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK)
                         : -1;
    if (descriptor >= 0 && read_entry(descriptor, key, &binary, bytes) != CLNET_OK) {
        cn_warn("the program cache entry %s is damaged (%s), so it is compiled again", path,
                clnet_last_error());
        free(binary);
        binary = NULL;
    }
    if (descriptor >= 0)
        (void)close(descriptor);
    free(path);
    return binary;
}

static bool warn_unless_ok(clnet_status status) {
    if (status != CLNET_OK)
        cn_warn("the program cache cannot be written (%s), so the next run compiles again; set "
                "CLNET_CACHE_DIR to a writable folder",
                clnet_last_error());
    return status == CLNET_OK;
}

clnet_status cn_cache_check(void) {
    if (cn_cache_is_off())
        return CLNET_OK;
    char *folder = NULL;
    clnet_status status = find_folder(&folder);
    if (status == CLNET_OK)
        status = cn_folder_create(folder);
    if (status == CLNET_OK)
        status = cn_folder_check(folder);
    free(folder);
    return status;
}

bool cn_cache_prepare(void) {
    return !cn_cache_is_off() && warn_unless_ok(cn_cache_check());
}

static clnet_status write_entry(cn_output *output, const char *path, const entry_header *header,
                                const unsigned char *binary, size_t bytes) {
    CN_TRY(cn_output_open(output, path));
    CN_TRY(cn_output_write(output, header, sizeof *header));
    CN_TRY(cn_output_write(output, binary, bytes));
    return cn_output_commit(output);
}

void cn_cache_store(const cn_cache_key *key, const unsigned char *binary, size_t bytes) {
    entry_header header = header_for(key, binary, bytes);
    cn_output output = {0};
    char *path = NULL;
    clnet_status status = cn_cache_path(key, ".bin", &path);
    if (status == CLNET_OK)
        status = write_entry(&output, path, &header, binary, bytes);
    cn_output_abandon(&output);
    free(path);
    (void)warn_unless_ok(status);
}

// A pass is an empty file, which cannot be damaged or half written.
static char *pass_path(const cn_cache_key *key) {
    char *path = NULL;
    return !cn_cache_is_off() && cn_cache_path(key, ".passed", &path) == CLNET_OK ? path : NULL;
}

bool cn_cache_has_passed(const cn_cache_key *key) {
    char *path = pass_path(key);
    bool passed = path && access(path, F_OK) == 0;
    free(path);
    return passed;
}

void cn_cache_set_passed(const cn_cache_key *key, bool passed) {
    char *path = pass_path(key);
    if (path && !passed)
        (void)unlink(path);
    if (path && passed && cn_cache_check() == CLNET_OK) {
        int descriptor = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
        if (descriptor >= 0)
            (void)close(descriptor);
    }
    free(path);
}
