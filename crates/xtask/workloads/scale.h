/* Under an emulator, a workload does only a part of its work. */
#ifndef WORK_DIVISOR
#define WORK_DIVISOR 1
#endif

/* A profile is trained on other data than is timed. */
#ifndef WORK_SEED
#define WORK_SEED 1
#endif
