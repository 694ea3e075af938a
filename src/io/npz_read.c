// Finding the arrays in an .npz or .npy file.
#include "base/host_memory.h"
#include "base/index.h"
#include "io/file.h"
#include "io/npy.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zip.h>

enum { LARGEST_DEFLATE_RATIO = 1032, NAMES_LISTED = 8 };

// libzip 1.7 inflates wrongly when asked for 4 GiB at once.
enum { LARGEST_READ = 1 << 24 };

struct cn_npz {
    cn_arena arena;
    const char *path;
    int64_t file_bytes;
    int descriptor;              // of an .npy
    zip_t *archive;              // of an .npz
    CN_LIST(const char *) names; // in the archive's order
    cn_index indices;            // by name
};

// One array being read.
typedef struct {
    const cn_npz *npz;
    zip_file_t *member;
    int64_t offset;
} array_reader;

static clnet_status damaged(zip_error_t *error) {
    if (zip_error_code_zip(error) == ZIP_ER_MEMORY)
        return CN_OUT_OF_MEMORY();
    return CN_FAIL(CLNET_ERROR_INPUT, "it is truncated or damaged (%s); save or copy it again",
                   zip_error_strerror(error));
}

static clnet_status add_name(cn_npz *npz, const char *name) {
    if (cn_npz_has(npz, name))
        return CN_FAIL(CLNET_ERROR_INPUT, "two arrays are named \"%s\"; save it again", name);
    CN_TRY(cn_index_add(&npz->indices, &npz->arena, name, strlen(name), npz->names.count));
    return CN_PUSH(&npz->arena, npz->names, name);
}

static clnet_status list_members(cn_npz *npz) {
    zip_int64_t count = zip_get_num_entries(npz->archive, 0);
    for (zip_int64_t i = 0; i < count; i++) {
        const char *member = zip_get_name(npz->archive, (zip_uint64_t)i, 0);
        if (!member)
            return damaged(zip_get_error(npz->archive));
        char *name = cn_arena_string(&npz->arena, member);
        if (!name)
            return CLNET_ERROR_MEMORY;
        char *dot = strrchr(name, '.');
        if (dot && strcmp(dot, ".npy") == 0)
            *dot = '\0';
        CN_TRY(add_name(npz, name));
    }
    return CLNET_OK;
}

static clnet_status open_archive(cn_npz *npz) {
    int code = 0;
    npz->archive = zip_fdopen(npz->descriptor, 0, &code);
    if (npz->archive) {
        npz->descriptor = -1; // libzip has closed it
        return list_members(npz);
    }
    zip_error_t error;
    zip_error_init_with_code(&error, code);
    clnet_status status = damaged(&error);
    zip_error_fini(&error);
    return status;
}

static clnet_status open_file(cn_npz *npz, const char *path) {
    npz->path = cn_arena_string(&npz->arena, path);
    if (!npz->path)
        return CLNET_ERROR_MEMORY;
    struct stat file;
    npz->descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK); // a pipe must not block
    if (npz->descriptor < 0 || fstat(npz->descriptor, &file) != 0)
        return CN_FAIL(CLNET_ERROR_INPUT, "cannot read it: %s", cn_errno_phrase(errno).text);
    if (!S_ISREG(file.st_mode))
        return CN_FAIL(CLNET_ERROR_INPUT, "it is not a file; name an .npz or .npy file");
    npz->file_bytes = file.st_size;
    char magic[CN_NPY_MAGIC_BYTES];
    if (cn_file_read_at(npz->descriptor, 0, magic, sizeof magic) != CLNET_OK)
        return CN_FAIL(CLNET_ERROR_INPUT, "it is empty or truncated; save or copy it again");
    if (memcmp(magic, CN_NPY_MAGIC, sizeof magic) == 0)
        return add_name(npz, "");
    if (memcmp(magic, "PK", 2) == 0)
        return open_archive(npz);
    if (memcmp(magic, "version https://git-lfs", sizeof magic) == 0)
        return CN_FAIL(CLNET_ERROR_INPUT, "it is text, as a Git LFS pointer is; run git lfs pull");
    return CN_FAIL(CLNET_ERROR_INPUT,
                   "it is not an .npz or .npy file; write it with numpy.savez or numpy.save");
}

clnet_status cn_npz_open(const char *path, cn_npz **npz) {
    *npz = calloc(1, sizeof **npz);
    if (!*npz)
        return CN_OUT_OF_MEMORY();
    (*npz)->descriptor = -1;
    clnet_status status = open_file(*npz, path);
    if (status != CLNET_OK) {
        cn_npz_close(*npz);
        *npz = NULL;
        (void)cn_error_at(status, "%s", path);
    }
    return status;
}

void cn_npz_close(cn_npz *npz) {
    if (!npz)
        return;
    if (npz->archive)
        zip_discard(npz->archive);
    if (npz->descriptor >= 0)
        (void)close(npz->descriptor);
    cn_arena_free(&npz->arena);
    free(npz);
}

int cn_npz_count(const cn_npz *npz) {
    return npz->names.count;
}

const char *cn_npz_name(const cn_npz *npz, int index) {
    return npz->names.items[index];
}

const char *cn_npz_comment(const cn_npz *npz) {
    const char *comment =
        npz->archive ? zip_get_archive_comment(npz->archive, NULL, ZIP_FL_ENC_RAW) : NULL;
    return comment ? comment : "";
}

static int index_of(const cn_npz *npz, const char *name) {
    if (!name)
        return npz->names.count == 1 ? 0 : -1;
    return cn_index_find(&npz->indices, name, strlen(name));
}

bool cn_npz_has(const cn_npz *npz, const char *name) {
    return index_of(npz, name) >= 0;
}

static clnet_status missing(const cn_npz *npz, const char *name) {
    if (!npz->archive)
        return CN_FAIL(CLNET_ERROR_INPUT,
                       "%s: no array \"%s\", since an .npy file holds one array with no name; "
                       "write named arrays with numpy.savez",
                       npz->path, name);
    cn_suggestion suggestion = {.given = name ? name : ""};
    cn_phrase held = cn_phrase_of("%s", npz->names.count ? "" : "none");
    for (int i = 0; i < npz->names.count; i++) {
        cn_suggestion_consider(&suggestion, npz->names.items[i]);
        if (i <= NAMES_LISTED)
            held = cn_phrase_of("%s%s%s", held.text, i ? ", " : "",
                                i < NAMES_LISTED ? npz->names.items[i] : "...");
    }
    if (!name)
        return CN_FAIL(CLNET_ERROR_INPUT, "%s: name one of its arrays; it holds %s", npz->path,
                       held.text);
    return CN_FAIL(CLNET_ERROR_INPUT, "%s: no array \"%s\"%s; it holds %s", npz->path, name,
                   cn_suggestion_phrase(&suggestion).text, held.text);
}

static clnet_status read_plain(void *context, void *buffer, size_t bytes) {
    array_reader *reader = context;
    if (cn_file_read_at(reader->npz->descriptor, reader->offset, buffer, bytes) != CLNET_OK)
        return CLNET_ERROR_INPUT;
    reader->offset += (int64_t)bytes;
    return CLNET_OK;
}

static clnet_status read_member(void *context, void *buffer, size_t bytes) {
    const array_reader *reader = context;
    for (size_t done = 0; done < bytes;) {
        size_t wanted = bytes - done < LARGEST_READ ? bytes - done : LARGEST_READ;
        zip_int64_t moved = zip_fread(reader->member, (char *)buffer + done, wanted);
        if (moved < 0)
            return damaged(zip_file_get_error(reader->member));
        if (moved == 0)
            return CN_FAIL(CLNET_ERROR_INPUT, "it is truncated; save or copy it again");
        done += (size_t)moved;
    }
    return CLNET_OK;
}

// libzip compares the checksum only when it meets the member's end.
static clnet_status check_end(const array_reader *reader) {
    char extra = 0;
    zip_int64_t moved = zip_fread(reader->member, &extra, 1);
    if (moved > 0)
        return CN_FAIL(CLNET_ERROR_INPUT,
                       "it holds more data than its shape allows; save it again");
    return moved == 0 ? CLNET_OK : damaged(zip_file_get_error(reader->member));
}

// An archive may claim any size, so the claim is held against the bytes that really exist.
static clnet_status open_member(array_reader *reader, int index, cn_npy_source *source) {
    zip_t *archive = reader->npz->archive;
    zip_stat_t member;
    if (zip_stat_index(archive, (zip_uint64_t)index, 0, &member) != 0)
        return damaged(zip_get_error(archive));
    if (member.comp_method != ZIP_CM_STORE && member.comp_method != ZIP_CM_DEFLATE)
        return CN_FAIL(CLNET_ERROR_INPUT, "it is compressed by a method that NumPy does not "
                                          "write; save it with numpy.savez_compressed");
    int64_t ratio = member.comp_method == ZIP_CM_STORE ? 1 : LARGEST_DEFLATE_RATIO;
    if (member.comp_size > (uint64_t)reader->npz->file_bytes ||
        member.size > (uint64_t)cn_size_product((int64_t)member.comp_size, ratio))
        return CN_FAIL(CLNET_ERROR_INPUT,
                       "it is damaged: it claims %s, more than the file can hold; save it again",
                       cn_bytes_phrase((double)member.size).text);
    reader->member = zip_fopen_index(archive, (zip_uint64_t)index, 0);
    if (!reader->member)
        return damaged(zip_get_error(archive));
    *source = (cn_npy_source){read_member, reader, (int64_t)member.size};
    return CLNET_OK;
}

// With no arena, only describes the array.
static clnet_status read_array(array_reader *reader, int index, cn_arena *arena, cn_array *array) {
    cn_npy_source source = {read_plain, reader, reader->npz->file_bytes};
    if (reader->npz->archive)
        CN_TRY(open_member(reader, index, &source));
    cn_npy_header header;
    CN_TRY(cn_npy_read_header(&source, &header));
    array->shape = header.shape;
    if (!arena) {
        array->type = cn_npy_natural_type(&header);
        return CLNET_OK;
    }
    cn_phrase subject = cn_phrase_of("as %s, the shape %s needs", cn_type_name(array->type),
                                     cn_shape_phrase(&array->shape).text);
    CN_TRY(cn_host_memory_check(cn_array_bytes(array), subject.text));
    CN_TRY(cn_array_allocate(array, arena));
    CN_TRY(cn_npy_read_elements(&source, &header, array));
    return reader->member ? check_end(reader) : CLNET_OK;
}

clnet_status cn_npz_read(cn_npz *npz, const char *name, clnet_type type, cn_arena *arena,
                         cn_array *array) {
    *array = (cn_array){.type = type};
    int index = index_of(npz, name);
    if (index < 0)
        return missing(npz, name);
    array_reader reader = {.npz = npz};
    clnet_status status = read_array(&reader, index, arena, array);
    if (reader.member)
        (void)zip_fclose(reader.member);
    if (npz->archive)
        return cn_error_at(status, "%s: array \"%s\"", npz->path, npz->names.items[index]);
    return cn_error_at(status, "%s", npz->path);
}

clnet_status cn_npz_describe(cn_npz *npz, const char *name, cn_array *array) {
    return cn_npz_read(npz, name, CLNET_F32, NULL, array);
}
