#include "support/pocl.h"

#include "runtime/pocl_cache.h"
#include "support/check.h"

#include <stdlib.h>
#include <string.h>

bool use_pocl(const char *devices) {
    assert_int_equal(setenv("POCL_DEVICES", devices, 1), 0);
    assert_int_equal(setenv("CLNET_PLATFORM", "pocl", 1), 0);
    assert_int_equal(unsetenv("CLNET_DEVICE"), 0);
    int count = 0;
    assert_ok(clnet_platform_count(&count));
    for (int platform = 0; platform < count; platform++) {
        clnet_platform_info info = {.size = sizeof info};
        assert_ok(clnet_platform_describe(platform, &info));
        if (strcmp(info.name, CN_POCL_PLATFORM_NAME) == 0)
            return true;
    }
    print_message("skipped: these tests need PoCL, which is not among the drivers\n");
    return false;
}
