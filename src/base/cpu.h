/* cpu.h: which vector kernels may run here. */
#ifndef CALVE_BASE_CPU_H
#define CALVE_BASE_CPU_H

#if defined(__x86_64__)
#define CALVE_X86 1
/* Kernels avoid PDEP and PEXT, which AMD processors before Zen 3 run in microcode, a bit at a time. */
#define CALVE_AVX2 __attribute__((target("avx2,bmi,bmi2,popcnt")))
#endif

/* For a loop that is written once, and compiled for each constant width or processor that it is called with.
 */
#define CALVE_SPECIALISED static inline __attribute__((always_inline))

enum { CALVE_CPU_AVX2 = 1 }; /* with BMI1, BMI2 and POPCNT */

/* Cheap enough to ask once a batch. CALVE_PORTABLE=1 in the environment makes it 0. */
unsigned calve_cpu(void);
/* Hides the features outside `allowed`, so that tests can compare every version of a kernel. */
void calve_cpu_restrict(unsigned allowed);

#endif
