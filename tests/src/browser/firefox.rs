//! Headless Firefox, driven through Marionette on a loopback port that it chooses.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{Ipv4Addr, TcpStream};
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use serde_json::{Value, json};
use tempfile::TempDir;

use super::Engine;

/// With no name resolved, it calls no service of its maker.
const PREFERENCES: &str = r#"user_pref("marionette.port", 0); user_pref("network.dns.disabled", true);"#;
/// WebDriver gives these keys code points from U+E000 on.
const KEYS: [(&str, char); 7] = [
    ("Tab", '\u{e004}'),
    ("Enter", '\u{e007}'),
    ("Escape", '\u{e00c}'),
    ("End", '\u{e010}'),
    ("Home", '\u{e011}'),
    ("ArrowRight", '\u{e014}'),
    ("ArrowDown", '\u{e015}'),
];

pub struct Firefox {
    process: Child,
    connection: BufReader<TcpStream>,
    _profile: TempDir,
}

impl Firefox {
    pub fn start() -> Self {
        let profile = tempfile::tempdir().unwrap();
        std::fs::write(profile.path().join("user.js"), PREFERENCES).unwrap();
        let mut command = Command::new("firefox-esr");
        command
            .args(["--headless", "--marionette", "--no-remote", "--profile"])
            .arg(profile.path())
            .env("HOME", profile.path());
        let started = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn();
        let mut process = started.expect("firefox-esr is not on PATH; `cargo xtask test` installs it");
        let port = loop {
            match std::fs::read_to_string(profile.path().join("MarionetteActivePort"))
                .map(|text| text.trim().parse::<u16>())
            {
                Ok(Ok(port)) => break port,
                _ => assert!(process.try_wait().unwrap().is_none(), "Firefox ended"),
            }
            std::thread::sleep(Duration::from_millis(20));
        };
        let connection = BufReader::new(TcpStream::connect((Ipv4Addr::LOCALHOST, port)).unwrap());
        let mut browser = Self { process, connection, _profile: profile };
        let _greeting = browser.receive();
        browser.call("WebDriver:NewSession", json!({})).unwrap();
        browser
    }

    fn receive(&mut self) -> Value {
        let mut length = Vec::new();
        self.connection.read_until(b':', &mut length).unwrap();
        let mut bytes = vec![0; String::from_utf8_lossy(&length).trim_end_matches(':').parse().unwrap()];
        self.connection.read_exact(&mut bytes).unwrap();
        serde_json::from_slice(&bytes).unwrap()
    }

    fn call(&mut self, command: &str, parameters: Value) -> Result<Value, String> {
        let request = json!([0, 1, command, parameters]).to_string();
        self.connection.get_mut().write_all(format!("{}:{request}", request.len()).as_bytes()).unwrap();
        let mut reply = self.receive();
        if reply[2].is_null() { Ok(reply[3]["value"].take()) } else { Err(reply[2].to_string()) }
    }

    fn perform(&mut self, device: &str, actions: Value) {
        self.call("WebDriver:PerformActions", json!({"actions": [{"type": device, "id": device, "actions": actions}]}))
            .unwrap();
    }
}

impl Engine for Firefox {
    fn go_to(&mut self, url: &str) {
        self.call("WebDriver:Navigate", json!({"url": url})).unwrap();
    }

    fn await_promise(&mut self, promise: &str) -> Result<Value, String> {
        self.call("WebDriver:ExecuteScript", json!({"script": format!("return {promise}"), "args": []}))
    }

    fn click_at(&mut self, x: f64, y: f64) {
        let [down, up] = ["pointerDown", "pointerUp"].map(|event| json!({"type": event, "button": 0}));
        self.perform("pointer", json!([{"type": "pointerMove", "x": x as i64, "y": y as i64}, down, up]));
    }

    fn press(&mut self, key: &str) {
        let value = KEYS.iter().find(|(name, _)| *name == key).map_or(key.into(), |(_, code)| code.to_string());
        self.perform("key", json!([{"type": "keyDown", "value": value}, {"type": "keyUp", "value": value}]));
    }

    fn resize(&mut self, width: u32, height: u32) {
        self.call("WebDriver:SetWindowRect", json!({"width": width, "height": height})).unwrap();
    }
}

impl Drop for Firefox {
    fn drop(&mut self) {
        _ = self.process.kill();
        _ = self.process.wait();
    }
}
