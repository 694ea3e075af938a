#include "ranking.h"
#include "report.h"

#include <inttypes.h>
#include <string.h>

enum { MOST_ROWS = 50, ROWS_OF_A_LONG_TABLE = 30 };
enum { PAGE_WIDTH = 100, MOST_LETTERS = 26, MOST_MISTAKES = 15, NAME_BYTES = 84 };

typedef struct {
    char text[NAME_BYTES];
} words;

static int wider(int a, int b) {
    return a > b ? a : b;
}

static int digits_of(uint64_t number) {
    return snprintf(NULL, 0, "%" PRIu64, number);
}

// ---- The table

static words shape_of(const clnet_sweep_member *member) {
    words shape = {"none"};
    if (member->depth > 0)
        (void)snprintf(shape.text, sizeof shape.text, "%" PRId64 " x %" PRId64, member->depth,
                       member->width);
    return shape;
}

static void print_row(const sweep_results *results, int place, int seed_width) {
    const clnet_sweep_member *member = &results->members[place];
    printf("%4d %9s %8.3g  %*" PRIu64 " %10" PRId64 " %7" PRId64, place + 1, shape_of(member).text,
           member->learning_rate, seed_width, member->seed, member->parameters, member->epochs);
    if (!has_scores(member)) {
        printf("  %s\n", member->diverged ? "diverged" : "not started");
        return;
    }
    printf(" %5" PRId64, member->best_epoch);
    if (results->classes > 0)
        printf(" %10.2f%% %9.4g %7.2f%% %9.4g", 100 * member->validation_accuracy,
               member->validation_loss, 100 * member->test_accuracy, member->test_loss);
    else
        printf(" %15.5g %11.5g", member->validation_loss, member->test_loss);
    printf("%s\n", member->diverged ? "  then diverged" : "");
}

static void print_table(const sweep_results *results) {
    int shown = results->count <= MOST_ROWS ? results->count : ROWS_OF_A_LONG_TABLE;
    int seed_width = (int)strlen("seed");
    for (int place = 0; place < shown; place++)
        seed_width = wider(seed_width, digits_of(results->members[place].seed));
    printf("rank    hidden     rate  %*s parameters  epochs  kept  %s\n", seed_width, "seed",
           results->classes > 0 ? "validation      loss     test      loss"
                                : "validation MSE    test MSE");
    for (int place = 0; place < shown; place++)
        print_row(results, place, seed_width);
    if (shown < results->count)
        printf("and %d more, which --json lists\n", results->count - shown);
}

static void print_best(const sweep_results *results) {
    const clnet_sweep_member *best = results->members;
    words layers = {"no hidden layer"};
    if (best->depth > 0)
        (void)snprintf(layers.text, sizeof layers.text, "%" PRId64 " hidden layer%s of %" PRId64,
                       best->depth, best->depth == 1 ? "" : "s", best->width);
    print_field("best", "%s, rate %g, seed %" PRIu64 ", as it was after epoch %" PRId64,
                layers.text, best->learning_rate, best->seed, best->best_epoch);
    if (results->classes > 0)
        print_field("accuracy",
                    "%.2f%% on the validation part, which ranks; %.2f%% on the test part",
                    100 * best->validation_accuracy, 100 * best->test_accuracy);
    else
        print_field("MSE", "%.5g on the validation part, which ranks; %.5g on the test part",
                    best->validation_loss, best->test_loss);
}

static void print_summary(const sweep_results *results) {
    int diverged = 0;
    for (int place = 0; place < results->count; place++)
        diverged += results->members[place].diverged;
    print_best(results);
    if (diverged > 0)
        print_field("diverged", "%d of %d networks; a lower --lr may help", diverged,
                    results->count);
    print_field("examples",
                "%" PRId64 " for training, %" PRId64 " for validation, %" PRId64 " for the test",
                clnet_ranking_rows(results->ranking, CLNET_SWEEP_TRAIN, NULL),
                clnet_ranking_rows(results->ranking, CLNET_SWEEP_VALIDATION, NULL),
                clnet_ranking_rows(results->ranking, CLNET_SWEEP_TEST, NULL));
}

// ---- The confusion matrix

static words name_of(const sweep_results *results, int index) {
    words name;
    clnet_printable_name(clnet_ranking_class_name(results->ranking, index), name.text,
                         sizeof name.text);
    return name;
}

// The widest count, or 1.
static int count_width(const sweep_results *results) {
    int width = 1;
    for (int actual = 0; actual < results->classes; actual++)
        width = wider(width, digits_of((uint64_t)confusion_row_total(results, actual)));
    return width;
}

// Only ASCII has a width that every terminal agrees on, so other names count as too wide.
static int name_width(const sweep_results *results) {
    int width = 1;
    for (int i = 0; i < results->classes; i++) {
        words name = name_of(results, i);
        for (const char *at = name.text; *at; at++)
            if ((unsigned char)*at > 127)
                return PAGE_WIDTH;
        width = wider(width, (int)strlen(name.text));
    }
    return width;
}

static words key_of(const sweep_results *results, int index, bool lettered) {
    return lettered ? (words){{(char)('a' + index)}} : name_of(results, index);
}

// If `lettered`, letters head the rows and columns, and each row ends with its name.
static void print_matrix(const sweep_results *results, int width, bool lettered) {
    printf("The best network on the test part, with a row for each class and a column for each "
           "prediction:\n%*s",
           width, "");
    for (int predicted = 0; predicted < results->classes; predicted++)
        printf("  %*s", width, key_of(results, predicted, lettered).text);
    printf("   right\n");
    for (int actual = 0; actual < results->classes; actual++) {
        printf("%*s", width, key_of(results, actual, lettered).text);
        for (int predicted = 0; predicted < results->classes; predicted++) {
            int64_t count = clnet_ranking_confusion(results->ranking, actual, predicted);
            if (count > 0)
                printf("  %*" PRId64, width, count);
            else
                printf("  %*s", width, ".");
        }
        double total = (double)confusion_row_total(results, actual);
        if (total > 0)
            printf("  %5.1f%%",
                   100 * (double)clnet_ranking_confusion(results->ranking, actual, actual) / total);
        else
            printf("%8s", "-");
        printf("%s%s\n", lettered ? "  " : "", lettered ? name_of(results, actual).text : "");
    }
}

typedef struct {
    int64_t count;
    int actual;
    int predicted;
} mistake;

// Keeps the list sorted, commonest first. It has a spare place at its end.
static void note_mistake(mistake commonest[MOST_MISTAKES + 1], mistake found) {
    int place = MOST_MISTAKES;
    for (; place > 0 && commonest[place - 1].count < found.count; place--)
        commonest[place] = commonest[place - 1];
    commonest[place] = found;
}

static void print_mistakes(const sweep_results *results) {
    mistake commonest[MOST_MISTAKES + 1] = {{0}};
    for (int actual = 0; actual < results->classes; actual++)
        for (int predicted = 0; predicted < results->classes; predicted++)
            if (predicted != actual)
                note_mistake(commonest,
                             (mistake){clnet_ranking_confusion(results->ranking, actual, predicted),
                                       actual, predicted});
    printf("The confusion matrix of %d classes is too wide to print; --json and --plot have it.\n"
           "The best network%s\n",
           results->classes,
           commonest->count > 0 ? "'s commonest mistakes on the test part:"
                                : " made no mistake on the test part.");
    for (const mistake *one = commonest; one < commonest + MOST_MISTAKES && one->count > 0; one++)
        printf("%6" PRId64 " of \"%s\" taken for \"%s\"\n", one->count,
               name_of(results, one->actual).text, name_of(results, one->predicted).text);
}

static bool fits_page(const sweep_results *results, int width) {
    return ((int64_t)results->classes + 1) * (width + 2) + (int)strlen("100.0%") <= PAGE_WIDTH;
}

static void print_confusion(const sweep_results *results) {
    int counts = count_width(results);
    int named = wider(counts, name_width(results));
    if (fits_page(results, named))
        print_matrix(results, named, false);
    else if (results->classes <= MOST_LETTERS && fits_page(results, counts))
        print_matrix(results, counts, true);
    else
        print_mistakes(results);
}

void ranking_print(const sweep_results *results) {
    if (results->count == 0)
        return;
    print_table(results);
    printf("\n");
    print_summary(results);
    printf("\n");
    if (results->classes > 0) {
        print_confusion(results);
        printf("\n");
    }
}
