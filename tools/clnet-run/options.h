// The command line: what it may hold, and what it held.
#ifndef RUN_OPTIONS_H
#define RUN_OPTIONS_H

#include "failure.h"

typedef enum {
    SELF_CHECK,
    DEVICES,
    DOCTOR,
    SIMULATE,
    TRAIN,
    SWEEP,
    INFER,
    PLAN,
    TUNE,
    COMMAND_COUNT
} command_id;

enum { MOST_OPTIONS = 128, LONGEST_LIST = 256 };

typedef struct {
    int count;
    union {
        int64_t wholes[LONGEST_LIST];
        double reals[LONGEST_LIST];
    };
} number_list;

// Zero stands for an option that was not given.
typedef struct {
    command_id command;
    const char *file;
    const char *platform;
    const char *device;
    const char *data;
    const char *target;
    const char *inputs;
    const char *out;
    const char *plot;
    const char *log;
    const char *checkpoint;
    const char *trace;
    const char **overrides;
    int override_count;
    const char **freeze;
    int freeze_count;
    number_list depths;
    number_list widths;
    number_list rates;
    uint64_t seed;
    uint64_t split_seed;
    int64_t seeds;
    int64_t replicas;
    int64_t epochs;
    int64_t batch;
    int64_t repeat;
    int64_t spiking_steps;
    int64_t rate_period;
    int64_t warmup_steps;
    int64_t patience;
    int64_t pad;
    double seconds;
    double checkpoint_every;
    double learning_rate;
    double momentum;
    double rate_decay;
    double weight_decay;
    double clip_norm;
    double validation;
    double data_limit; // in MiB
    double scale;
    clnet_optimizer optimizer;
    clnet_rate_schedule rate_schedule;
    clnet_loss loss;
    clnet_schedule schedule;
    bool no_batch;
    bool no_shuffle;
    bool crop;
    bool flip;
    bool standardize;
    bool stream;
    bool source;
    bool dot;
    bool dry_run;
    bool forget;
    bool resume;
    bool profile;
    bool json;
    bool quiet;
    bool help;
    bool version;
    bool given[MOST_OPTIONS]; // by row of option_table
} run_options;

typedef struct {
    const char *name;
    const char *file; // what its file is called in the usage, if it takes one
    const char *summary;
    const char *example;
} command_row;

typedef enum {
    FLAG,
    TEXT,
    OVERRIDE,
    FROZEN,
    SEED,
    COUNT_FROM_0,
    COUNT_FROM_1,
    POSITIVE,
    FRACTION,
    COUNTS_FROM_0,
    COUNTS_FROM_1,
    POSITIVES,
    OPTIMIZER,
    RATE_SCHEDULE,
    LOSS,
    SCHEDULE,
} value_kind;

// An option has several rows if commands differ on its values or its default.
typedef struct {
    const char *name;
    const char *value; // what its value is called in the usage
    value_kind kind;
    size_t field;       // its offset in run_options
    unsigned commands;  // a bit for each command that takes it
    unsigned needed_by; // and for each that cannot do without
    const char *summary;
} option_row;

extern const command_row command_table[COMMAND_COUNT];
extern const option_row option_table[];
extern const int option_count;

clnet_status options_parse(int count, char **words, run_options *options);
void options_free(run_options *options);
bool option_was_given(const run_options *options, const char *name);

// For a plan of `command`: fails if an option was given that it has no use for.
clnet_status options_check_as(const run_options *options, command_id command, const char *planned);

void print_help(command_id command);

#endif
