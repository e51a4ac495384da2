#include "cpu/features.h"

bool gr_has_avx2_and_fma;

#ifdef __x86_64__

#include <cpuid.h>

/* __builtin_cpu_supports needs the compiler's own library, which the wheels are built without. */
static __attribute__((constructor)) void find_features(void)
{
    enum { BASIC = bit_FMA | bit_OSXSAVE | bit_AVX, SSE_AND_AVX_REGISTERS = 6 };
    unsigned a = 0, b = 0, c = 0, d = 0;
    if (!__get_cpuid(1, &a, &b, &c, &d) || (c & BASIC) != BASIC) return;
    unsigned saved_by_system = 0;
    __asm__ volatile("xgetbv" : "=a"(saved_by_system), "=d"(d) : "c"(0));
    gr_has_avx2_and_fma = (saved_by_system & SSE_AND_AVX_REGISTERS) == SSE_AND_AVX_REGISTERS &&
                          __get_cpuid_count(7, 0, &a, &b, &c, &d) && b & bit_AVX2;
}

#endif
