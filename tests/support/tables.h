// Tables from text, and what was read from them as text again.
#ifndef TESTS_SUPPORT_TABLES_H
#define TESTS_SUPPORT_TABLES_H

#include "support/folder.h"

// What reading "t.csv" gave: its error, or a summary such as "a,b > kind {x,y}: 1 2 >0; 3 4 >1;",
// followed by each warning after a "!". It lasts until the next call. `options` needs no size.
const char *table_outcome(const void *bytes, size_t length, clnet_data_options options);

typedef struct {
    const char *text;
    const char *target;
    const char *outcome; // all of a summary with no warning, and else a part
} table_case;

// `options` gives all but the target. Call it in a folder of the test's own.
void check_tables(const table_case *cases, int count, clnet_data_options options);

#endif
