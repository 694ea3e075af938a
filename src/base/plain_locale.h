// The "C" locale, for one thread and a short while. strtod follows the program's own, and Jansson
// aborts in one whose decimal point has several bytes.
#ifndef CN_BASE_PLAIN_LOCALE_H
#define CN_BASE_PLAIN_LOCALE_H

#include "base/error.h"

#include <locale.h>

// `own` gets the locale to go back to. After a failure there is nothing to end.
static inline clnet_status cn_plain_locale_begin(locale_t *own) {
    locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    if (!plain)
        return CN_OUT_OF_MEMORY();
    *own = uselocale(plain);
    return CLNET_OK;
}

static inline void cn_plain_locale_end(locale_t own) {
    freelocale(uselocale(own));
}

#endif
