//! The functions, written once for both builders. All numbers have 64 bits, and each access to the array is checked.

use Operator::*;

/// Each is an index into its builder's own table.
#[derive(Clone, Copy)]
pub struct Value(pub usize);
#[derive(Clone, Copy)]
pub struct Variable(pub usize);
#[derive(Clone, Copy)]
pub struct Block(pub usize);

#[derive(Clone, Copy)]
pub enum Operator {
    Add,
    Sub,
    Mul,
    And,
    Xor,
    ShiftRight,
    Less,
    Equal,
}

pub const LENGTH: Value = Value(1);
pub const ARGUMENT: Value = Value(2);

/// What the kernels need of a builder. The first values are the parameters.
pub trait Build {
    fn number(&mut self, number: i64) -> Value;
    fn binary(&mut self, operator: Operator, a: Value, b: Value) -> Value;
    fn declare(&mut self, value: Value) -> Variable;
    fn read(&mut self, variable: Variable) -> Value;
    fn assign(&mut self, variable: Variable, value: Value);
    /// The address of an element of the array. It traps if there is none.
    fn element(&mut self, index: Value) -> Value;
    fn load(&mut self, address: Value) -> Value;
    fn store(&mut self, address: Value, value: Value);
    fn block(&mut self) -> Block;
    fn switch_to(&mut self, block: Block);
    fn jump(&mut self, to: Block);
    fn branch(&mut self, condition: Value, yes: Block, no: Block);
}

/// Adds `item` to a builder's table.
pub fn register<T>(table: &mut Vec<T>, item: T) -> usize {
    table.push(item);
    table.len() - 1
}

type B<'a, 'b> = &'a mut (dyn Build + 'b);

pub struct Kernel {
    pub name: &'static str,
    pub argument: i64,
    /// Adds to the variable that the function returns.
    body: fn(B, Variable),
}

impl Kernel {
    /// Returns the function's result.
    pub fn build(&self, b: B, salt: i64) -> Value {
        let salt = b.number(salt);
        let total = b.declare(salt);
        (self.body)(b, total);
        b.read(total)
    }
}

pub const KERNELS: &[Kernel] = &[
    Kernel { name: "Sum of an array", argument: 4000, body: sum },
    Kernel { name: "Collatz steps", argument: 400_000, body: collatz },
    Kernel { name: "Matrix product", argument: 40, body: matrix },
    Kernel { name: "Insertion sort", argument: 25_000, body: insertion_sort },
    Kernel { name: "200 branches in a loop", argument: 200_000, body: branches },
];

fn with(b: B, operator: Operator, a: Value, number: i64) -> Value {
    let number = b.number(number);
    b.binary(operator, a, number)
}

fn update(b: B, variable: Variable, operator: Operator, operand: Value) {
    let old = b.read(variable);
    let new = b.binary(operator, old, operand);
    b.assign(variable, new);
}

fn get(b: B, index: Value) -> Value {
    let address = b.element(index);
    b.load(address)
}

fn set(b: B, index: Value, value: Value) {
    let address = b.element(index);
    b.store(address, value);
}

/// Repeats `body` while `low < high`, which `bounds` gives. `body` gets the block after the loop.
fn repeat(b: B, bounds: impl FnOnce(B) -> [Value; 2], body: impl FnOnce(B, Block)) {
    let [head, start, exit] = [(); 3].map(|()| b.block());
    b.jump(head);
    b.switch_to(head);
    let [low, high] = bounds(b);
    let goes_on = b.binary(Less, low, high);
    b.branch(goes_on, start, exit);
    b.switch_to(start);
    body(b, exit);
    b.jump(head);
    b.switch_to(exit);
}

fn count(b: B, end: Value, body: impl FnOnce(B, Value)) {
    let [zero, one] = [0, 1].map(|number| b.number(number));
    let counter = b.declare(zero);
    let step = |b: B, _| {
        let index = b.read(counter);
        body(b, index);
        update(b, counter, Add, one);
    };
    repeat(b, |b| [b.read(counter), end], step);
}

/// `arm` gets whether it is the one for a true condition.
fn choose(b: B, condition: Value, arm: impl Fn(B, bool)) {
    let [yes, no, join] = [(); 3].map(|()| b.block());
    b.branch(condition, yes, no);
    for (block, holds) in [(yes, true), (no, false)] {
        b.switch_to(block);
        arm(b, holds);
        b.jump(join);
    }
    b.switch_to(join);
}

fn sum(b: B, total: Variable) {
    count(b, ARGUMENT, |b, round| {
        count(b, LENGTH, |b, index| {
            let item = get(b, index);
            let term = b.binary(Xor, item, round);
            update(b, total, Add, term);
        });
    });
}

fn collatz(b: B, total: Variable) {
    count(b, ARGUMENT, |b, start| {
        let (number, one) = (b.declare(start), b.number(1));
        let step = |b: B, _| {
            let old = b.read(number);
            let low_bit = with(b, And, old, 1);
            let is_even = with(b, Equal, low_bit, 0);
            choose(b, is_even, |b, is_even| {
                let new = if is_even { with(b, ShiftRight, old, 1) } else { with(b, Mul, old, 3) };
                let new = if is_even { new } else { with(b, Add, new, 1) };
                b.assign(number, new);
            });
            update(b, total, Add, one);
        };
        repeat(b, |b| [one, b.read(number)], step);
    });
}

/// The array holds three matrices of 128 by 128.
fn matrix(b: B, total: Variable) {
    let (size, zero) = (b.number(128), b.number(0));
    let cell = |b: B, matrix: i64, row, column| {
        let start = with(b, Mul, row, 128);
        let within = b.binary(Add, start, column);
        with(b, Add, within, matrix * 128 * 128)
    };
    let entry = |b: B, row, column| {
        let sum = b.declare(zero);
        count(b, size, |b, k| {
            let [x, y] = [cell(b, 0, row, k), cell(b, 1, k, column)].map(|index| get(b, index));
            let product = b.binary(Mul, x, y);
            update(b, sum, Add, product);
        });
        let (index, sum) = (cell(b, 2, row, column), b.read(sum));
        set(b, index, sum);
        update(b, total, Add, sum);
    };
    count(b, ARGUMENT, |b, _| count(b, size, |b, row| count(b, size, |b, column| entry(b, row, column))));
}

fn insertion_sort(b: B, total: Variable) {
    count(b, ARGUMENT, |b, index| {
        let (item, place, zero) = (get(b, index), b.declare(index), b.number(0));
        let step = |b: B, exit| {
            let (here, shift) = (b.read(place), b.block());
            let before = with(b, Sub, here, 1);
            let other = get(b, before);
            let is_smaller = b.binary(Less, item, other);
            b.branch(is_smaller, shift, exit);
            b.switch_to(shift);
            set(b, here, other);
            b.assign(place, before);
        };
        repeat(b, |b| [zero, b.read(place)], step);
        let here = b.read(place);
        set(b, here, item);
        update(b, total, Add, here);
    });
}

/// A large function, like a compiled query or rule set.
fn branches(b: B, total: Variable) {
    count(b, ARGUMENT, |b, round| {
        for rule in 0..200 {
            let index = with(b, Add, round, 37 * rule);
            let index = with(b, And, index, 0xfff);
            let item = get(b, index);
            let is_small = with(b, Less, item, 50 * rule);
            choose(b, is_small, |b, is_small| {
                let term = with(b, if is_small { Mul } else { Xor }, item, 2 * rule + 3);
                update(b, total, if is_small { Add } else { Xor }, term);
            });
        }
    });
}
