//! Headless Chromium, driven through the DevTools protocol over a pipe.

use std::io::{BufRead, BufReader, Write};
use std::os::unix::fs::MetadataExt;
use std::process::{Child, ChildStdout, Command, Stdio};

use serde_json::{Value, json};
use tempfile::TempDir;

use super::Engine;

const FLAGS: &str = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking \
                     --disable-component-update --disable-sync --remote-debugging-pipe";

pub struct Chromium {
    process: Child,
    replies: BufReader<ChildStdout>,
    session: Value,
    calls: u64,
    _profile: TempDir,
}

impl Chromium {
    /// Any exception in a page, or request for another file, fails the test.
    pub fn start() -> Self {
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
        browser
    }

    #[track_caller]
    fn call(&mut self, method: &str, params: Value) -> Value {
        self.try_call(method, params).unwrap()
    }

    fn try_call(&mut self, method: &str, params: Value) -> Result<Value, String> {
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
            assert!(!fetches && message["method"] != "Runtime.exceptionThrown", "{message}");
            if message["id"] == self.calls {
                return if message["error"].is_null() {
                    Ok(message["result"].take())
                } else {
                    Err(message.to_string())
                };
            }
        }
    }
}

impl Engine for Chromium {
    fn go_to(&mut self, url: &str) {
        self.call("Page.navigate", json!({"url": url}));
    }

    fn await_promise(&mut self, promise: &str) -> Result<Value, String> {
        let mut reply = self.try_call(
            "Runtime.evaluate",
            json!({"expression": promise, "awaitPromise": true, "returnByValue": true}),
        )?;
        if reply["exceptionDetails"].is_null() { Ok(reply["result"]["value"].take()) } else { Err(reply.to_string()) }
    }

    fn click_at(&mut self, x: f64, y: f64) {
        for event in ["mousePressed", "mouseReleased"] {
            self.call(
                "Input.dispatchMouseEvent",
                json!({"type": event, "x": x, "y": y, "button": "left", "clickCount": 1}),
            );
        }
    }

    fn press(&mut self, key: &str) {
        let (text, code) = match key {
            "Enter" => ("\r", 13),
            "Tab" => ("", 9),
            _ => (if key.chars().count() == 1 { key } else { "" }, 0),
        };
        for event in ["keyDown", "keyUp"] {
            self.call(
                "Input.dispatchKeyEvent",
                json!({"type": event, "key": key, "text": text, "windowsVirtualKeyCode": code}),
            );
        }
    }

    fn resize(&mut self, width: u32, height: u32) {
        self.call(
            "Emulation.setDeviceMetricsOverride",
            json!({"width": width, "height": height, "deviceScaleFactor": 1, "mobile": false}),
        );
    }
}

impl Drop for Chromium {
    /// Chromium ends when its pipe closes.
    fn drop(&mut self) {
        drop(self.process.stdin.take());
        _ = self.process.wait();
    }
}
