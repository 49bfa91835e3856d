//! Headless Chromium, driven through the DevTools protocol over a pipe.

use std::io::{BufRead, BufReader, Write};
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::process::{Child, ChildStdout, Command, Stdio};

use serde_json::{Value, json};
use tempfile::TempDir;

const FLAGS: &str = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking \
                     --disable-component-update --disable-sync --remote-debugging-pipe --window-size=1500,1000";

pub struct Browser {
    process: Child,
    replies: BufReader<ChildStdout>,
    session: Value,
    calls: u64,
    _profile: TempDir,
}

impl Browser {
    /// Opens a file. Any exception in the page, or request for another file, fails the test.
    pub fn open(page: &Path) -> Self {
        let profile = tempfile::tempdir().unwrap();
        let mut command = Command::new("sh");
        // Chromium reads commands from descriptor 3 and writes to 4.
        command.args(["-c", r#"exec chromium "$@" 3<&0 4>&1 </dev/null >/dev/null 2>&1"#, "sh"]);
        command.args(FLAGS.split_whitespace()).arg(format!("--user-data-dir={}", profile.path().display()));
        // Its sandbox refuses to run as root.
        command.args((profile.path().metadata().unwrap().uid() == 0).then_some("--no-sandbox"));
        let mut process = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let replies = BufReader::new(process.stdout.take().unwrap());
        let mut browser = Self { process, replies, session: Value::Null, calls: 0, _profile: profile };

        let target = browser.call("Target.createTarget", json!({"url": "about:blank"}))["targetId"].take();
        browser.session =
            browser.call("Target.attachToTarget", json!({"targetId": target, "flatten": true}))["sessionId"].take();
        for domain in ["Page.enable", "Runtime.enable", "Network.enable"] {
            browser.call(domain, json!({}));
        }
        browser.call("Page.navigate", json!({"url": format!("file://{}", page.display())}));
        browser.eval(
            "new Promise(done => document.readyState == 'complete' ? done() : addEventListener('load', () => done()))",
        );
        browser
    }

    /// The value of `expression`, once the page has drawn what it had pending.
    #[track_caller]
    pub fn eval(&mut self, expression: &str) -> Value {
        let expression = format!(
            "new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done))).then(() => ({expression}))"
        );
        let mut reply = self
            .call("Runtime.evaluate", json!({"expression": expression, "awaitPromise": true, "returnByValue": true}));
        assert!(reply["exceptionDetails"].is_null(), "{expression}: {reply}");
        reply["result"]["value"].take()
    }

    /// The text of each element that matches `selector`, one a line.
    pub fn text(&mut self, selector: &str) -> String {
        let lines = self.eval(&format!(
            "[...document.querySelectorAll({})].map(it => it.textContent).join('\\n')",
            json!(selector)
        ));
        lines.as_str().unwrap().into()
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
        for event in ["mousePressed", "mouseReleased"] {
            let click =
                json!({"type": event, "x": left + 3.0, "y": top + height / 2.0, "button": "left", "clickCount": 1});
            self.call("Input.dispatchMouseEvent", click);
        }
    }

    pub fn press(&mut self, key: &str) {
        self.call("Input.dispatchKeyEvent", json!({"type": "keyDown", "key": key}));
    }

    pub fn type_text(&mut self, text: &str) {
        self.call("Input.insertText", json!({"text": text}));
    }

    #[track_caller]
    pub fn call(&mut self, method: &str, params: Value) -> Value {
        self.calls += 1;
        let mut request = json!({"id": self.calls, "method": method, "params": params});
        if !self.session.is_null() {
            request["sessionId"] = self.session.clone();
        }
        let sent = self.process.stdin.as_mut().unwrap().write_all(format!("{request}\0").as_bytes());
        loop {
            let mut bytes = Vec::new();
            self.replies.read_until(0, &mut bytes).unwrap();
            assert!(
                sent.is_ok() && bytes.pop().is_some(),
                "chromium ended or is not on PATH; `cargo xtask test` installs it"
            );
            let mut message: Value = serde_json::from_slice(&bytes).unwrap();
            let fetches = message["method"] == "Network.requestWillBeSent" && message["params"]["type"] != "Document";
            assert!(
                !fetches && message["method"] != "Runtime.exceptionThrown" && message["error"].is_null(),
                "{message}"
            );
            if message["id"] == self.calls {
                return message["result"].take();
            }
        }
    }
}

impl Drop for Browser {
    /// Chromium ends when its pipe closes.
    fn drop(&mut self) {
        drop(self.process.stdin.take());
        _ = self.process.wait();
    }
}
