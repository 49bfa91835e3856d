use std::cell::Cell;
use std::collections::HashMap;
use std::hint::black_box;

use shapes::{Shape, area};

thread_local!(static DROPS: Cell<u32> = const { Cell::new(0) });

struct Note(u32);

impl Drop for Note {
    fn drop(&mut self) {
        DROPS.set(DROPS.get() * 10 + self.0);
    }
}

fn total(shapes: &[Shape]) -> f64 {
    let _outer = Note(1);
    let areas = shapes.iter().map(|shape| {
        let _inner = Note(2);
        area(shape)
    });
    areas.sum()
}

#[inline(never)]
fn inspect(count: u32) -> usize {
    let squares: Vec<u32> = (1..=count).map(|n| n * n).collect();
    let shape = Shape::Box { width: count, height: 4 };
    let label = (count > 5).then(|| count.to_string());
    black_box((&squares, &shape, &label)); // inspects
    squares.len()
}

fn main() {
    std::panic::set_hook(Box::new(|info| println!("panic in {}", info.location().unwrap().file())));
    let shapes = vec![Shape::Point, Shape::Circle(2.0), Shape::Named("blob".into())];
    let caught = std::panic::catch_unwind(|| total(&shapes)).unwrap_err();
    println!("{:?} {} {}", caught.downcast_ref::<String>(), DROPS.take(), total(&shapes[..2]));

    let words = std::thread::spawn(|| {
        let mut counts = HashMap::new();
        "a b a c a".split(' ').for_each(|word| *counts.entry(word).or_insert(0u8) += 1);
        counts["a"]
    });
    let wide = black_box(u128::MAX / 3);
    println!("{} {} {:?} {}", words.join().unwrap(), wide % 1000, wide.checked_mul(4), black_box(-1e30f32) as i32);
    println!("{} {} {}", inspect(black_box(3)), env!("FROM_SCRIPT"), cfg!(debug_assertions));
}

#[test]
#[should_panic = "no area"]
fn names_have_no_area() {
    total(&[Shape::Named(String::new())]);
}
