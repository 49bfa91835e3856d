//! What an object holds besides code, checked by linking it in each way and running the result.

use weir_tests::sandbox::{CLANG, Expect, Sandbox, assert_mentions};

const LIBRARY: &str = r#"
#include <execinfo.h>
#include <stdio.h>
#define WITH(...) __attribute__((__VA_ARGS__))
int tentative, zeros[1000], initialized[100] = {1, 2};
_Alignas(256) char aligned[3] = "ab";
_Thread_local int thread_zero, thread_seven = 7;
static _Thread_local int thread_own = 3;
const char *const words[] = {"shared text", "text" + 1};
extern int missing WITH(weak);
int absent(void) WITH(weak, visibility("hidden"));
WITH(weak) int replaced(void) { return 1; }
WITH(visibility("hidden")) int concealed(void) { return 2; }
int other_name(void) WITH(alias("concealed"));
WITH(section("entries"), used) static const int first = 20, second = 22;
extern const int __start_entries[], __stop_entries[];
WITH(constructor) static void last(void) { puts("default"); }
WITH(constructor(1000)) static void later(void) { puts("1000"); }
WITH(constructor(200)) static void early(void) { puts("200"); }
WITH(destructor) static void end(void) { puts("end"); }
WITH(section("own_text"), noinline) int jump(int index) {
    static const int distances[] = {&&a - &&a, &&b - &&a};
    static void *const labels[] = {&&a, &&b};
    goto *(index < 2 ? &&a + distances[index] : labels[index - 2]);
a:  return 10;
b:  return 11;
}
WITH(noinline) static int depth(int calls) {
    void *frames[64];
    volatile int found = calls ? depth(calls - 1) : backtrace(frames, 64);
    return found;
}
void report(int one) {
    int sum = 0;
    for (const int *entry = __start_entries; entry < __stop_entries; entry++) sum += *entry;
    printf("%d %d %d %d\n", tentative, zeros[one], initialized[one], (int)((size_t)(aligned + one) % 256));
    printf("%d %d %d\n", thread_zero += one, thread_seven, thread_own += one);
    printf("%s %s %d %d\n", words[one - 1], words[one], &missing != 0, absent != 0);
    printf("%d %d %d %d\n", replaced(), other_name(), sum, depth(5) - depth(one));
    printf("%d %d %d %d\n", jump(one - 1), jump(one), jump(one + 1), jump(one + 2));
}
"#;

const MAIN: &str = r#"
int tentative;
extern _Thread_local int thread_seven;
void report(int);
int replaced(void) { return 5; }
int main(int count, char **arguments) { tentative = 9; thread_seven++; report(count); }
"#;

const REPORT: &str = "200\n1000\ndefault\n9 0 2 1\n1 8 4\nshared text ext 0 0\n5 2 42 4\n10 11 10 11\nend\n";

#[test]
fn data_and_symbols_work_in_every_kind_of_link() {
    let sandbox = Sandbox::new(&[("library.c", LIBRARY), ("main.c", MAIN)]);
    let run = |arguments: &str| {
        sandbox.weir(&format!("cc -O2 -w -fcommon -Wl,--fatal-warnings {arguments} -o program")).succeeds();
        assert_eq!(sandbox.run("program"), REPORT, "with {arguments}");
    };
    for flags in ["", "-O0", "-fPIC", "-fno-pic -no-pie", "-fno-pic -static", "-ffunction-sections -fdata-sections"] {
        run(&format!("{flags} main.c library.c"));
    }
    sandbox.weir("cc -O2 -w -fcommon -fPIC -shared -Wl,-z,text library.c -o library.so").succeeds();
    run("main.c ./library.so");
    run("-fno-pic -no-pie main.c ./library.so");
    assert!(!sandbox.command("nm", "-D library.so").succeeds().contains("concealed"));
}

#[test]
fn the_linker_keeps_one_copy_of_a_comdat() {
    let shared = r#"
data @count link_once_odr comdat="next" align=4 { i32 40 }
data @companion link_once_odr comdat="next" align=4 { i32 1 }
func @next() -> i32 link_once_odr comdat="next" inline=never {
    old = Load <i32> @count
    new = Add old 1
    Store @count new
    Return new
}
"#;
    let first = format!("{shared}func @first() -> i32 {{\n x = Call <i32> @next\n Return x\n}}\n");
    let second = format!(
        "{shared}func @second() -> i32 {{\n x = Call <i32> @next\n y = Load <i32> @companion\n z = Add x y\n Return z\n}}\n"
    );
    let main =
        "int printf(const char *, ...), first(void), second(void); int main() { first(); printf(\"%d\", second()); }";
    let sandbox = Sandbox::new(&[("first.ssa", &first), ("second.ssa", &second), ("main.c", main)]);
    sandbox.weir("build first.ssa -o first.o").succeeds();
    sandbox.weir("build second.ssa -o second.o").succeeds();
    assert_mentions(&sandbox.command("readelf", "-g first.o").succeeds(), &["[next]", ".text.next", ".data.companion"]);
    sandbox.command(CLANG, "-Wl,--fatal-warnings main.c first.o second.o -o program").succeeds();
    assert_eq!(sandbox.run("program"), "43");
}

#[test]
fn a_table_may_hold_distances_from_itself() {
    let table = "data @pad read_only { i32 0 }\ndata @table read_only align=4 { i32 0, i32 @answer - @table }\n";
    let main = "int printf(const char *, ...); extern const int table[]; int answer = 42;
        int main() { printf(\"%d\", *(int *)((char *)table + table[1])); }";
    let sandbox = Sandbox::new(&[("table.ssa", table), ("main.c", main)]);
    sandbox.weir("build table.ssa -o table.o").succeeds();
    sandbox.command(CLANG, "main.c table.o -o program").succeeds();
    assert_eq!(sandbox.run("program"), "42");
}
