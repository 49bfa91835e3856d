//! Turns a long document into HTML.

use pulldown_cmark::{Options, Parser, html};
use weir_programs::{Samples, scaled};

fn main() {
    let mut samples = Samples::default();
    let section = |_| {
        let [title, link, code] = [(); 3].map(|()| samples.word());
        let [start, rest] = [30, 20].map(|words| samples.prose(words));
        format!("## {title}\n\n{start}*{link}* [{link}](/{title}) `{code}` & **{rest}.**\n\n- {code}\n  1. {link}\n\n")
    };
    let document: String = (0..scaled(5000)).map(section).collect();
    for _ in 0..30 {
        let mut page = String::new();
        html::push_html(&mut page, Parser::new_ext(&document, Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH));
        println!("{}", page.len());
    }
}
