/* Chooses the instruction set. */
#include "cpu/isa.h"
#include "settings.h"

#ifdef __x86_64__

#include <cpuid.h>

static int widest_vector_bits;

static bool has_all(unsigned bits, unsigned wanted) { return (bits & wanted) == wanted; }

/* __builtin_cpu_supports needs the compiler's own library, which the wheels are built without.
 * No loop uses VBMI2. It leaves out the processors before Ice Lake, which lower their clocks for
 * 512-bit arithmetic. */
static __attribute__((constructor)) void find_features(void)
{
    enum { AVX_REGISTERS = 0x06, AVX512_REGISTERS = 0xe0 };
    unsigned a = 0, b = 0, c = 0, d = 0, saved_by_system = 0;
    if (!__get_cpuid(1, &a, &b, &c, &d) || !has_all(c, bit_FMA | bit_OSXSAVE | bit_AVX)) return;
    __asm__ volatile("xgetbv" : "=a"(saved_by_system), "=d"(d) : "c"(0));
    if (!has_all(saved_by_system, AVX_REGISTERS) || !__get_cpuid_count(7, 0, &a, &b, &c, &d) ||
        !has_all(b, bit_AVX2))
        return;
    const bool has_avx512 = has_all(saved_by_system, AVX512_REGISTERS) &&
                            has_all(b, bit_AVX512F | bit_AVX512BW | bit_AVX512DQ | bit_AVX512VL) &&
                            has_all(c, bit_AVX512VBMI2);
    widest_vector_bits = has_avx512 ? 512 : 256;
}

#endif

const gr_isa *gr_cpu_isa(void)
{
#ifdef __x86_64__
    const i64 bits = gr_min(widest_vector_bits, gr_settings.vector_bits);
    if (bits >= 512) return &gr_isa_avx512;
    if (bits >= 256) return &gr_isa_avx2;
#endif
    return &gr_isa_portable;
}
