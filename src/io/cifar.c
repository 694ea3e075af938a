#include "io/cifar.h"

#include "base/warning.h"
#include "io/file.h"

#include <dirent.h>
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>

enum { COLOURS = 3, SIDE = 32, IMAGE_BYTES = COLOURS * SIDE * SIDE, MOST_BATCHES = 999 };

typedef struct {
    const char *folder;
    cn_arena *arena;
} finder;

static const char *path_of(const finder *in, const char *name) {
    const char *slash = in->folder[strlen(in->folder) - 1] == '/' ? "" : "/";
    return cn_arena_format(in->arena, "%s%s%s", in->folder, slash, name);
}

// Does nothing if there is no such file.
static clnet_status add_file(const finder *in, const char *name, cn_cifar_part *part) {
    const char *path = path_of(in, name);
    if (!path)
        return CLNET_ERROR_MEMORY;
    struct stat facts;
    if (lstat(path, &facts) != 0 && errno == ENOENT)
        return CLNET_OK;
    if (stat(path, &facts) != 0)
        return CN_FAIL(CLNET_ERROR_INPUT, "%s: %s", path, cn_errno_phrase(errno).text);
    if (!S_ISREG(facts.st_mode))
        return CN_FAIL(CLNET_ERROR_INPUT, "%s: this is not a regular file", path);
    int record_bytes = part->label_bytes + IMAGE_BYTES;
    if (facts.st_size == 0 || facts.st_size % record_bytes != 0)
        return CN_FAIL(CLNET_ERROR_INPUT,
                       "%s: the file is truncated, or no binary batch of CIFAR-%d: it has %" PRId64
                       " bytes, and a record has %d",
                       path, part->label_bytes == 1 ? 10 : 100, (int64_t)facts.st_size,
                       record_bytes);
    cn_cifar_file file = {path, facts.st_size / record_bytes};
    part->records = cn_size_sum(part->records, file.records);
    part->place = part->place ? path_of(in, "data_batch_*.bin") : path;
    return part->place ? CN_PUSH(in->arena, part->files, file) : CLNET_ERROR_MEMORY;
}

static int64_t highest_batch(const char *folder) {
    DIR *listing = opendir(folder);
    if (!listing)
        return MOST_BATCHES;
    int64_t highest = 0;
    const size_t stem = strlen("data_batch_");
    for (const struct dirent *entry; (entry = readdir(listing));)
        if (strncasecmp(entry->d_name, "data_batch_", stem) == 0)
            highest = cn_max(highest, strtol(entry->d_name + stem, NULL, 10));
    (void)closedir(listing);
    return highest;
}

static clnet_status add_batches(const finder *in, cn_cifar_part *part) {
    int64_t highest = highest_batch(in->folder);
    for (int number = 1, last = 0; number <= cn_min(highest, MOST_BATCHES); number++) {
        int before = part->files.count;
        CN_TRY(add_file(in, cn_phrase_of("data_batch_%d.bin", number).text, part));
        if (part->files.count == before)
            continue;
        if (number > last + 1)
            cn_warn("%s: data_batch_%d.bin is missing", in->folder, last + 1);
        last = number;
    }
    if (part->place && highest > MOST_BATCHES)
        return CN_FAIL(CLNET_ERROR_INPUT,
                       "%s: the batches are numbered past %d; join some of them into one file",
                       in->folder, MOST_BATCHES);
    return CLNET_OK;
}

clnet_status cn_cifar_find(const char *folder, cn_arena *arena, cn_cifar *cifar) {
    const finder in = {folder, arena};
    cn_cifar_part ten = {.label_bytes = 1};
    cn_cifar_part hundred = {.label_bytes = 2};
    CN_TRY(add_batches(&in, &ten));
    CN_TRY(add_file(&in, "train.bin", &hundred));
    if (ten.place && hundred.place)
        return CN_FAIL(CLNET_ERROR_INPUT, "there are both %s and %s; keep one data set in a folder",
                       ten.place, hundred.place);
    cn_cifar_part train = ten.place ? ten : hundred;
    *cifar = (cn_cifar){{train, {.label_bytes = train.label_bytes}}};
    cn_cifar_part *test = &cifar->parts[CLNET_DATA_TEST];
    if (!hundred.place) {
        test->label_bytes = ten.label_bytes;
        CN_TRY(add_file(&in, "test_batch.bin", test));
    }
    if (ten.place || test->place)
        return CLNET_OK;
    test->label_bytes = hundred.label_bytes;
    return add_file(&in, "test.bin", test);
}

cn_array cn_cifar_describe(const cn_cifar_part *part, bool labels) {
    return labels ? (cn_array){CLNET_F32, CN_SHAPE(part->records), NULL}
                  : (cn_array){CLNET_U8, CN_SHAPE(part->records, COLOURS, SIDE, SIDE), NULL};
}

static clnet_status read_records(FILE *stream, int label_bytes, int64_t first, int64_t count,
                                 const cn_array *array) {
    unsigned char record[2 + IMAGE_BYTES];
    for (int64_t i = first; i < first + count; i++) {
        if (fread(record, (size_t)label_bytes + IMAGE_BYTES, 1, stream) != 1)
            return CN_FAIL(CLNET_ERROR_INPUT, "cannot read it: %s",
                           ferror(stream) ? cn_errno_phrase(errno).text : "it has become shorter");
        if (array->type == CLNET_F32)
            ((float *)array->data)[i] = record[label_bytes - 1];
        else
            memcpy((char *)array->data + i * IMAGE_BYTES, record + label_bytes, IMAGE_BYTES);
    }
    return CLNET_OK;
}

clnet_status cn_cifar_read(const cn_cifar_part *part, cn_arena *arena, cn_array *array) {
    CN_TRY(cn_array_allocate(array, arena));
    int64_t first = 0;
    CN_EACH (file, part->files) {
        FILE *stream = fopen(file->path, "rbe");
        if (!stream)
            return CN_FAIL(cn_errno_status(CLNET_ERROR_INPUT), "%s: cannot open it: %s", file->path,
                           cn_errno_phrase(errno).text);
        clnet_status status = read_records(stream, part->label_bytes, first, file->records, array);
        (void)fclose(stream);
        CN_TRY(cn_error_at(status, "%s", file->path));
        first += file->records;
    }
    return CLNET_OK;
}
