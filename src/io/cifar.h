// The binary version of CIFAR-10 and CIFAR-100. Bad files give CLNET_ERROR_INPUT.
#ifndef CN_IO_CIFAR_H
#define CN_IO_CIFAR_H

#include "io/npz.h"

#include <clnet/data.h>

typedef struct {
    const char *path;
    int64_t records;
} cn_cifar_file;

typedef struct {
    const char *place; // for messages; NULL if the folder has no such part
    int label_bytes;   // before each image; the last is the finest class
    int64_t records;
    CN_LIST(cn_cifar_file) files;
} cn_cifar_part;

typedef struct {
    cn_cifar_part parts[CLNET_DATA_TEST + 1];
} cn_cifar;

// Finds data_batch_N.bin and test_batch.bin, or train.bin and test.bin, and checks their sizes.
clnet_status cn_cifar_find(const char *folder, cn_arena *arena, cn_cifar *cifar);

// The images are u8 [records, 3, 32, 32], and the labels f32 [records].
cn_array cn_cifar_describe(const cn_cifar_part *part, bool labels);

// Reads the data of either array.
clnet_status cn_cifar_read(const cn_cifar_part *part, cn_arena *arena, cn_array *array);

#endif
