// clnet-run over the faulty layer. CLNET_TEST_FAULT names the fault, as in
//
//     CLNET_TEST_FAULT="call 17 -5" build/tests/clnet-run-faulty simulate examples/pes.json --time
//     1
//
// Starting a driver is slow, so with the one argument --serve it runs many commands instead. Each
// line of input is a JSON list of a fault and a command's words, and gets a line of JSON in reply.
#include "../../tools/clnet-run/failure.h"
#include "../../tools/clnet-run/interrupt.h"
#include "faults/layer.h"

#include <fcntl.h>
#include <jansson.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MOST_WORDS = 64, MOST_DESCRIPTORS = 64, PATIENCE_SECONDS = 600 };

static bool serving;

int main(int count, char **words);

// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker's own names
__typeof__(main) __real_main;

// Each command would leave a thread behind.
WRAP(interrupt_watch, clnet_status, void) {
    return serving ? CLNET_OK : REAL(interrupt_watch)();
}

static int count_descriptors(void) {
    int count = 0;
    for (int descriptor = 0; descriptor < MOST_DESCRIPTORS; descriptor++)
        count += fcntl(descriptor, F_GETFD) >= 0;
    return count;
}

typedef struct {
    FILE **stream;
    FILE *before;
    FILE *memory; // never closed, since a driver that loads meanwhile may hold on to it
    char *text;
    size_t length;
} capture;

// The descriptors stay as they are, so what a sanitizer says is not captured.
static void capture_start(capture *captured, FILE **stream) {
    if (!captured->memory)
        captured->memory = open_memstream(&captured->text, &captured->length);
    if (!captured->memory || fseek(captured->memory, 0, SEEK_SET) != 0)
        abort();
    captured->stream = stream;
    captured->before = *stream;
    *stream = captured->memory;
}

static json_t *capture_finish(capture *captured) {
    if (fflush(captured->memory) != 0)
        abort();
    *captured->stream = captured->before;
    return json_stringn(captured->text, captured->length);
}

static json_t *list_sites(void) {
    const fault_site *sites = NULL;
    json_t *list = json_array();
    for (int i = 0, count = fault_sites(&sites); i < count; i++)
        json_array_append_new(
            list, json_pack("[II]", (json_int_t)sites[i].turn, (json_int_t)sites[i].hash));
    return list;
}

static json_t *run_command(const json_t *request) {
    char *words[MOST_WORDS + 1] = {"clnet-run"};
    int count = 1;
    for (; count < MOST_WORDS && count < (int)json_array_size(request); count++)
        words[count] = (char *)json_string_value(json_array_get(request, (size_t)count));
    static capture out;
    static capture err;
    int descriptors = count_descriptors();
    failure_set("%s", "");
    cn_error_set("%s", "");
    capture_start(&out, &stdout);
    capture_start(&err, &stderr);
    (void)alarm(PATIENCE_SECONDS);
    if (!fault_play(json_string_value(json_array_get(request, 0))))
        abort();
    int status = REAL(main)(count, words);
    json_int_t turns = fault_stop();
    (void)alarm(0);
    cn_phrase leaks = cn_phrase_of(
        "%s%s", count_descriptors() > descriptors ? "an open file; " : "", fault_leaks().text);
    // clang-format off
    return json_pack("{si so so sI ss ss ss so}",
                     "status", status,
                     "stdout", capture_finish(&out),
                     "stderr", capture_finish(&err),
                     "turns", turns,
                     "struck", fault_struck(),
                     "leaks", leaks.text,
                     "half", cn_phrase_of("%g", 0.5).text,
                     "sites", list_sites());
    // clang-format on
}

static int serve(void) {
    serving = true;
    fault_reuse_programs();
    char line[1 << 14];
    while (fgets(line, sizeof line, stdin)) {
        json_t *request = json_loads(line, 0, NULL);
        json_t *reply = request ? run_command(request) : NULL;
        if (json_dumpf(reply, stdout, JSON_COMPACT) != 0 || puts("") < 0 || fflush(stdout) != 0)
            return EXIT_FAILURE;
        json_decref(reply);
        json_decref(request);
    }
    return EXIT_SUCCESS;
}

WRAP(main, int, int count, char **words) {
    if (count == 2 && strcmp(words[1], "--serve") == 0)
        return serve();
    const char *named = getenv("CLNET_TEST_FAULT");
    if (!fault_play(named ? named : "none")) {
        (void)fprintf(stderr, "CLNET_TEST_FAULT is not one of those in tests/faults/layer.h\n");
        return EXIT_FAILURE;
    }
    return REAL(main)(count, words);
}
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
