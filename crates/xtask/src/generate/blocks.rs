//! Straight-line code that does nearly the same to neighbouring elements, and loads from chosen addresses.

use fastrand::Rng;

use super::{lines, linkage, one_in, pick};

/// The elements of the pool. A pointer starts below 24, and an index is below 20.
const POOL: usize = 48;
/// Stands for the index of an element in a formula.
const LANE: &str = "@";

pub fn program(rng: &mut Rng) -> String {
    let count = rng.usize(2..5);
    let functions = lines(count, |index| function(rng, index));
    format!("{functions}void run$(void) {{\n{}}}\n", lines(count, |index| format!("drive{index}$();")))
}

fn function(rng: &mut Rng, index: usize) -> String {
    let ty = pick(rng, &["float", "double", "float", "double", "u8", "u16", "u32", "u32", "u64"]);
    let (is_float, is_restricted) = (!ty.starts_with('u'), rng.bool());
    let (qualifier, linkage) = (if is_restricted { "restrict" } else { "" }, linkage(rng));
    let body = lines(rng.usize(1..4), |_| if one_in(rng, 5) { choice(rng, ty) } else { lanes(rng, ty, is_float) });
    let (each, mix) = (format!("for (u32 at = 0; at < {POOL}; at++)"), if is_float { "mix_float" } else { "mix" });
    let (first, other) = (if is_float { "(i8)next() / 4.0" } else { "next()" }, usize::from(is_restricted));
    format!(
        "{linkage} void blocks{index}$({ty} *{qualifier} p, {ty} *a, {ty} *b, {ty} s, {ty} t) {{
{body}}}
void drive{index}$(void) {{
static {ty} pools[2][{POOL}];
for (u32 call = 0; call < 6; call++) {{
{each} pools[0][at] = {first}, pools[1][at] = {first};
u32 p = below(6), a = below(6), b = below(24);
blocks{index}$(pools[0] + p, pools[{other}] + a, pools[1] + b, pools[1][0], pools[1][1]);
{each} {mix}(pools[0][at]), {mix}(pools[1][at]);
}}
}}"
    )
}

/// Stores of one formula, a few of which differ, perhaps after all the loads.
fn lanes(rng: &mut Rng, ty: &str, is_float: bool) -> String {
    let (count, start) = (pick(rng, &[2, 2, 3, 4, 4, 6, 8, 16]), rng.usize(..3));
    let (seed, depth, loads_first) = (rng.u64(..), rng.u32(..3), rng.bool());
    let mut order: Vec<usize> = (0..count).collect();
    if one_in(rng, 3) {
        rng.shuffle(&mut order);
    }
    let (mut loads, mut stores) = (String::new(), String::new());
    for lane in order {
        let own = &mut Rng::with_seed(if one_in(rng, 20) { rng.u64(..) } else { seed });
        let value = formula(own, rng, is_float, depth).replace(LANE, &lane.to_string());
        *(if loads_first { &mut loads } else { &mut stores }) += &format!("{ty} v{lane} = {value}; ");
        stores += &format!("p[{}] = v{lane};\n", start + lane);
        if one_in(rng, 16) {
            *(if rng.bool() { &mut loads } else { &mut stores }) += &format!("a[{}] = s;\n", rng.usize(..count));
        }
    }
    format!("{{ {loads}{stores}}}")
}

/// `shared` is alike for all lanes, and `own` is not.
fn formula(shared: &mut Rng, own: &mut Rng, is_float: bool, depth: u32) -> String {
    if depth == 0 {
        let leaf =
            pick(shared, &["a[@]", "a[@]", "b[@]", "b[@ + 1]", "p[@]", "a[@ ^ 1]", "s", "(@ + 2)", "(@ & 1 ? s : t)"]);
        return if is_float { format!("(0 ? s : {leaf})") } else { format!("(1u * {leaf})") };
    }
    let mut operands = [depth - 1, shared.u32(..depth)].map(|depth| formula(shared, own, is_float, depth));
    if one_in(own, 8) {
        operands.reverse();
    }
    let [x, y] = operands;
    match (shared.u8(..8), is_float) {
        (0, _) => format!("(-{x})"),
        (1, true) => format!("({x} / 4)"),
        (1, false) => format!("({x} {} {})", pick(shared, &["<<", ">>"]), pick(shared, &["3", "(@ & 7)"])),
        (2, false) => format!("({x} {} {y})", pick(shared, &['&', '|', '^'])),
        _ => format!("({x} {} {y})", pick(shared, &['+', '-', '*'])),
    }
}

/// As `std::max` and `std::max_element` make them.
fn choice(rng: &mut Rng, ty: &str) -> String {
    let (at, test) = (rng.usize(..4), pick(rng, &['<', '>']));
    let between = pick(rng, &["", "", "y = 3;", "p[1] = s;", "*best += 1;"]);
    let choose = match rng.u8(..3) {
        0 => format!("best = x {test} y ? &x : &y;"),
        1 => format!("best = &x; if (x {test} y) p[2] = t, best = b; else if (s {test} t) best = &y;"),
        _ => format!("best = b; for ({ty} *it = b + 1; it != b + 9 + (s < t); it++) if (*it {test} *best) best = it;"),
    };
    format!("{{ {ty} x = a[{at}], y = t, *best; {choose} {between} p[{at}] = *best; }}")
}
