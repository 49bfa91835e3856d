/* What allocators, collectors and runtimes ask about their thread and their frame. */
#include "../check.h"
#include <pthread.h>
#include <unwind.h>

static __thread int local;

static void *thread_pointer(void *unused) {
  CHECK(labs((char *)&local - (char *)__builtin_thread_pointer()) < 1 << 16);
  return __builtin_thread_pointer();
}

#ifndef __arm__
static _Unwind_Reason_Code note_frame(struct _Unwind_Context *context, void *frames) {
  uintptr_t *list = frames;
  if (list[0] < 2) list[++list[0]] = _Unwind_GetCFA(context);
  return _URC_NO_REASON;
}

/* The unwinder's address for a frame is that of the frame which it called. */
NOINLINE static void frame_address_is_the_unwinders(int size) {
  volatile char padding[size];
  uintptr_t frames[3] = {0};
  padding[0] = _Unwind_Backtrace(note_frame, frames);
  CHECK((uintptr_t)__builtin_dwarf_cfa() == frames[2]);
}
#endif

NOINLINE static int is_between(uintptr_t *top, uintptr_t masked) {
  for (volatile uintptr_t *word = __builtin_frame_address(0); word < top; word++)
    if (*word == ~masked) return 1;
  return 0;
}

NOINLINE static int finds_on_stack(uintptr_t *top, uintptr_t masked) {
  __builtin_unwind_init();
  return OPAQUE(is_between(top, masked));
}

NOINLINE static uintptr_t reveal(uintptr_t masked) { return ~OPAQUE(masked); }

NOINLINE static void a_collector_sees_saved_registers(uintptr_t *top) {
  uintptr_t root = reveal(0x1234567);
  CHECK(finds_on_stack(top, 0x1234567));
  mix(root);
}

#if defined __x86_64__
register uintptr_t stack_pointer __asm__("rsp");
#elif defined __aarch64__ || defined __arm__
register uintptr_t stack_pointer __asm__("sp");
#else
#define stack_pointer ((uintptr_t)__builtin_frame_address(0))
#endif

#ifdef __x86_64__
#include <asm/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

struct record { char byte; short half; double real; struct record __seg_gs *next; char rest[11]; };

NOINLINE static double through_segment(struct record __seg_gs *record) {
  record->byte++, record->half -= 3, record->real *= 2;
  record->next->rest[10] = 9;
  return (OPAQUE(1) ? record : record->next)->real;
}

static void segments(void) {
  static struct record records[3] = {{1, 2, 1.25, (struct record __seg_gs *)sizeof(struct record)}};
  struct record __seg_gs *first = OPAQUE((struct record __seg_gs *)0);
  CHECK(syscall(SYS_arch_prctl, ARCH_SET_GS, records) == 0);
  CHECK(through_segment(first) == 2.5 && records[0].byte == 2 && records[0].half == -1 && records[1].rest[10] == 9);
  CHECK(*(void *__seg_fs *)OPAQUE(0l) == __builtin_thread_pointer());
  CHECK(((struct record __seg_gs *)sizeof(struct record))->rest[10] == 9);
  __asm__ volatile("" : "+r"(stack_pointer));
}
#endif

int main(void) {
  uintptr_t top;
  pthread_t thread;
  void *of_other;
  CHECK(!pthread_create(&thread, 0, thread_pointer, 0) && !pthread_join(thread, &of_other));
  CHECK(of_other != thread_pointer(0));
  CHECK(labs((char *)&top - (char *)stack_pointer) < 4096);
  a_collector_sees_saved_registers(&top);
#ifndef __arm__
  frame_address_is_the_unwinders(OPAQUE(100));
#endif
#if defined __x86_64__ || defined __aarch64__
  for (uint64_t start = __builtin_readcyclecounter(); __builtin_readcyclecounter() == start;) {}
#endif
#ifdef __x86_64__
  segments();
#endif
  puts("done");
}
