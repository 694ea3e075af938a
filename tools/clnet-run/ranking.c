#include "ranking.h"

#include "report.h"

#include <math.h>

bool has_scores(const clnet_sweep_member *member) {
    return !isnan(member->validation_loss);
}

int64_t confusion_row_total(const sweep_results *results, int actual) {
    int64_t total = 0;
    for (int predicted = 0; predicted < results->classes; predicted++)
        total += clnet_ranking_confusion(results->ranking, actual, predicted);
    return total;
}

// Jansson's integers are signed, so a seed past them goes as its digits.
static json_t *json_of_seed(uint64_t seed) {
    return seed <= INT64_MAX ? json_integer((json_int_t)seed)
                             : json_sprintf("%llu", (unsigned long long)seed);
}

static json_t *json_of_member(const clnet_sweep_member *member) {
    json_t *hidden = json_array();
    for (int64_t layer = 0; layer < member->depth; layer++)
        hidden = appended(hidden, json_integer(member->width));
    json_t *best_epoch = member->best_epoch ? json_integer(member->best_epoch) : json_null();
    // clang-format off
    return json_pack("{so so sf sI sI so sb so so so so}",
                     "hidden", hidden,
                     "seed", json_of_seed(member->seed),
                     "learning_rate", member->learning_rate,
                     "parameters", (json_int_t)member->parameters,
                     "epochs", (json_int_t)member->epochs,
                     "best_epoch", best_epoch,
                     "diverged", member->diverged,
                     "validation_accuracy", json_of_number(member->validation_accuracy),
                     "validation_loss", json_of_number(member->validation_loss),
                     "test_accuracy", json_of_number(member->test_accuracy),
                     "test_loss", json_of_number(member->test_loss));
    // clang-format on
}

static json_t *json_of_classes(const sweep_results *results) {
    json_t *names = results->classes > 0 ? json_array() : json_null();
    for (int i = 0; i < results->classes; i++)
        names = appended(names, json_of_text(clnet_ranking_class_name(results->ranking, i)));
    return names;
}

static json_t *json_of_confusion(const sweep_results *results) {
    if (results->classes == 0)
        return json_null();
    json_t *rows = json_array();
    for (int actual = 0; actual < results->classes; actual++) {
        json_t *row = json_array();
        for (int predicted = 0; predicted < results->classes; predicted++)
            row = appended(
                row, json_integer(clnet_ranking_confusion(results->ranking, actual, predicted)));
        rows = appended(rows, row);
    }
    return rows;
}

static json_t *json_of_split(const clnet_ranking *ranking) {
    if (!ranking)
        return json_null();
    // clang-format off
    return json_pack("{sI sI sI}",
                     "training", (json_int_t)clnet_ranking_rows(ranking, CLNET_SWEEP_TRAIN, NULL),
                     "validation", (json_int_t)clnet_ranking_rows(ranking, CLNET_SWEEP_VALIDATION, NULL),
                     "test", (json_int_t)clnet_ranking_rows(ranking, CLNET_SWEEP_TEST, NULL));
    // clang-format on
}

json_t *json_of_ranking(const sweep_results *results) {
    json_t *models = json_array();
    for (int place = 0; place < results->count; place++)
        models = appended(models, json_of_member(&results->members[place]));
    // clang-format off
    return json_pack("{so so so so}",
                     "models", models,
                     "split", json_of_split(results->ranking),
                     "classes", json_of_classes(results),
                     "confusion", json_of_confusion(results));
    // clang-format on
}
