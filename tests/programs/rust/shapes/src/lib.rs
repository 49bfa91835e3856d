#[derive(Debug)]
pub enum Shape {
    Point,
    Circle(f64),
    Box { width: u32, height: u32 },
    Named(String),
}

/// ```
/// assert_eq!(shapes::area(&shapes::Shape::Box { width: 2, height: 3 }), 6.0);
/// ```
pub fn area(shape: &Shape) -> f64 {
    match shape {
        Shape::Point => 0.0,
        Shape::Circle(radius) => 3.0 * radius * radius,
        Shape::Box { width, height } => f64::from(width * height),
        Shape::Named(name) => panic!("no area for {name}"),
    }
}

pub fn never_called(text: &str) -> usize {
    text.split(',').count()
}

#[unsafe(no_mangle)]
pub extern "C" fn circle_area(radius: f64) -> f64 {
    area(&Shape::Circle(radius))
}
