// Compiled programs on disk, one file each. No problem with them stops a run.
#ifndef CN_RUNTIME_PROGRAM_CACHE_H
#define CN_RUNTIME_PROGRAM_CACHE_H

#include "base/error.h"

typedef struct {
    unsigned char bytes[16];
} cn_cache_key;

cn_cache_key cn_cache_key_of(const char *identity, const char *options, const char *source);

// The binary stored under the key, which the caller frees, or NULL.
unsigned char *cn_cache_load(const cn_cache_key *key, size_t *bytes);

// The file for a key, which need not exist. The caller frees the path.
clnet_status cn_cache_path(const cn_cache_key *key, const char *ending, char **path);

bool cn_cache_is_off(void);

// Whether the user chose the folder, and so means to keep or carry what is in it.
bool cn_cache_is_named(void);

// Makes the folder. Fails if it cannot be written, unless the cache is off.
clnet_status cn_cache_check(void);

// Whether an entry can be stored. Asking first saves fetching a binary in vain, which is slow.
bool cn_cache_prepare(void);

void cn_cache_store(const cn_cache_key *key, const unsigned char *binary, size_t bytes);

// Whether a driver has given the known answers. A pass that cannot be noted is dropped in silence,
// since the next program to be stored warns of the folder.
bool cn_cache_has_passed(const cn_cache_key *key);
void cn_cache_set_passed(const cn_cache_key *key, bool passed);

#endif
