// The parts of a diagnosis. Those declared here open no device.
#ifndef CN_RUNTIME_DOCTOR_H
#define CN_RUNTIME_DOCTOR_H

#include "runtime/inventory.h"

#include <clnet/doctor.h>

#define CN_NVIDIA_LIBRARY "libnvidia-opencl.so.1"

// A library that the OpenCL loader is told to load.
typedef struct {
    const char *source; // the .icd file or the variable that names it
    const char *library;
    bool loads;
    int platforms;
} cn_driver;

// Starts as zeros, but for the first four.
typedef struct {
    const char *root;           // before /etc, /proc, /sys and /dev: "" outside tests
    const char *nvidia_library; // CN_NVIDIA_LIBRARY outside tests
    const cn_inventory *inventory;
    bool lacks_device; // the one asked for, which makes worth telling what is otherwise harmless

    cn_arena arena;
    const char *registry; // where drivers were looked for
    CN_LIST(cn_driver) drivers;
    CN_LIST(clnet_problem) problems;
} cn_examination;

// `kind` and `fix` must be literals. The arguments may include clnet_last_error().
clnet_status cn_note_problem(cn_examination *exam, const char *kind, const char *fix,
                             const char *format, ...) CN_PRINTF(4);

// The sorted paths in a folder whose names fit the pattern. None if it cannot be read.
clnet_status cn_find_paths(cn_examination *exam, const char *folder, const char *pattern,
                           cn_names *paths);

// The start of a file's first line. False, with errno set, if it cannot be read.
bool cn_read_line(const char *path, char *line, int room);

// Lists the registered drivers, and notes those that cannot be loaded.
clnet_status cn_examine_drivers(cn_examination *exam);

// After cn_examine_drivers: notes why cards and drivers give no device.
clnet_status cn_examine_machine(cn_examination *exam);

#endif
