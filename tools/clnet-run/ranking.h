// What a sweep found, as text, as JSON and as a picture.
#ifndef RUN_RANKING_H
#define RUN_RANKING_H

#include "failure.h"

#include <jansson.h>

typedef struct {
    clnet_ranking *ranking;      // NULL if the sweep was interrupted before any network had scores
    clnet_sweep_member *members; // best first
    int count;
    int classes; // 0 in a fit of numbers
} sweep_results;

// False if it diverged and kept no weights, or an interrupt came before its first epoch.
bool has_scores(const clnet_sweep_member *member);

// The test examples of a class.
int64_t confusion_row_total(const sweep_results *results, int actual);

// The keys that a sweep adds to the report. NULL when out of memory.
json_t *json_of_ranking(const sweep_results *results);

// The table, the best network and its confusion matrix, and a blank line.
void ranking_print(const sweep_results *results);

// The grid of validation scores for each learning rate, and the confusion matrix.
clnet_status ranking_plot_draw(const sweep_results *results, const char *path);

#endif
