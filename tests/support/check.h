// cmocka, and the assertions that the tests share.
#ifndef TESTS_SUPPORT_CHECK_H
#define TESTS_SUPPORT_CHECK_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <clnet/clnet.h>
#include <cmocka.h>

#define assert_ok(call) check_status(call, CLNET_OK, "", __FILE__, __LINE__)

// The call gives `status`, with a message that contains `words`.
#define assert_fails(call, status, words) check_status(call, status, words, __FILE__, __LINE__)

// |got - wanted| <= tolerance. A NaN is close to nothing.
#define assert_close(got, wanted, tolerance) check_close(got, wanted, tolerance, __FILE__, __LINE__)

#define assert_contains(text, words) check_contains(text, words, __FILE__, __LINE__)

void check_status(clnet_status got, clnet_status wanted, const char *words, const char *file,
                  int line);
void check_close(double got, double wanted, double tolerance, const char *file, int line);
void check_contains(const char *text, const char *words, const char *file, int line);

// A seeded generator for test data: uniform in [0, 1).
double next_uniform(uint64_t *seed);

#endif
