// Which fault is played, when it strikes, and what is held.
#include "faults/layer.h"

#include "base/numbers.h"

#include <execinfo.h>
#include <locale.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

enum { MOST_FRAMES = 24, MOST_SITES = 1 << 14, MOST_HELD = 1 << 20 };
enum { BUCKETS = 1 << 14 };

// NOLINTNEXTLINE(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker's name
extern const char __executable_start[];

// Entries are chained by their places in `entries`, where 0 ends a chain.
typedef struct {
    uintptr_t hidden; // the address inverted, or LeakSanitizer would take the thing for reachable
    const char *what;
    int64_t turn;
    int next;
} entry;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static fault playing;
static bool is_playing;
static int64_t turns;
static cn_phrase struck;
static fault_site sites[MOST_SITES];
static int site_count;
static uint64_t seen_sites[2 * MOST_SITES];

static entry entries[MOST_HELD];
static int buckets[BUCKETS];
static int entries_used;
static int first_spare;
static const char *released_too_often;

// ---- Faults

static bool parse(const char *text, fault *parsed) {
    static const char *const kinds[] = {"none",       "call",       "lost",  "late",
                                        "allocation", "exhaustion", "busy",  "no-log",
                                        "buffer",     "group",      "locale"};
    *parsed = (fault){.kind = FAULT_WRONG, .macros = text};
    size_t length = strcspn(text, " ");
    for (int kind = 0; kind < CN_COUNT(kinds); kind++) {
        if (strlen(kinds[kind]) != length || strncmp(kinds[kind], text, length) != 0)
            continue;
        char *end = NULL;
        *parsed = (fault){.kind = (fault_kind)kind, .number = strtoll(text + length, &end, 10)};
        parsed->code = (int)strtol(end, &end, 10);
        return !*end;
    }
    return *text == '#';
}

bool fault_play(const char *text) {
    fault wanted;
    if (!parse(text, &wanted) || !setlocale(LC_ALL, wanted.kind == FAULT_LOCALE ? "" : "C"))
        return false;
    pthread_mutex_lock(&lock);
    playing = wanted;
    is_playing = true;
    turns = 0;
    struck = (cn_phrase){""};
    if (site_count > 0)
        memset(seen_sites, 0, sizeof seen_sites);
    site_count = 0;
    pthread_mutex_unlock(&lock);
    return true;
}

int64_t fault_stop(void) {
    pthread_mutex_lock(&lock);
    playing = (fault){.kind = FAULT_NONE};
    is_playing = false;
    int64_t counted = turns;
    pthread_mutex_unlock(&lock);
    return counted;
}

fault fault_now(void) {
    pthread_mutex_lock(&lock);
    fault now = playing;
    pthread_mutex_unlock(&lock);
    return now;
}

// Frames in other libraries get the offset 0.
static int trace(uint32_t *offsets, int most) {
    void *frames[MOST_FRAMES];
    int count = backtrace(frames, most);
    for (int i = 0; i < count; i++) {
        uintptr_t offset = (uintptr_t)frames[i] - (uintptr_t)__executable_start;
        offsets[i] = offset < UINT32_MAX ? (uint32_t)offset : 0;
    }
    return count;
}

static void note_site(void) {
    uint32_t offsets[MOST_FRAMES];
    int frames = (int)cn_min(playing.code, MOST_FRAMES);
    uint64_t hash = XXH3_64bits(offsets, (size_t)trace(offsets, frames) * sizeof *offsets) >> 1 | 1;
    size_t at = hash / 2 % (size_t)CN_COUNT(seen_sites);
    while (seen_sites[at] && seen_sites[at] != hash)
        at = (at + 1) % (size_t)CN_COUNT(seen_sites);
    if (seen_sites[at])
        return;
    if (site_count == MOST_SITES)
        abort();
    seen_sites[at] = hash;
    sites[site_count++] = (fault_site){turns, hash};
}

static void note_strike(const char *call) {
    uint32_t offsets[MOST_FRAMES];
    int count = trace(offsets, MOST_FRAMES);
    struck = cn_phrase_of("%s", call);
    for (int i = 0; i < count; i++)
        if (offsets[i])
            struck = cn_phrase_of("%s %x", struck.text, offsets[i] - 1);
}

bool fault_strikes(fault_kind kind, const char *call) {
    pthread_mutex_lock(&lock);
    bool strikes = false;
    if (kind == playing.kind) {
        bool lasts = kind != FAULT_CALL && kind != FAULT_ALLOCATION;
        if (++turns == playing.number)
            note_strike(call);
        if (playing.number == 0)
            note_site();
        else
            strikes = turns == playing.number || (lasts && turns > playing.number);
    }
    pthread_mutex_unlock(&lock);
    return strikes;
}

bool fault_has_struck(void) {
    pthread_mutex_lock(&lock);
    bool has_struck = *struck.text;
    pthread_mutex_unlock(&lock);
    return has_struck;
}

const char *fault_struck(void) {
    return struck.text;
}

int fault_sites(const fault_site **found) {
    *found = sites;
    return site_count;
}

// ---- The ledger

static int *bucket_of(const void *thing) {
    return &buckets[(uintptr_t)thing * 0x9E3779B97F4A7C15U >> 40 & (BUCKETS - 1)];
}

void *ledger_add(void *thing, const char *what) {
    pthread_mutex_lock(&lock);
    if (thing && is_playing) {
        int place = first_spare ? first_spare : ++entries_used;
        if (place == MOST_HELD)
            abort();
        first_spare = first_spare ? entries[place].next : 0;
        entries[place] = (entry){~(uintptr_t)thing, what, turns, *bucket_of(thing)};
        *bucket_of(thing) = place;
    }
    pthread_mutex_unlock(&lock);
    return thing;
}

bool ledger_remove(const void *thing) {
    pthread_mutex_lock(&lock);
    int *link = bucket_of(thing);
    while (*link && entries[*link].hidden != ~(uintptr_t)thing)
        link = &entries[*link].next;
    int place = *link;
    if (place) {
        *link = entries[place].next;
        entries[place] = (entry){.next = first_spare};
        first_spare = place;
    }
    pthread_mutex_unlock(&lock);
    return place != 0;
}

void ledger_release(const void *thing, const char *call) {
    if (ledger_remove(thing))
        return;
    pthread_mutex_lock(&lock);
    released_too_often = call;
    pthread_mutex_unlock(&lock);
}

cn_phrase fault_leaks(void) {
    pthread_mutex_lock(&lock);
    cn_phrase leaks = {""};
    if (released_too_often)
        leaks = cn_phrase_of("%s of what is not held; ", released_too_often);
    for (int i = 1; i <= entries_used; i++)
        if (entries[i].what)
            leaks = cn_phrase_of("%s%s at turn %lld; ", leaks.text, entries[i].what,
                                 (long long)entries[i].turn);
    memset(buckets, 0, sizeof buckets);
    entries_used = first_spare = 0;
    released_too_often = NULL;
    pthread_mutex_unlock(&lock);
    return leaks;
}
