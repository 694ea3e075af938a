// Which characters this machine can draw. For any other, gnuplot's PNG terminal draws a box that
// covers the whole picture.
#ifndef RUN_FONTS_H
#define RUN_FONTS_H

#include <stdbool.h>
#include <stdint.h>

// True if fontconfig cannot be asked.
bool fonts_have(uint32_t character);

#endif
