use serde_json::json;
use weir_tests::browser::Browser;
use weir_tests::sandbox::{Expect, Sandbox, assert_mentions};

use super::{PROGRAM, project};

fn explore(sandbox: &Sandbox, file: &str, function: &str) -> Browser {
    sandbox.weir("explore -o page.html --func").args([function, file]).succeeds();
    Browser::open(&sandbox.path("page.html"))
}

#[test]
fn a_click_selects_the_same_thing_in_every_view() {
    let sandbox = project();
    let mut page = explore(&sandbox, "a.c", "total");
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

#[test]
fn passes_show_their_changes() {
    let sandbox = project();
    let mut page = explore(&sandbox, "a.c", "total");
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

#[test]
fn names_and_source_stay_text_in_light_and_dark() {
    let name = "</script><b>bold";
    let source = format!("\u{feff}int total(int *, int) __asm__(\"{name}\");\n{PROGRAM}").replace('\n', "\r\n");
    let sandbox = Sandbox::new(&[("<i>a.c", &source)]);
    let mut page = explore(&sandbox, "<i>a.c", name);
    assert_eq!(page.text("h1"), name);
    assert_mentions(&page.text("#column-source .row"), &["in <i>a.c", "</script><img src=x onerror=alert(1)><!--"]);
    assert_eq!(page.eval("document.querySelectorAll('img, b').length"), 0);

    let background = |page: &mut Browser, scheme: &str| {
        page.call(
            "Emulation.setEmulatedMedia",
            json!({"features": [{"name": "prefers-color-scheme", "value": scheme}]}),
        );
        page.eval("getComputedStyle(document.body).backgroundColor")
    };
    let (light, dark) = (background(&mut page, "light"), background(&mut page, "dark"));
    assert_ne!(light, dark);
    page.click("#toggle-theme", "");
    assert_eq!(background(&mut page, "dark"), light);
}

#[test]
fn a_large_function_puts_only_what_is_visible_on_the_page() {
    let cases: String = (0..1000).map(|n| format!("case {n}: x = step{n}(x) + {n}; break;\n")).collect();
    let steps: String = (0..1000).map(|n| format!("int step{n}(int);")).collect();
    let sandbox = Sandbox::new(&[(
        "big.c",
        &format!("{steps}\nint run(int *op, int x) {{ for (;;) switch (*op++) {{\n{cases}default: return x; }} }}"),
    )]);
    let mut page = explore(&sandbox, "big.c", "run");
    page.click("#search", "");
    page.type_text("step987(");
    page.press("Enter");
    assert_mentions(&page.text("#column-assembly .row.chosen"), &["step987"]);
    assert_mentions(&page.text("#graph .node.chosen text"), &[":990"]);
    assert!(page.eval("document.querySelectorAll('*').length").as_u64() < Some(4000));
}

#[test]
fn a_function_without_source_or_optimization_has_a_page() {
    let sandbox = Sandbox::new(&[("f.ssa", "func @f(x: i32) -> i32 no_optimize {\n y = Mul x 1234\n Return y\n}")]);
    let mut page = explore(&sandbox, "f.ssa", "f");
    page.click("#all-passes", "");
    page.click("#column-input .row", "Mul");
    assert_mentions(&page.text("#column-assembly .row.chosen"), &["imul"]);
    assert_mentions(&page.text("#facts"), &["no source"]);
}
