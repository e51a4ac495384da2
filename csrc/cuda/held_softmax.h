/* Which softmaxes kernels/cuda/held_softmax.cu takes, and how it divides them. */
#ifndef GR_HELD_SOFTMAX_H
#define GR_HELD_SOFTMAX_H

#include "cuda/launcher.h"

/* If that kernel serves, changes the variant of a normalise kernel to it, and sets the geometry. */
bool gr_choose_holding(gr_launcher *launcher);

#endif
