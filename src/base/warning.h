// Telling the caller of something that does not stop the work.
#ifndef CN_BASE_WARNING_H
#define CN_BASE_WARNING_H

#include "base/error.h"

// Goes to the handler of clnet_set_warning_handler. The arguments may include clnet_last_error().
void cn_warn(const char *format, ...) CN_PRINTF(1);

#endif
