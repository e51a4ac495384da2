/* What this CPU can run. */
#ifndef GR_FEATURES_H
#define GR_FEATURES_H

#include <stdbool.h>

/* Set when the extension loads. */
extern bool gr_has_avx2_and_fma;

#endif
