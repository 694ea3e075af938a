// Running another program, without a shell.
#ifndef RUN_CHILD_H
#define RUN_CHILD_H

#include <stdio.h>

enum { CHILD_STREAMS = 3 };

// `streams` are its standard ones: files, since pipes could fill and block. It keeps ours where one
// is NULL. Returns an errno if it cannot be started, and else 0, with its wait status in `outcome`.
int child_run(char *const *words, FILE *const streams[CHILD_STREAMS], int *outcome);

#endif
