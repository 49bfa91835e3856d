use std::panic::{AssertUnwindSafe, catch_unwind};

use weir_tests::browser::Browser;
use weir_tests::sandbox::{Expect, Sandbox, assert_mentions};

use super::{PROGRAM, project};

/// They share a browser, which takes seconds to start.
const SCENES: &[fn(&mut Browser)] = &[
    a_click_selects_the_same_thing_in_every_view,
    passes_show_their_changes,
    names_and_source_stay_text_in_light_and_dark,
    a_large_function_puts_only_what_is_visible_on_the_page,
    a_function_without_source_or_optimization_has_a_page,
    remarks_stand_at_their_calls_loops_and_values,
    a_bar_has_only_the_names_that_a_debugger_gives_it,
    a_spilled_value_leads_to_its_store_and_reloads,
    names_are_demangled,
    a_value_has_a_history,
    the_keys_reach_every_view_and_the_address_holds_the_selection,
    a_narrow_window_cuts_nothing_off_and_all_text_is_legible,
    only_a_condition_makes_an_edge_green_and_a_block_shades_only_its_code,
    a_program_has_a_page_of_its_functions,
];

/// A scene that fails does not hide the later ones.
fn play(mut page: Browser) {
    let failed = SCENES.iter().filter(|scene| catch_unwind(AssertUnwindSafe(|| scene(&mut page))).is_err());
    assert_eq!(failed.count(), 0);
}

#[test]
fn in_chromium() {
    play(Browser::chromium());
}

#[test]
fn in_firefox() {
    play(Browser::firefox());
}

fn explore(page: &mut Browser, sandbox: &Sandbox, file: &str, function: &str) {
    sandbox.weir("explore -o page.html --func").args([function, file]).succeeds();
    page.open(&sandbox.path("page.html"));
}

fn a_click_selects_the_same_thing_in_every_view(page: &mut Browser) {
    let sandbox = project();
    explore(page, &sandbox, "a.c", "total");
    page.click("#chip-input", "");
    page.click("#column-source .row", "opaque(items[j])");
    for view in ["#column-source", "#column-input", "#column-assembly"] {
        assert_mentions(&page.text(&format!("{view} .row.chosen")), &["opaque"]);
    }
    assert_mentions(&page.text("#graph .node.chosen text"), &[":12"]);

    // A value keeps its name from the input to the machine code.
    page.click("#column-input .row.chosen", "@opaque");
    let call = page.text("#column-assembly .row.chosen");
    assert!(call.contains("call") && call.lines().count() == 1, "{call}");

    page.click("#ranges .range.variable", "count");
    assert_mentions(&page.text("#column-input .row.chosen"), &["Param"]);
    assert!(!page.text("#ranges .range.spilled").is_empty());
    page.click("#graph .node", "b0");
    assert_mentions(&page.text("#column-input .row.chosen"), &["b0:"]);
    page.press("Escape");
    assert_eq!(page.text(".chosen"), "");
}

fn passes_show_their_changes(page: &mut Browser) {
    let sandbox = project();
    explore(page, &sandbox, "a.c", "total");
    page.click("#chip-inline", "");
    page.click("#column-source .row", "twice(a)");
    assert_mentions(&page.text("#column-inline .row.removed"), &["@twice"]);
    assert_mentions(&page.text("#column-inline .row.added"), &["Add"]);
    page.click("#column-inline .row.added", "Add");
    assert_mentions(&page.text("#column-source .row.chosen"), &["half + half"]);
    assert_mentions(&page.text("#column-source .row.related"), &["twice(a)"]);

    page.click("#toggle-changes", "");
    assert_eq!(page.text("#column-inline .row.removed"), "");
    page.press("[");
    assert_eq!(page.text("#graph small"), "at early-locals");
}

fn names_and_source_stay_text_in_light_and_dark(page: &mut Browser) {
    let name = "</script><b>bold";
    let source = format!("\u{feff}int total(int *, int) __asm__(\"{name}\");\n{PROGRAM}").replace('\n', "\r\n");
    let sandbox = Sandbox::new(&[("<i>a.c", &source)]);
    explore(page, &sandbox, "<i>a.c", name);
    assert_eq!(page.text("h1"), name);
    assert_mentions(&page.text("#column-source .row"), &["in <i>a.c", "</script><img src=x onerror=alert(1)><!--"]);
    assert_eq!(page.eval("document.querySelectorAll('img, b').length"), 0);

    let background = "getComputedStyle(document.body).backgroundColor";
    let first = page.eval(background);
    page.click("#toggle-theme", "");
    assert_ne!(page.eval(background), first);
}

fn a_large_function_puts_only_what_is_visible_on_the_page(page: &mut Browser) {
    let cases: String = (0..1000).map(|n| format!("case {n}: x = step{n}(x) + {n}; break;\n")).collect();
    let steps: String = (0..1000).map(|n| format!("int step{n}(int);")).collect();
    let sandbox = Sandbox::new(&[(
        "big.c",
        &format!("{steps}\nint run(int *op, int x) {{ for (;;) switch (*op++) {{\n{cases}default: return x; }} }}"),
    )]);
    explore(page, &sandbox, "big.c", "run");
    page.click("#search", "");
    page.type_text("step987(");
    page.press("Enter");
    assert_mentions(&page.text("#column-assembly .row.chosen"), &["step987"]);
    assert_mentions(&page.text("#graph .node.chosen text"), &[":990"]);
    assert!(page.eval("document.querySelectorAll('*').length").as_u64() < Some(4000));
}

fn a_function_without_source_or_optimization_has_a_page(page: &mut Browser) {
    let sandbox = Sandbox::new(&[("f.ssa", "func @f(x: i32) -> i32 no_optimize {\n y = Mul x 1234\n Return y\n}")]);
    explore(page, &sandbox, "f.ssa", "f");
    page.click("#all-passes", "");
    page.click("#column-input .row", "Mul");
    assert_mentions(&page.text("#column-assembly .row.chosen"), &["imul"]);
    assert_mentions(&page.text("#facts"), &["no source"]);
}

fn remarks_stand_at_their_calls_loops_and_values(page: &mut Browser) {
    let sandbox = project();
    explore(page, &sandbox, "a.c", "total");
    let above = "previousSibling.textContent";
    assert_mentions(&page.each("#column-source .row.inlined", above), &["printf"]);
    page.click("#details .link", "did not inline scale");
    assert_mentions(&page.text("#columns .row.chosen"), &["return scale(h)", "@scale"]);
    assert_mentions(&page.text("#details .remarks"), &["noinline"]);
    page.press("Escape");
    page.click("#details .link", "did not vectorize");
    assert_mentions(&page.text("#graph .node.chosen text"), &[":11"]);

    let checked = "void abort(void);\nint at(int *p, unsigned i, unsigned n) { if (i >= n)\n abort(); return p[i]; }";
    explore(page, &Sandbox::new(&[("b.c", checked)]), "b.c", "at");
    assert_mentions(&page.each("#columns .row.check", above), &["i >= n", "If"]);
}

fn a_bar_has_only_the_names_that_a_debugger_gives_it(page: &mut Browser) {
    let source = "void sink(int);
        long span(char *s) { char *start = s; while (*s) {\n sink(*s);\n s++; } return s - start; }
        void each(int *p, int n) { for (int counter = 0; counter < n; counter++)\n sink(p[counter] + counter); }";
    let sandbox = Sandbox::new(&[("a.c", source)]);
    let names_at_call = "[...document.querySelectorAll('#ranges .range.variable')].filter(bar => {
        const [own, call] = [bar, document.querySelector('#registers .call')].map(it => it.getBoundingClientRect());
        return own.left < call.left && call.left < own.right;
    }).map(bar => bar.title.split(' in ')[0]).sort().join(';')";
    explore(page, &sandbox, "a.c", "span");
    assert_eq!(page.eval(names_at_call), "s;start");
    explore(page, &sandbox, "a.c", "each");
    assert_mentions(page.eval(names_at_call).as_str().unwrap(), &["counter"]);
}

fn a_spilled_value_leads_to_its_store_and_reloads(page: &mut Browser) {
    let sandbox = project();
    explore(page, &sandbox, "a.c", "total");
    let is_in_view = "document.querySelector('#slots .lane').getBoundingClientRect().bottom < innerHeight";
    assert_eq!(page.eval(is_in_view), true);
    page.click("#details .link", "spilled");
    assert_mentions(&page.text("#details .spills"), &["[rsp"]);
    page.click("#details .spills .link", "reloaded from");
    let access = page.text("#details .spills");
    let address = &access[access.find('[').unwrap()..=access.find(']').unwrap()];
    assert_mentions(&page.text("#column-assembly .row.chosen"), &[address]);
    assert_mentions(&page.text("#slots .lane"), &[address]);
    assert_eq!(page.each("#ranges .mark", "className"), "mark\nmark");

    page.click("#slots .access.store", "");
    page.click("#details .spills .link", "is stored to");
    assert_mentions(&page.text("#column-assembly .row.traffic"), &["mov", "[rsp"]);
}

fn names_are_demangled(page: &mut Browser) {
    let source = "namespace geo { int area(int, int); int square(int side) { return area(side, side) + 1; } }";
    let sandbox = Sandbox::new(&[("a.cc", source)]);
    explore(page, &sandbox, "a.cc", "geo::square");
    assert_eq!(page.text("h1"), "geo::square(int)");
    let shown = page.text("main");
    assert!(shown.matches("geo::area(int, int)").count() >= 3 && !shown.contains("_ZN"), "{shown}");
    assert_mentions(&sandbox.weir("explore a.cc --func geo::sqare").fails(1), &["did you mean `geo::square`?"]);
}

fn a_value_has_a_history(page: &mut Browser) {
    let sandbox = project();
    explore(page, &sandbox, "a.c", "total");
    page.press("/");
    page.type_text("@twice");
    page.press("Enter");
    assert_mentions(&page.text("#column-input .row.chosen"), &["@twice"]);
    assert_mentions(&page.text("#details .history"), &["made by input", "removed by inline"]);
    page.click("#details .history .link", "removed by inline");
    assert_mentions(&page.text("#column-inline .row.removed.chosen"), &["@twice"]);
}

fn the_keys_reach_every_view_and_the_address_holds_the_selection(page: &mut Browser) {
    let sandbox = project();
    explore(page, &sandbox, "a.c", "total");
    let tab_to = |page: &mut Browser, selector: &str| {
        let is_reached = format!("document.activeElement.matches('{selector}')");
        assert!((0..100).any(|_| (page.press("Tab"), page.eval(&is_reached)).1 == true), "{selector}");
    };
    page.click("#all-passes", "");
    page.click("#all-passes", "");
    tab_to(page, "#column-source .scroller");
    ["Home", "ArrowDown"].into_iter().for_each(|key| page.press(key));
    assert_mentions(&page.text("#column-source .row.chosen"), &["int total("]);
    tab_to(page, "#column-assembly .scroller");
    ["Home", "ArrowDown", "End"].into_iter().for_each(|key| page.press(key));
    assert!(!page.text("#column-assembly .row.cursor").is_empty());
    tab_to(page, "#graph .node");
    page.press("Enter");
    assert_eq!(page.text("#details small"), "of b0");
    tab_to(page, "#registers");
    ["ArrowRight", "ArrowRight"].into_iter().for_each(|key| page.press(key));
    assert_eq!(page.text("#details small"), "of v1");

    page.click("#chip-input", "");
    let (address, chosen) = (page.eval("location.href"), page.text("#column-input .row.chosen"));
    page.open_url(address.as_str().unwrap());
    assert!(chosen.contains("Param") && page.text("#column-input .row.chosen") == chosen);
    page.click("#search", "");
    page.type_text("zz");
    page.press("Escape");
    assert_eq!((page.each("#search", "value"), page.text(".chosen")), (String::new(), String::new()));
}

/// The lowest contrast of any text with what is behind it, by the formula of WCAG, and that text.
const LEAST_CONTRAST: &str = "(() => {
    const pen = document.createElement('canvas').getContext('2d', {willReadFrequently: true});
    const luminance = colours => {
        colours.forEach(colour => { pen.fillStyle = colour; pen.fillRect(0, 0, 1, 1); });
        const [r, g, b] = [...pen.getImageData(0, 0, 1, 1).data].map(byte => ((byte / 255 + 0.055) / 1.055) ** 2.4);
        return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05;
    };
    const behind = it => it ? [...behind(it.parentElement), getComputedStyle(it).backgroundColor] : [];
    const hasText = it => it.checkVisibility() && [...it.childNodes].some(node => node.nodeType == 3 && node.data.trim());
    return [...document.body.querySelectorAll(':not(svg *)')].filter(hasText).map(it => {
        const [back, text] = [luminance(behind(it)), luminance([getComputedStyle(it).color])];
        return [Math.max(back / text, text / back), it.outerHTML];
    }).sort((a, b) => a[0] - b[0])[0];
})()";

fn a_narrow_window_cuts_nothing_off_and_all_text_is_legible(page: &mut Browser) {
    let sandbox = project();
    explore(page, &sandbox, "a.c", "total");
    page.click("#chip-inline", "");
    for line in ["twice(a)", "b ^= a", "twice(a)", "b ^= a"].into_iter().enumerate() {
        page.click("#column-source .row", line.1);
        let least = page.eval(LEAST_CONTRAST);
        assert!(least[0].as_f64() >= Some(4.5), "{least}");
        if line.0 == 1 {
            page.click("#toggle-theme", "");
        }
    }
    page.click("#chip-inline", "");
    for width in [1050, 900, 500] {
        page.resize(width, 800);
        let is_cut = "it => it.getBoundingClientRect().right > (it.closest('#columns') ?? document.body).getBoundingClientRect().right + 1";
        let cut = page.eval(&format!(
            "[...document.querySelectorAll('section, header > *')].filter({is_cut}).map(it => it.id).join()"
        ));
        assert_eq!((width, cut), (width, "".into()));
    }
}

fn only_a_condition_makes_an_edge_green_and_a_block_shades_only_its_code(page: &mut Browser) {
    let source = "void one(void), two(void);
        void pick(int x) { switch (x) { case 1: case 9: case 70: one(); break; default: two(); } }
        int either(int x) { if (x) one(); else two(); return x; }";
    let sandbox = Sandbox::new(&[("a.c", source)]);
    explore(page, &sandbox, "a.c", "pick");
    page.click("#chip-input", "");
    assert!(!page.each("#graph .edge", "tagName").is_empty() && page.each("#graph .edge.taken", "tagName").is_empty());
    explore(page, &sandbox, "a.c", "either");
    assert_eq!(page.each("#graph .edge.taken", "tagName"), "path");
    page.click("#graph .node text", "b1");
    let shaded = page.text("#columns .row.related:not(#column-source *)");
    assert!(shaded.contains("one") && !shaded.contains("two"), "{shaded}");
}

fn a_program_has_a_page_of_its_functions(page: &mut Browser) {
    let sandbox = project();
    sandbox
        .write("b.c", "int total(int *, int); int opaque(int x) { return x; } int main(void) { return total(0, 0); }");
    sandbox.weir("cc -O2 a.c b.c -o program").succeeds();
    sandbox.weir("explore program -o").arg("all #1.html").succeeds();
    page.open(&sandbox.path("all%20%231.html"));
    assert_eq!(page.text("#rows tr:first-child a"), "total");
    assert_mentions(&page.text("#rows tr"), &["mainb.c:1", "twicea.c:3no code"]);
    for (heading, column) in [("Spills", 4), ("Compile time", 5)] {
        page.click("th button", heading);
        let numbers: Vec<f64> =
            page.text(&format!("td:nth-child({column})")).lines().map(|it| it.parse().unwrap()).collect();
        assert!(numbers[0] > 0.0 && numbers.iter().rev().is_sorted(), "{numbers:?}");
    }
    page.click("th button", "Function");
    page.click("#rows a", "scale");
    page.wait_for("document.querySelector('h1').textContent == 'scale'");
    page.click("#overview", "");
    page.wait_for("document.querySelector('h1').textContent == 'program'");
}
