// Tables of examples, as spreadsheets and scripts save them. See docs/tables.md.
#ifndef CN_IO_TABLE_H
#define CN_IO_TABLE_H

#include "io/dataset.h"

#include <stdio.h>

// Fills `data`, which starts as {0}, from the rest of the stream. `options` is whole and checked.
// `path` is only for messages.
clnet_status cn_table_read(FILE *stream, const char *path, const clnet_data_options *options,
                           clnet_data *data);

#endif
