/* Under an emulator, a workload does only a part of its work. */
#ifndef WORK_DIVISOR
#define WORK_DIVISOR 1
#endif
