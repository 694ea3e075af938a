#include "options.h"

#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { LONGEST_OPTION = 63 };

// Finds `given` among the names, or fails with the nearest of them.
static clnet_status find_name(const char *what, const char *given, int count,
                              const char *const *names, int *index) {
    for (*index = 0; *index < count; ++*index)
        if (names[*index] && strcmp(names[*index], given) == 0)
            return CLNET_OK;
    const char *nearest = clnet_nearest_name(given, count, names);
    if (nearest)
        return BAD_USAGE("no %s \"%s\" (did you mean \"%s\"?)", what, given, nearest);
    return BAD_USAGE("no %s \"%s\"; see clnet-run --help", what, given);
}

static clnet_status bad_value(const option_row *option, const char *value, const char *wanted) {
    return BAD_USAGE("%s takes %s, not \"%s\"", option->name, wanted, value);
}

static bool read_whole(const char *text, uint64_t *number) {
    errno = 0;
    *number = strtoull(text, NULL, 10);
    return errno == 0 && text[strspn(text, "0123456789")] == '\0';
}

static bool read_real(const char *text, double *number) {
    char *end = NULL;
    *number = strtod(text, &end);
    return *end == '\0' && isfinite(*number);
}

static clnet_status store_number(const option_row *option, const char *value, void *field) {
    uint64_t whole = 0;
    uint64_t least = option->kind == COUNT_FROM_1;
    double *real = field;
    switch (option->kind) {
    case SEED:
        return read_whole(value, field)
                   ? CLNET_OK
                   : bad_value(option, value, "a whole number from 0 to 2^64 - 1");
    case COUNT_FROM_0:
    case COUNT_FROM_1:
        if (!read_whole(value, &whole) || whole < least || whole > INT64_MAX)
            return bad_value(option, value,
                             least ? "a whole number from 1" : "a whole number from 0");
        *(int64_t *)field = (int64_t)whole;
        return CLNET_OK;
    case FRACTION:
        return read_real(value, real) && *real >= 0 && *real < 1
                   ? CLNET_OK
                   : bad_value(option, value, "a number from 0 to below 1");
    default:
        return read_real(value, real) && *real > 0 ? CLNET_OK
                                                   : bad_value(option, value, "a number above 0");
    }
}

static clnet_status lengthen(const option_row *option, number_list *list) {
    if (list->count++ == LONGEST_LIST)
        return BAD_USAGE("%s takes at most %d numbers", option->name, LONGEST_LIST);
    return CLNET_OK;
}

// Adds "4", or all of "1-3".
static clnet_status add_counts(const option_row *option, const char *value, char *item,
                               number_list *list) {
    uint64_t least = option->kind == COUNTS_FROM_1;
    uint64_t first = 0;
    uint64_t last = 0;
    char *dash = strchr(item, '-');
    const char *end = dash ? dash + 1 : item;
    if (dash)
        *dash = '\0';
    if (!*item || !*end || !read_whole(item, &first) || !read_whole(end, &last) || first < least ||
        last < first || last > INT64_MAX)
        return bad_value(option, value,
                         least ? "whole numbers from 1, as in 8,16 or 5-10"
                               : "whole numbers from 0, as in 1,2,4 or 1-3");
    for (uint64_t number = first; number <= last; number++) {
        TRY(lengthen(option, list));
        list->wholes[list->count - 1] = (int64_t)number;
    }
    return CLNET_OK;
}

static clnet_status add_positive(const option_row *option, const char *value, const char *item,
                                 number_list *list) {
    double number = 0;
    if (!read_real(item, &number) || number <= 0)
        return bad_value(option, value, "numbers above 0, as in 0.001,0.01");
    TRY(lengthen(option, list));
    list->reals[list->count - 1] = number;
    return CLNET_OK;
}

static clnet_status store_list(const option_row *option, const char *value, number_list *list) {
    char *copy = strdup(value);
    clnet_status status = copy ? CLNET_OK : OUT_OF_MEMORY();
    list->count = 0;
    for (char *rest = copy; rest && status == CLNET_OK;) {
        char *item = rest + strspn(rest, " ");
        rest = strchr(item, ',');
        if (rest)
            *rest++ = '\0';
        status = option->kind == POSITIVES ? add_positive(option, value, item, list)
                                           : add_counts(option, value, item, list);
    }
    free(copy);
    return status;
}

static clnet_status store_schedule(const char *value, clnet_schedule *schedule) {
    static const char *const names[] = {[CLNET_SCHEDULE_AUTO] = "auto",
                                        [CLNET_SCHEDULE_RESIDENT] = "resident",
                                        [CLNET_SCHEDULE_WIDE] = "wide",
                                        [CLNET_SCHEDULE_NO_BATCH] = "no-batch",
                                        [CLNET_SCHEDULE_SLICED] = "sliced"};
    if (clnet_rate_schedule_from_name(value, NULL) == CLNET_OK)
        return BAD_USAGE(
            "--schedule chooses the launches; for the learning rate, use --lr-schedule %s", value);
    int index = 0;
    TRY(find_name("schedule", value, COUNT(names), names, &index));
    *schedule = (clnet_schedule)index;
    return CLNET_OK;
}

static clnet_status store(run_options *options, const option_row *option, const char *value) {
    void *field = (char *)options + option->field;
    if (option->kind == FLAG) {
        *(bool *)field = true;
        return value ? BAD_USAGE("%s takes no value", option->name) : CLNET_OK;
    }
    // An empty value is most likely a script's unset variable, and must not mean the default.
    if (!value || !*value)
        return BAD_USAGE("%s needs a value: %s %s", option->name, option->name, option->value);
    switch (option->kind) {
    case TEXT: *(const char **)field = value; return CLNET_OK;
    case OVERRIDE:
        options->overrides[options->override_count++] = value;
        return strchr(value, '=') ? CLNET_OK : bad_value(option, value, "NAME=VALUE");
    case FROZEN: options->freeze[options->freeze_count++] = value; return CLNET_OK;
    case RATE_SCHEDULE: return clnet_rate_schedule_from_name(value, field);
    case LOSS: return clnet_loss_from_name(value, field);
    case OPTIMIZER: return clnet_optimizer_from_name(value, field);
    case SCHEDULE: return store_schedule(value, field);
    case COUNTS_FROM_0:
    case COUNTS_FROM_1:
    case POSITIVES: return store_list(option, value, field);
    default: return store_number(option, value, field);
    }
}

// What other trainers call our options, where no likeness of spelling would find them.
static clnet_status refuse_synonym(const char *name) {
    static const char *const synonyms[][2] = {{"--batch-size", "--batch"},
                                              {"--learning-rate", "--lr"},
                                              {"--output", "--out"},
                                              {"--hidden", "--width"},
                                              {"--layers", "--depth"},
                                              {"--normalize", "--standardize"},
                                              {"--validation-split", "--validation"},
                                              {"--early-stopping", "--patience"}};
    for (int i = 0; i < COUNT(synonyms); i++)
        if (strcmp(name, synonyms[i][0]) == 0)
            return BAD_USAGE("no option \"%s\" (did you mean \"%s\"?)", name, synonyms[i][1]);
    return CLNET_OK;
}

typedef struct {
    const char *name; // as option_table has it
    const char *value;
} given_option;

// Takes "--name", "--name=value" or "--name value" from the words, which end with NULL.
static clnet_status take_option(char ***words, given_option *given) {
    const char *word = strcmp(**words, "-h") == 0 ? "--help" : **words;
    const char *names[MOST_OPTIONS];
    for (int i = 0; i < option_count; i++)
        names[i] = option_table[i].name;
    char name[LONGEST_OPTION + 1];
    size_t length = strcspn(word, "=");
    (void)snprintf(name, sizeof name, "%.*s", (int)length, word);
    int index = 0;
    TRY(refuse_synonym(name));
    TRY(find_name("option", name, option_count, names, &index));
    const char *value = word[length] ? word + length + 1 : NULL;
    const char *next = (*words)[1];
    if (!value && option_table[index].kind != FLAG && next && strncmp(next, "--", 2) != 0)
        value = *++*words;
    *given = (given_option){option_table[index].name, value};
    return CLNET_OK;
}

// The command's own row of that name, or else another's.
static int row_for(const char *name, command_id command) {
    int found = 0;
    for (int i = option_count - 1; i >= 0; i--) {
        if (strcmp(option_table[i].name, name) != 0)
            continue;
        if (option_table[i].commands & 1U << command)
            return i;
        found = i;
    }
    return found;
}

static unsigned commands_with(const char *name) {
    unsigned commands = 0;
    for (int i = 0; i < option_count; i++)
        if (strcmp(option_table[i].name, name) == 0)
            commands |= option_table[i].commands;
    return commands;
}

static clnet_status take_word(run_options *options, const char *word) {
    if (options->command == SELF_CHECK && strcmp(word, "help") == 0) {
        options->help = true;
        return CLNET_OK;
    }
    if (options->command == SELF_CHECK) {
        const char *names[COMMAND_COUNT] = {NULL};
        for (int i = SELF_CHECK + 1; i < COMMAND_COUNT; i++)
            names[i] = command_table[i].name;
        int index = 0;
        TRY(find_name("command", word, COMMAND_COUNT, names, &index));
        options->command = (command_id)index;
        return CLNET_OK;
    }
    const char *name = command_table[options->command].name;
    if (options->file || !command_table[options->command].file)
        return BAD_USAGE("%s does not expect \"%s\"; see clnet-run %s --help", name, word, name);
    options->file = word;
    return CLNET_OK;
}

// The first option that was given and that the command does not take, or NULL.
static const option_row *stray_option(const run_options *options, command_id command) {
    for (int i = 0; i < option_count; i++)
        if (options->given[i] && !(option_table[i].commands & 1U << command))
            return &option_table[i];
    return NULL;
}

typedef struct {
    char text[64];
} command_names;

// As "simulate, train and infer".
static command_names names_of(unsigned commands) {
    command_names names = {""};
    for (unsigned left = commands & ~(1U << SELF_CHECK); left; left &= left - 1) {
        size_t used = strlen(names.text);
        const char *joint = left & (left - 1) ? ", " : " and ";
        (void)snprintf(names.text + used, sizeof names.text - used, "%s%s", used ? joint : "",
                       command_table[__builtin_ctz(left)].name);
    }
    return names;
}

static clnet_status check_against_command(const run_options *options) {
    const command_row *command = &command_table[options->command];
    const option_row *stray = stray_option(options, options->command);
    if (stray)
        return BAD_USAGE("%s is an option of %s, %s%s", stray->name,
                         names_of(commands_with(stray->name)).text,
                         *command->name ? "not of " : "and no command was given", command->name);
    if (command->file && !options->file)
        return BAD_USAGE("%s needs a file, as in: %s", command->name, command->example);
    for (int i = 0; i < option_count; i++)
        if (option_table[i].needed_by & 1U << options->command && !options->given[i])
            return BAD_USAGE("%s needs %s %s, as in: %s", command->name, option_table[i].name,
                             option_table[i].value, command->example);
    if (options->target && !options->data)
        return BAD_USAGE("--target needs --data DATA");
    if (!options->checkpoint && (options->resume || options->checkpoint_every > 0))
        return BAD_USAGE("%s needs --checkpoint FILE",
                         options->resume ? "--resume" : "--checkpoint-every");
    if (options->no_batch && options->schedule != CLNET_SCHEDULE_AUTO)
        return BAD_USAGE("--no-batch is a schedule of its own; leave out it or --schedule");
    return CLNET_OK;
}

clnet_status options_check_as(const run_options *options, command_id command, const char *planned) {
    run_options rest = *options;
    for (int i = 0; i < option_count; i++)
        if (option_table[i].commands == 1U << options->command)
            rest.given[i] = false;
    const option_row *stray = stray_option(&rest, command);
    if (stray)
        return BAD_USAGE("%s: %s does not apply to %s", options->file, stray->name, planned);
    return CLNET_OK;
}

// Values are read last, since their meaning depends on a command that may follow them.
static clnet_status take_all(run_options *options, char **words, given_option *given) {
    int count = 0;
    bool only_words = false;
    for (char **at = words; *at; at++) {
        if (!only_words && strcmp(*at, "--") == 0)
            only_words = true;
        else if (!only_words && **at == '-')
            TRY(take_option(&at, &given[count++]));
        else
            TRY(take_word(options, *at));
    }
    for (int i = 0; i < count; i++) {
        int row = row_for(given[i].name, options->command);
        options->given[row] = true;
        TRY(store(options, &option_table[row], given[i].value));
    }
    return CLNET_OK;
}

clnet_status options_parse(int count, char **words, run_options *options) {
    *options = (run_options){.overrides = calloc((size_t)count + 1, sizeof(const char *)),
                             .freeze = calloc((size_t)count + 1, sizeof(const char *))};
    given_option *given = calloc((size_t)count + 1, sizeof *given);
    clnet_status status = options->overrides && options->freeze && given
                              ? take_all(options, words + (count > 0), given)
                              : OUT_OF_MEMORY();
    free(given);
    TRY(status);
    if (options->help || options->version)
        return CLNET_OK;
    TRY(check_against_command(options));
    if (options->no_batch)
        options->schedule = CLNET_SCHEDULE_NO_BATCH;
    return CLNET_OK;
}

void options_free(run_options *options) {
    free((void *)options->overrides);
    free((void *)options->freeze);
}

bool option_was_given(const run_options *options, const char *name) {
    for (int i = 0; i < option_count; i++)
        if (options->given[i] && strcmp(option_table[i].name, name) == 0)
            return true;
    return false;
}
