#include "support/check.h"

#include <math.h>
#include <string.h>

void check_contains(const char *text, const char *words, const char *file, int line) {
    if (strstr(text, words))
        return;
    print_error("expected \"%s\" in: %s\n", words, text);
    _fail(file, line);
}

void check_status(clnet_status got, clnet_status wanted, const char *words, const char *file,
                  int line) {
    if (got != wanted) {
        print_error("status %d, expected %d: %s\n", got, wanted, clnet_last_error());
        _fail(file, line);
    }
    check_contains(clnet_last_error(), words, file, line);
}

void check_close(double got, double wanted, double tolerance, const char *file, int line) {
    if (fabs(got - wanted) <= tolerance)
        return;
    print_error("%.9g is not within %g of %.9g\n", got, tolerance, wanted);
    _fail(file, line);
}

double next_uniform(uint64_t *seed) {
    *seed = *seed * 6364136223846793005U + 1442695040888963407U;
    uint64_t mixed = (*seed ^ *seed >> 29) * 0xBF58476D1CE4E5B9U;
    return (double)(mixed >> 11) * 0x1p-53;
}
