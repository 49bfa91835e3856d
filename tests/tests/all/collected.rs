//! Collected pointers, through all passes and on every target, under a collector that moves everything at each
//! allocation. `WEIR_SEEDS` chooses the programs, as in `random.rs`.

use fastrand::Rng;
use weir_tests::listing::Listing;
use weir_tests::sandbox::{Expect, Sandbox, assert_mentions};

use crate::random::seeds;

const COLLECTOR: &str = include_str!("../../collected/collector.c");

#[test]
fn a_collection_changes_no_result() {
    let seeds: Vec<u64> = seeds(25).collect();
    for seeds in seeds.chunks(50) {
        let table: String = seeds.iter().map(|seed| format!("ptr @p{seed}_main, ")).collect();
        for sandbox in Sandbox::for_each_target(&[("collector.c", COLLECTOR)]) {
            let program = |seed: &u64| Writer::program(*seed, sandbox.target.pointer.bits());
            let text: String = seeds.iter().map(program).collect();
            sandbox.write("programs.ssa", format!("{PRELUDE}{text}data @programs align=8 {{ {table}i64 0 }}\n"));
            // On some CPUs, other compilers' frame pointers make no chain.
            sandbox.weir("cc -O1 -fno-omit-frame-pointer -c collector.c").succeeds();
            let mut expected = None;
            for level in ["-O0", "-O2"] {
                sandbox.weir(&format!("build {level} --no-cache programs.ssa -o programs.o")).succeeds();
                sandbox.clang("collector.o programs.o -o programs").succeeds();
                let expected = expected.get_or_insert_with(|| sandbox.run("programs"));
                let output = sandbox.start("programs").env("COLLECT", "1").output().unwrap();
                let found = String::from_utf8_lossy(&output.stdout);
                let mut lines = found.lines();
                for (seed, expected) in seeds.iter().zip(expected.lines()) {
                    assert_eq!(lines.next(), Some(expected), "seed {seed} at {level}:\n{}", program(seed));
                }
            }
        }
    }
}

#[test]
fn the_query_lists_roots_and_objects() {
    let text = "func @f(a: ref, b: ref) -> i64 collected {
        slot pair size=16 refs=(8)
        Store [8] &pair a
        inner = PtrAdd b 4096
        Call @first
        address = RefCast <ref> &pair
        Call @second address
        Call {() no_collect} @third
        x = Load <i64> [-4096] inner
        Return x\n}\n";
    let sandbox = Sandbox::new(&[("f.ssa", text)]);
    let maps = &sandbox.weir("query f.ssa stackmaps --json").json()["functions"][0];
    assert_eq!(maps["objects"][0]["refs"].to_string(), "[8]");
    let count = |call: &serde_json::Value| ["roots", "objects"].map(|list| call[list].as_array().unwrap().len());
    assert_eq!(maps["calls"].as_array().unwrap().iter().map(count).collect::<Vec<_>>(), [[1, 1], [1, 0]]);
    assert_mentions(&sandbox.weir("query f.ssa stackmaps").succeeds(), &["16 bytes, refs at [8]", "live objects none"]);
}

#[test]
fn what_would_hide_a_ref_is_refused() {
    for (text, message) in [
        ("func @f(a: ref) {\nReturn\n}", "only a `collected` function"),
        ("func @f(a: ref) -> i64 collected {\nx = Bitcast <i64> a\nReturn x\n}", "RefCast does"),
        ("func @f() collected {\nslot s size=8 refs=(4)\nReturn\n}", "aligned, ascending and inside"),
        ("func @f() collected {\nslot s size=64 align=64\nCall @g &s\nReturn\n}", "aligned beyond the stack"),
        ("func @f() collected {\nCall {() returns_twice} @g\nReturn\n}", "returning twice"),
    ] {
        let sandbox = Sandbox::new(&[("f.ssa", text)]);
        assert_mentions(&sandbox.weir("build f.ssa -o f.o").fails(1), &[message]);
    }
}

#[test]
fn the_register_convention_and_c_call_each_other() {
    let files = [
        ("main.c", include_str!("../../collected/conventions.c")),
        ("half.ssa", include_str!("../../collected/conventions.ssa")),
    ];
    for sandbox in Sandbox::for_each_target(&files) {
        for level in ["-O0", "-O2"] {
            sandbox.weir(&format!("build {level} half.ssa -o half.o")).succeeds();
            // In a library, calls go through the PLT.
            sandbox.clang("-shared half.o -Wl,-z,lazy -o half.so").succeeds();
            sandbox.clang("main.c ./half.so -o program").succeeds();
            assert_eq!(sandbox.run("program"), "9 25 123456 1046\n3 4.5 two 4 5 -6 5 7 8\n1.5 4 one 1 -2 3 3 2 4\n");
        }
    }
}

/// The layouts are the same for each width of pointer.
const PRELUDE: &str = "type record = {ref at 0, ref at 8, i64 at 16} size=24 align=8\nfunc @allocate(i64) -> ref\n";

/// Writes functions that pass objects, a `record` and a pointer to a `record` on some stack.
///
/// Each variable is a slot. `o0` to `o3` hold objects, `d0` and `d1` point to one of an object's first four numbers,
/// `r0` and `r1` are records, `borrowed` points to a record, and `hash` is of all that was read.
struct Writer {
    rng: Rng,
    out: Listing,
    /// The name of each, and how many objects it takes.
    callees: Vec<(String, usize)>,
    budget: u32,
    pointer_bits: u32,
}

impl Writer {
    fn program(seed: u64, pointer_bits: u32) -> String {
        let mut w =
            Self { rng: Rng::with_seed(seed), out: Listing::default(), callees: Vec::new(), budget: 0, pointer_bits };
        for index in 0..w.rng.u32(1..4) {
            w.function(format!("p{seed}_f{index}"));
        }
        let (callee, count) = w.callees.last().cloned().unwrap();
        w.out.line(format!(
            "func @p{seed}_main(seed: i64) -> i64 collected {{\nslot r size=24 refs=(0, 8)\na = Call @allocate seed
            b = Call @allocate 7\nv = Make <record> a b seed\nStore &r v\np = RefCast <ref> &r
            all = Call @{callee} {}v p\nhash = Field [2] all\nReturn hash\n}}",
            "b ".repeat(count)
        ));
        w.out.text
    }

    fn function(&mut self, name: String) {
        let count = self.choose(&[1, 2, 2, 10]);
        let params: String = (0..count).map(|index| format!("a{index}: ref, ")).collect();
        let convention = self.choose(&["weir", "weir", "c"]);
        let words = self.choose(&["internal", "internal inline=never", "internal inline=always"]);
        self.out.line(format!(
            "func @{name}({params}whole: record, outer: ref) -> record {convention} {words} collected write_barriers {{"
        ));
        for slot in ["o0", "o1", "o2", "o3", "d0", "d1", "borrowed"] {
            self.out.line(format!("slot {slot} size=8 refs=(0)"));
        }
        self.out.line("slot r0 size=24 refs=(0, 8)\nslot r1 size=24 refs=(0, 8)\nslot hash size=8".into());
        (0..4).for_each(|index| self.out.line(format!("Store &o{index} a{}", count - 1 - index % count)));
        self.out.line(
            "d = PtrAdd a0 16\nStore &d0 d\nStore &d1 d\nStore &r0 whole\nStore &r1 whole\nStore &borrowed outer"
                .into(),
        );
        self.out.line("start = Field [2] whole\nStore &hash start".into());
        self.budget = self.choose(&[3, 10, 25]);
        while self.budget > 0 {
            self.statement(2);
        }
        let result = match self.callees.is_empty() || self.rng.bool() {
            true => self.record(),
            false => self.call(),
        };
        self.out.line(format!("Return {result}\n}}"));
        self.callees.push((name, count));
    }

    fn choose<T: Copy>(&mut self, options: &[T]) -> T {
        options[self.rng.usize(..options.len())]
    }

    fn object(&mut self) -> String {
        let slot = self.rng.u32(..4);
        self.out.value(format!("Load <ref> &o{slot}"))
    }

    /// A hash that depends on all so far, and is at most `mask`.
    fn number(&mut self, mask: i64) -> String {
        let hash = self.out.value("Load <i64> &hash".into());
        let high = self.out.value(format!("Shr {hash} 7"));
        self.out.value(format!("And {high} {mask}"))
    }

    /// `pointer` plus an `i64`.
    fn advance(&mut self, pointer: &str, offset: &str) -> String {
        let offset =
            if self.pointer_bits == 64 { offset.into() } else { self.out.value(format!("Trunc <i32> {offset}")) };
        self.out.value(format!("PtrAdd {pointer} {offset}"))
    }

    fn mix(&mut self, number: &str) {
        let hash = self.out.value("Load <i64> &hash".into());
        let scaled = self.out.value(format!("Mul {hash} 1000003"));
        let mixed = self.out.value(format!("Add {scaled} {number}"));
        self.out.line(format!("Store &hash {mixed}"));
    }

    fn mix_word(&mut self, address: &str) {
        let number = self.out.value(format!("Load <i64> {address}"));
        self.mix(&number);
    }

    fn condition(&mut self) -> String {
        let [a, b] = if self.rng.u32(..3) == 0 { [self.object(), self.object()] } else { [self.number(1), "0".into()] };
        self.out.value(format!("Cmp [eq] {a} {b}"))
    }

    fn record(&mut self) -> String {
        let (a, b, hash) = (self.object(), self.object(), self.out.value("Load <i64> &hash".into()));
        self.out.value(format!("Make <record> {a} {b} {hash}"))
    }

    fn record_address(&mut self) -> String {
        match self.choose(&["&r0", "&r1", ""]) {
            "" => self.out.value("Load <ref> &borrowed".into()),
            slot => slot.into(),
        }
    }

    fn borrow(&mut self) -> String {
        let address = self.record_address();
        if address.starts_with('&') { self.out.value(format!("RefCast <ref> {address}")) } else { address }
    }

    fn call(&mut self) -> String {
        let (callee, count) = self.callees[self.rng.usize(..self.callees.len())].clone();
        let objects: String = (0..count).map(|_| self.object() + " ").collect();
        let (record, borrowed) = (self.record(), self.borrow());
        self.out.value(format!("Call @{callee} {objects}{record} {borrowed}"))
    }

    fn allocate(&mut self) {
        let (seed, slot) = (self.number(255), self.rng.u32(..4));
        let object = self.out.value(format!("Call @allocate {seed}"));
        self.out.line(format!("Store &o{slot} {object}"));
    }

    fn statements(&mut self, depth: u32) {
        (0..self.rng.u32(..4)).for_each(|_| self.statement(depth));
    }

    fn statement(&mut self, depth: u32) {
        self.budget = self.budget.saturating_sub(1);
        let (slot, two, field) = (self.rng.u32(..4), self.rng.u32(..2), self.choose(&[0, 8]));
        match self.rng.u32(..if depth == 0 { 13 } else { 20 }) {
            0..3 => self.allocate(),
            3 => {
                let to = if self.rng.bool() { self.object() } else { self.record_address() };
                let object = self.object();
                self.out.line(format!("Store [{field}] {to} {object}"));
                if two == 0 {
                    let other = self.object();
                    self.out.line(format!("Store [{}] {to} {other}", 8 - field));
                }
            }
            4 | 5 => {
                let from = if self.rng.bool() { self.object() } else { self.record_address() };
                let object = self.out.value(format!("Load <ref> [{field}] {from}"));
                self.out.line(format!("Store &o{slot} {object}"));
                self.mix_word(&format!("[16] {object}"));
            }
            6 => {
                let (object, offset) = (self.object(), self.number(24));
                let inner = self.advance(&object, &offset);
                let inner = self.out.value(format!("PtrAdd {inner} 16"));
                let (condition, other) = (self.condition(), self.out.value(format!("Load <ref> &d{}", 1 - two)));
                let chosen = self.out.value(format!("Select {condition} {inner} {other}"));
                self.out.line(format!("Store &d{two} {}", if field == 0 { chosen } else { inner }));
            }
            7 | 8 => {
                let (inner, number) = (self.out.value(format!("Load <ref> &d{two}")), self.number(1023));
                self.mix_word(&inner);
                self.out.line(format!("Store [8] {inner} {number}"));
            }
            9 => {
                let from = if self.rng.bool() { self.object() } else { self.record_address() };
                let size = self.choose(&[8, 16, 24]);
                self.out.line(format!("Move [{size}] &r{two} {from} align=8"));
            }
            10 => {
                let borrowed = self.borrow();
                self.out.line(format!("Store &borrowed {borrowed}"));
            }
            11 | 12 if !self.callees.is_empty() && depth > 0 => {
                let result = self.call();
                let (object, hash) =
                    (self.out.value(format!("Field [{two}] {result}")), self.out.value(format!("Field [2] {result}")));
                self.out.line(format!("Store &o{slot} {object}\nStore &r{two} {result}"));
                self.mix(&hash);
            }
            11 | 12 => {
                let object = self.object();
                self.mix_word(&format!("[{}] {object}", 16 + 8 * slot));
            }
            13 => {
                // A pointer that is far outside its object for a while.
                let (object, distance) = (self.object(), self.number(0xfff000));
                let far = self.advance(&object, &distance);
                self.allocate();
                self.statements(depth - 1);
                let back = self.out.value(format!("Neg {distance}"));
                let near = self.advance(&far, &back);
                self.mix_word(&format!("[24] {near}"));
            }
            14 => self.copy_aside(),
            15 | 16 => {
                let (condition, yes, no, join) = (self.condition(), self.out.name(), self.out.name(), self.out.name());
                self.out.line(format!("If {condition} -> {yes} {no}"));
                for arm in [yes, no] {
                    self.out.line(format!("{arm}:"));
                    self.statements(depth - 1);
                    self.out.line(format!("Jump {join}"));
                }
                self.out.line(format!("{join}:"));
            }
            _ => self.walk(depth),
        }
    }

    /// Keeps objects for a while in a slot that is only copied, or that an index keeps in memory.
    fn copy_aside(&mut self) {
        let (slot, from, size) = (self.out.name(), self.object(), self.choose(&[8, 16]));
        self.out.line(format!("slot {slot} size=16 refs=(0, 8)\nMove [{size}] &{slot} {from} align=8"));
        if self.rng.bool() {
            let (offset, object) = (self.number(8), self.object());
            let element = self.advance(&format!("&{slot}"), &offset);
            self.out.line(format!("Store {element} {object}"));
        }
        for _ in 0..2 {
            self.allocate();
            let to = self.record_address();
            self.out.line(format!("Move [{size}] {to} &{slot} align=8"));
        }
        let from = self.record_address();
        let object = self.out.value(format!("Load <ref> {from}"));
        self.mix_word(&format!("[16] {object}"));
    }

    /// Adds the numbers of one object to those of another, by an index and by a pointer that ends past its object.
    fn walk(&mut self, depth: u32) {
        let (from, to, count) = (self.object(), self.object(), self.number(3));
        let [before, head, latch, done, index, next, pointer, further] = [(); 8].map(|()| self.out.name());
        let (count, start) = (self.out.value(format!("Add {count} 3")), self.out.value(format!("PtrAdd {to} 16")));
        self.out.line(format!("Jump {before}\n{before}:\nJump {head}\n{head}:"));
        self.out.line(format!("{index} = Phi <i64> {before}: 0, {latch}: {next}"));
        self.out.line(format!("{pointer} = Phi <ref> {before}: {start}, {latch}: {further}"));
        let offset = self.out.value(format!("Shl {index} 3"));
        let source = self.advance(&from, &offset);
        let number = self.out.value(format!("Load <i64> [16] {source}"));
        if self.rng.u32(..4) > 0 {
            self.statements(depth - 1);
        }
        let old = self.out.value(format!("Load <i64> {pointer}"));
        let sum = self.out.value(format!("Add {old} {number}"));
        self.out.line(format!(
            "Store {pointer} {sum}\nJump {latch}\n{latch}:\n{next} = Add {index} 1\n{further} = PtrAdd {pointer} 8"
        ));
        let more = self.out.value(format!("Cmp [lt] {next} {count}"));
        self.out.line(format!("If {more} -> {head} {done}\n{done}:"));
        self.statements(0);
        self.mix_word(&format!("[-8] {further}"));
    }
}
