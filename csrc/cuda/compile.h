/* Compiling a kernel with NVRTC. */
#ifndef GR_COMPILE_H
#define GR_COMPILE_H

#include "cuda/driver.h"

/* Contraction would change the arithmetic. Hexadecimal floats need C++17. */
#define GR_NO_CONTRACTION "--fmad=false"
#define GR_STANDARD "--std=c++17"

/* Returns the cubin, to be freed by the caller, or null. It is also cached, under its source. NVRTC
 * cannot be stopped, so a stopped call (interrupt.h) leaves it to finish on another thread. */
char *gr_compile(gr_driver *driver, int target, const char *source, gr_error *error);

/* Starts to compile a source into the cache, if there is one and a core is free. Any failure is
 * left for gr_compile to meet again. */
void gr_compile_ahead(gr_driver *driver, int target, const char *source);

/* Waits for that, if it is under way. It fails only if the call is stopped. */
bool gr_await_compilation(const gr_driver *driver, const char *source, gr_error *error);

#endif
