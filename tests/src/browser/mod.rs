//! A real browser, which opens pages as files and is driven with the mouse and the keys.

mod chromium;
mod firefox;

use std::path::Path;
use std::time::Duration;

use serde_json::{Value, json};

/// How often to look whether a page has loaded.
const MAX_LOOKS: usize = 1000;

trait Engine {
    fn go_to(&mut self, url: &str);
    fn await_promise(&mut self, promise: &str) -> Result<Value, String>;
    fn click_at(&mut self, x: f64, y: f64);
    /// `key` is named as in a `KeyboardEvent`.
    fn press(&mut self, key: &str);
    fn resize(&mut self, width: u32, height: u32);
}

pub struct Browser(Box<dyn Engine>);

impl Browser {
    pub fn chromium() -> Self {
        Self(Box::new(chromium::Chromium::start()))
    }

    pub fn firefox() -> Self {
        Self(Box::new(firefox::Firefox::start()))
    }

    /// Opens a file afresh, in a wide window.
    pub fn open(&mut self, page: &Path) {
        self.resize(1500, 1000);
        self.open_url(&format!("file://{}", page.display()));
    }

    pub fn open_url(&mut self, url: &str) {
        self.0.go_to("about:blank");
        self.wait_for("location.href == 'about:blank'");
        self.0.go_to(url);
        self.wait_for("location.protocol == 'file:'");
    }

    /// Waits for a page that has loaded, and in which `condition` holds.
    #[track_caller]
    pub fn wait_for(&mut self, condition: &str) {
        let promise = format!("Promise.resolve(document.readyState == 'complete' && ({condition}))");
        let mut looks = (0..MAX_LOOKS).inspect(|_| std::thread::sleep(Duration::from_millis(10)));
        assert!(looks.any(|_| self.0.await_promise(&promise) == Ok(true.into())), "never: {condition}");
    }

    /// The value of `expression`, once the page has drawn what it had pending.
    #[track_caller]
    pub fn eval(&mut self, expression: &str) -> Value {
        let drawn = "new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))";
        let value = self.0.await_promise(&format!("{drawn}.then(() => ({expression}))"));
        value.unwrap_or_else(|error| panic!("{expression}: {error}"))
    }

    /// `property` of each element that matches `selector`, one a line.
    pub fn each(&mut self, selector: &str, property: &str) -> String {
        let lines = self
            .eval(&format!("[...document.querySelectorAll({})].map(it => it.{property}).join('\\n')", json!(selector)));
        lines.as_str().unwrap().into()
    }

    pub fn text(&mut self, selector: &str) -> String {
        self.each(selector, "textContent")
    }

    /// Clicks with the mouse near the left end of the first element that matches `selector` and holds `text`.
    #[track_caller]
    pub fn click(&mut self, selector: &str, text: &str) {
        let found = format!(
            "[...document.querySelectorAll({})].find(it => it.textContent.includes({}))",
            json!(selector),
            json!(text)
        );
        self.eval(&format!("{found}.scrollIntoView({{block: 'nearest', inline: 'nearest'}})"));
        let bounds = self.eval(&format!("{found}.getBoundingClientRect().toJSON()"));
        let [left, top, height] = ["left", "top", "height"].map(|side| bounds[side].as_f64().unwrap());
        // A long row may start to the left of what its column shows.
        let edge =
            self.eval(&format!("{found}.closest('section')?.getBoundingClientRect().left ?? 0")).as_f64().unwrap();
        self.0.click_at(left.max(edge) + 3.0, top + height / 2.0);
    }

    pub fn press(&mut self, key: &str) {
        self.0.press(key);
    }

    pub fn type_text(&mut self, text: &str) {
        text.chars().for_each(|key| self.press(&key.to_string()));
    }

    pub fn resize(&mut self, width: u32, height: u32) {
        self.0.resize(width, height);
    }
}
