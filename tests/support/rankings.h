// Reading what a sweep found.
#ifndef TESTS_SUPPORT_RANKINGS_H
#define TESTS_SUPPORT_RANKINGS_H

#include "support/check.h"

#include <clnet/sweep.h>

static inline clnet_sweep_member member_at(const clnet_ranking *ranking, int place) {
    clnet_sweep_member member = {.size = sizeof member};
    assert_ok(clnet_ranking_describe(ranking, place, &member));
    return member;
}

#endif
