/* The unwinder finds its way through frames of each shape, from calls and from a fault. */
#include "check.h"
#include <setjmp.h>
#include <signal.h>
#include <unwind.h>

static void *seen[32];
static size_t depth;
static sigjmp_buf resume;

static _Unwind_Reason_Code note(struct _Unwind_Context *context, void *unused) {
  if (depth == COUNT(seen)) return _URC_END_OF_STACK;
  seen[depth++] = (void *)_Unwind_GetRegionStart(context);
  return _URC_NO_REASON;
}

static void on_fault(int number) {
  _Unwind_Backtrace(note, NULL);
  siglongjmp(resume, 1);
}

/* The caller's result goes through a volatile, so that no call is a tail call. */
NOINLINE int leaf(volatile int *pointer) { return *pointer; }

NOINLINE int innermost(int fault) { return OPAQUE(fault ? leaf(OPAQUE((int *)0)) : (int)_Unwind_Backtrace(note, NULL)); }

NOINLINE int saves_registers(int fault) {
  long a = OPAQUE(1), b = OPAQUE(2), c = OPAQUE(3), d = OPAQUE(4), e = OPAQUE(5), f = OPAQUE(6);
  if (OPAQUE(0)) return 0;
  return innermost(fault) * a * b * c * d * e * f;
}

NOINLINE int large_frame(int fault) {
  volatile char bytes[70000];
  bytes[fault] = 0;
  return saves_registers(fault) + bytes[fault];
}

NOINLINE int realigned(int fault) {
  _Alignas(256) volatile int local = 0;
  return large_frame(fault) + *OPAQUE(&local);
}

NOINLINE int dynamic(int fault) {
  _Alignas(64) volatile int local = 0;
  volatile char bytes[fault + 100];
  bytes[fault] = 0;
  return realigned(fault) + bytes[fault] + local;
}

int main(void) {
  void *expected[] = {leaf, innermost, saves_registers, large_frame, realigned, dynamic, main};
  dynamic(0);
  CHECK(memcmp(seen, expected + 1, sizeof expected - sizeof *expected) == 0);
  /* libgcc does not know QEMU's signal frames on POWER, and ARM's tables describe only a function's calls. */
#if !defined __powerpc__ && !defined __arm__
  depth = 0;
  signal(SIGSEGV, on_fault);
  if (!sigsetjmp(resume, 1)) dynamic(1);
  /* The handler and the kernel's trampoline come first. */
  CHECK(memcmp(seen + 2, expected, sizeof expected) == 0);
#endif
}
