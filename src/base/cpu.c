/* cpu.c: the compiler's detection also confirms that the system saves the wide registers. */
#include "base/cpu.h"

#include <stdatomic.h>
#include <stdlib.h>

enum { KNOWN = 1 << 30 };
static atomic_uint features;

static unsigned detect(void) {
    const char *portable = getenv("CALVE_PORTABLE");
    if (portable && *portable == '1') return 0;
#ifdef CALVE_X86
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi") && __builtin_cpu_supports("bmi2"))
        return CALVE_CPU_AVX2;
#endif
    return 0;
}

void calve_cpu_restrict(unsigned allowed) {
    features = (detect() & allowed) | KNOWN;
}

unsigned calve_cpu(void) {
    if (!atomic_load_explicit(&features, memory_order_relaxed)) calve_cpu_restrict(~0u);
    return atomic_load_explicit(&features, memory_order_relaxed) & ~(unsigned)KNOWN;
}
