// Every command and option, and the help that is made from them.
#include "options.h"

#include <stdio.h>

const command_row command_table[COMMAND_COUNT] = {
    [SELF_CHECK] = {"", NULL, "simulate and train a small built-in network, and check both",
                    "clnet-run --platform 0 --device 0"},
    [DEVICES] = {"devices", NULL, "list every platform and device, with its index",
                 "clnet-run devices --json"},
    [DOCTOR] = {"doctor", NULL, "say why a device is missing or slow, and what to do about it",
                "clnet-run doctor --device gpu"},
    [SIMULATE] = {"simulate", "NET", "simulate a spiking network",
                  "clnet-run simulate examples/pes.json --time 30 --out pes.npz --plot pes.png"},
    [TRAIN] = {"train", "MODEL", "train a model on a data set",
               "clnet-run train examples/mlp.json --data /usr/share/datasets/fashion-mnist "
               "--epochs 5"},
    [SWEEP] = {"sweep", NULL, "train a whole grid of small networks at once, and find the best",
               "clnet-run sweep --data iris.csv --target species --depth 1,2,3 --width 8,16 "
               "--seeds 4 --out best.onnx"},
    [INFER] = {"infer", "MODEL",
               "run a model on named arrays or a table, or score it on a data set",
               "clnet-run infer model.onnx --inputs in.npz --out out.npz"},
    [PLAN] = {"plan", "MODEL",
              "print the launches and memory of a network or model, and run nothing",
              "clnet-run plan examples/pes.json --set neurons=1000 --replicas 4"},
    [TUNE] = {"tune", NULL, "measure the planner's constants on a device, and keep what is faster",
              "clnet-run tune --device gpu"},
};

enum {
    FOR_SIMULATE = 1 << SIMULATE,
    FOR_TRAIN = 1 << TRAIN,
    FOR_SWEEP = 1 << SWEEP,
    FOR_INFER = 1 << INFER,
    FOR_PLAN = 1 << PLAN,
    FOR_TUNE = 1 << TUNE,
    FOR_FILES = FOR_SIMULATE | FOR_TRAIN | FOR_INFER | FOR_PLAN,
    FOR_RUNS = FOR_FILES | FOR_SWEEP | 1 << SELF_CHECK,
    FOR_ALL = FOR_RUNS | FOR_TUNE | 1 << DEVICES | 1 << DOCTOR,
};

#define FIELD(name) offsetof(run_options, name)

const option_row option_table[] = {
    {"--time", "SECONDS", POSITIVE, FIELD(seconds), FOR_SIMULATE, FOR_SIMULATE,
     "how long to simulate"},
    {"--replicas", "N", COUNT_FROM_1, FIELD(replicas), FOR_SIMULATE | FOR_PLAN, 0,
     "run N seeds, each with its own weights, in the same launches"},
    {"--data", "DATA", TEXT, FIELD(data), FOR_TRAIN | FOR_SWEEP | FOR_INFER | FOR_PLAN,
     FOR_TRAIN | FOR_SWEEP, "a CSV table, a folder of IDX files or CIFAR batches, or an .npz"},
    {"--target", "COLUMN", TEXT, FIELD(target), FOR_TRAIN | FOR_SWEEP | FOR_INFER | FOR_PLAN, 0,
     "a table's labels, by name or number from 1 (default the last)"},
    {"--epochs", "N", COUNT_FROM_1, FIELD(epochs), FOR_TRAIN | FOR_PLAN, 0,
     "passes over the data (default 1)"},
    {"--batch", "N", COUNT_FROM_1, FIELD(batch), FOR_TRAIN | FOR_INFER | FOR_PLAN, 0,
     "examples in a step (default 64, and up to 128 for infer)"},
    {"--optimizer", "NAME", OPTIMIZER, FIELD(optimizer), FOR_TRAIN | FOR_PLAN, 0,
     "adam (the default), adamw, sgd or rmsprop"},
    {"--lr", "X", POSITIVE, FIELD(learning_rate), FOR_TRAIN | FOR_PLAN, 0,
     "the learning rate (default 0.001, and 0.01 for rmsprop)"},
    {"--lr-schedule", "NAME", RATE_SCHEDULE, FIELD(rate_schedule), FOR_TRAIN | FOR_PLAN, 0,
     "constant (the default), step, exponential, cosine or linear"},
    {"--lr-decay", "FACTOR", POSITIVE, FIELD(rate_decay), FOR_TRAIN | FOR_PLAN, 0,
     "of step (default 0.1) and exponential (0.95 an epoch)"},
    {"--lr-period", "EPOCHS", COUNT_FROM_1, FIELD(rate_period), FOR_TRAIN | FOR_PLAN, 0,
     "between the falls of step (default 10)"},
    {"--warmup", "STEPS", COUNT_FROM_0, FIELD(warmup_steps), FOR_TRAIN | FOR_PLAN, 0,
     "raise the learning rate over the first steps"},
    {"--momentum", "X", FRACTION, FIELD(momentum), FOR_TRAIN | FOR_PLAN, 0,
     "for sgd and rmsprop (default 0)"},
    {"--weight-decay", "X", FRACTION, FIELD(weight_decay), FOR_TRAIN | FOR_PLAN, 0,
     "L2, or for adamw decoupled (default 0, and 0.01 for adamw)"},
    {"--clip", "NORM", POSITIVE, FIELD(clip_norm), FOR_TRAIN | FOR_PLAN, 0,
     "scale the gradients down to this global L2 norm"},
    {"--loss", "NAME", LOSS, FIELD(loss), FOR_TRAIN | FOR_PLAN, 0,
     "cross_entropy or squared_error (default the model's)"},
    {"--freeze", "NAMES", FROZEN, FIELD(freeze), FOR_TRAIN | FOR_PLAN, 0,
     "parameters, layers or patterns not to train; may be repeated"},
    {"--validation", "SHARE", FRACTION, FIELD(validation), FOR_TRAIN | FOR_PLAN, 0,
     "hold out this share of the training examples, from their end"},
    {"--patience", "N", COUNT_FROM_1, FIELD(patience), FOR_TRAIN | FOR_PLAN, 0,
     "stop N epochs after the best validation loss, and keep the best"},
    {"--crop", NULL, FLAG, FIELD(crop), FOR_TRAIN | FOR_INFER | FOR_PLAN, 0,
     "cut larger images to the model's input, at random in training"},
    {"--pad", "PIXELS", COUNT_FROM_0, FIELD(pad), FOR_TRAIN | FOR_PLAN, 0,
     "pad each image with zeros, and crop it at random"},
    {"--flip", NULL, FLAG, FIELD(flip), FOR_TRAIN | FOR_PLAN, 0, "mirror half of the images"},
    {"--standardize", NULL, FLAG, FIELD(standardize), FOR_TRAIN | FOR_PLAN, 0,
     "give each channel mean 0 and deviation 1"},
    {"--stream", NULL, FLAG, FIELD(stream), FOR_TRAIN | FOR_PLAN, 0,
     "stream the data from the host, even if it fits the device"},
    {"--data-limit", "MIB", POSITIVE, FIELD(data_limit), FOR_TRAIN | FOR_PLAN, 0,
     "stream data larger than this (default what the device can spare)"},
    {"--log", "FILE", TEXT, FIELD(log), FOR_TRAIN, 0, "write each epoch's figures as CSV"},
    {"--no-shuffle", NULL, FLAG, FIELD(no_shuffle), FOR_TRAIN | FOR_PLAN, 0,
     "keep the examples in their order"},
    {"--depth", "LIST", COUNTS_FROM_0, FIELD(depths), FOR_SWEEP, 0,
     "numbers of hidden layers, as in 1,2,4 or 1-3 (default 1)"},
    {"--width", "LIST", COUNTS_FROM_1, FIELD(widths), FOR_SWEEP, 0,
     "numbers of neurons in each of them (default 10)"},
    {"--lr", "LIST", POSITIVES, FIELD(rates), FOR_SWEEP, 0,
     "Adam's learning rates, as in 0.001,0.01 (default 0.001)"},
    {"--seeds", "N", COUNT_FROM_1, FIELD(seeds), FOR_SWEEP, 0,
     "networks of each kind, with seeds from --seed on (default 1)"},
    {"--epochs", "N", COUNT_FROM_1, FIELD(epochs), FOR_SWEEP, 0,
     "passes over the data, at most (default 1000)"},
    {"--batch", "N", COUNT_FROM_1, FIELD(batch), FOR_SWEEP, 0, "examples in a step (default 32)"},
    {"--patience", "N", COUNT_FROM_0, FIELD(patience), FOR_SWEEP, 0,
     "stop N epochs after the best validation loss (default 6; 0 never)"},
    {"--loss", "NAME", LOSS, FIELD(loss), FOR_SWEEP, 0,
     "cross_entropy (for classes) or squared_error (to fit numbers)"},
    {"--split-seed", "N", SEED, FIELD(split_seed), FOR_SWEEP, 0,
     "picks the training, validation and test examples (default 0)"},
    {"--out", "FILE", TEXT, FIELD(out), FOR_SWEEP, 0,
     "save the best network as .onnx, with its scaling and class names"},
    {"--plot", "FILE", TEXT, FIELD(plot), FOR_SWEEP, 0,
     "draw the grid and the confusion matrix, as .png or .svg"},
    {"--scale", "FACTOR", POSITIVE, FIELD(scale), FOR_TRAIN | FOR_SWEEP | FOR_INFER | FOR_PLAN, 0,
     "multiply the inputs by this (default 1/255 for 8-bit data)"},
    {"--inputs", "FILE", TEXT, FIELD(inputs), FOR_INFER | FOR_PLAN, 0,
     "an .npz with an array for each input, under its name"},
    {"--repeat", "N", COUNT_FROM_1, FIELD(repeat), FOR_INFER, 0,
     "make N calls, each with its upload and download"},
    {"--spiking-steps", "N", COUNT_FROM_1, FIELD(spiking_steps), FOR_INFER, 0,
     "score with spikes, showing each example for N time steps"},
    {"--source", NULL, FLAG, FIELD(source), FOR_PLAN, 0, "print the OpenCL C instead"},
    {"--dot", NULL, FLAG, FIELD(dot), FOR_PLAN, 0, "print a picture of the launches, for Graphviz"},
    {"--dry-run", NULL, FLAG, FIELD(dry_run), FOR_TUNE, 0, "measure, and store nothing"},
    {"--forget", NULL, FLAG, FIELD(forget), FOR_TUNE, 0,
     "remove the device's tuning; CLNET_TUNING=off only ignores it"},
    {"--set", "NAME=VALUE", OVERRIDE, FIELD(overrides), FOR_FILES, 0,
     "override one of the file's parameters; may be repeated"},
    {"--out", "FILE", TEXT, FIELD(out), FOR_SIMULATE | FOR_TRAIN | FOR_INFER, 0,
     "save a simulation's probes, a model's outputs, or the trained model"},
    {"--plot", "FILE", TEXT, FIELD(plot), FOR_SIMULATE | FOR_TRAIN, 0,
     "draw the probes, or the learning curves, as .png or .svg"},
    {"--checkpoint", "FILE", TEXT, FIELD(checkpoint), FOR_SIMULATE | FOR_TRAIN, 0,
     "save the run's state now and then, when interrupted, and at the end"},
    {"--checkpoint-every", "SECONDS", POSITIVE, FIELD(checkpoint_every), FOR_SIMULATE | FOR_TRAIN,
     0, "the time between saves (default 60, or more if saving is slow)"},
    {"--resume", NULL, FLAG, FIELD(resume), FOR_SIMULATE | FOR_TRAIN, 0,
     "go on from the checkpoint, if there is one yet"},
    {"--profile", NULL, FLAG, FIELD(profile), FOR_SIMULATE | FOR_TRAIN | FOR_SWEEP | FOR_INFER, 0,
     "show where the time goes, and what would help"},
    {"--trace", "FILE", TEXT, FIELD(trace), FOR_SIMULATE | FOR_TRAIN | FOR_SWEEP | FOR_INFER, 0,
     "save a timeline of the launches and transfers, for Perfetto"},
    {"--platform", "P", TEXT, FIELD(platform), FOR_ALL, 0,
     "an index or part of a name; also CLNET_PLATFORM"},
    {"--device", "D", TEXT, FIELD(device), FOR_ALL, 0,
     "an index, part of a name, gpu or cpu; 0,1 or all for several; also CLNET_DEVICE"},
    {"--seed", "N", SEED, FIELD(seed), FOR_RUNS, 0,
     "the same seed gives the same result (default 0)"},
    {"--schedule", "NAME", SCHEDULE, FIELD(schedule), FOR_RUNS, 0,
     "auto (the default), resident, wide, sliced or no-batch"},
    {"--no-batch", NULL, FLAG, FIELD(no_batch), FOR_RUNS, 0,
     "one launch per operation, to show what the scheduler saves"},
    {"--json", NULL, FLAG, FIELD(json), FOR_ALL, 0, "print the report as one JSON object"},
    {"--quiet", NULL, FLAG, FIELD(quiet), FOR_ALL, 0, "show no progress"},
    {"--version", NULL, FLAG, FIELD(version), FOR_ALL, 0, "print the version"},
    {"--help", NULL, FLAG, FIELD(help), FOR_ALL, 0, "print this help"},
};

const int option_count = COUNT(option_table);
_Static_assert(COUNT(option_table) <= MOST_OPTIONS, "run_options.given has a place for each row");

enum { SUMMARY_COLUMN = 21 };

static void print_usage(command_id command) {
    const command_row *row = &command_table[command];
    printf("  clnet-run%s%s", *row->name ? " " : "", row->name);
    if (row->file)
        printf(" %s", row->file);
    for (const option_row *option = option_table; option < option_table + option_count; option++)
        if (option->needed_by & 1U << command)
            printf(" %s %s", option->name, option->value);
    printf(" [OPTION]...\n      %s\n", row->summary);
}

void print_help(command_id command) {
    printf("Usage:\n");
    for (command_id other = 0; other < COMMAND_COUNT; other++)
        if (other == command || command == SELF_CHECK)
            print_usage(other);
    printf("\nOptions, which may stand before or after the command:\n");
    for (const option_row *option = option_table; option < option_table + option_count; option++) {
        if (!(option->commands & 1U << command))
            continue;
        int used = printf("  %s %s", option->name, option->value ? option->value : "");
        if (used >= SUMMARY_COLUMN) {
            printf("\n");
            used = 0;
        }
        printf("%*s%s\n", SUMMARY_COLUMN - used, "", option->summary);
    }
    printf("\nExample:\n  %s\n", command_table[command].example);
    if (command == SELF_CHECK)
        printf("\nEach command has more options; try: clnet-run simulate --help\n"
               "Exit status: 0 done, 1 the run failed, 2 bad usage or input,\n"
               "3 device missing or failing, 130 interrupted.\n");
}
