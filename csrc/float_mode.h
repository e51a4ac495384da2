/* Other libraries leave threads flushing subnormals or rounding differently. Every thread that
 * does our arithmetic first sets IEEE's defaults. */
#ifndef GR_FLOAT_MODE_H
#define GR_FLOAT_MODE_H

#include <stdbool.h>

#ifdef __x86_64__

#include <xmmintrin.h>

typedef unsigned gr_float_mode;

static inline bool gr_is_default_mode(gr_float_mode mode)
{
    return (mode & ~(unsigned)_MM_EXCEPT_MASK) == _MM_MASK_MASK;
}

/* Writing the register is slow, and seldom needed. */
static inline gr_float_mode gr_float_mode_enter(void)
{
    const gr_float_mode saved = _mm_getcsr();
    if (!gr_is_default_mode(saved)) _mm_setcsr(_MM_MASK_MASK | (saved & _MM_EXCEPT_MASK));
    return saved;
}

static inline void gr_float_mode_restore(gr_float_mode saved)
{
    if (!gr_is_default_mode(saved)) _mm_setcsr(saved);
}

#else

#include <fenv.h>

typedef fenv_t gr_float_mode;

static inline gr_float_mode gr_float_mode_enter(void)
{
    gr_float_mode saved;
    fegetenv(&saved);
    fesetenv(FE_DFL_ENV);
    return saved;
}

static inline void gr_float_mode_restore(gr_float_mode saved) { fesetenv(&saved); }

#endif

#endif
