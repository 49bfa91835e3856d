//! JSON-RPC 2.0, one message a line.

use std::io::{self, BufRead, Read, Write};
use std::sync::{Arc, Mutex};

use serde::{Serialize, de::DeserializeOwned};
use serde_json::{Value, json};
use weir_db::lock;

const MAX_MESSAGE_BYTES: u64 = 256 << 20;

pub struct Call {
    pub method: String,
    params: Value,
    /// A notification has none, and gets no reply.
    pub id: Option<Value>,
    replies: Arc<Replies>,
}

#[derive(Serialize)]
pub struct Failure {
    code: i32,
    message: String,
}

#[derive(Clone, Copy)]
pub enum Code {
    NotJson = -32700,
    InvalidRequest = -32600,
    UnknownMethod = -32601,
    InvalidParams = -32602,
    Internal = -32603,
    /// The request was understood, and the file or the question is at fault.
    Failed = -32000,
    /// As in the Language Server Protocol.
    Outdated = -32801,
}

/// The replies to one message. They are written once its last call is done.
struct Replies {
    is_batch: bool,
    done: Mutex<Vec<String>>,
}

/// The valid calls of the next message, or nothing at the end of the input. Invalid ones get their replies here.
pub fn read(input: &mut impl BufRead) -> io::Result<Option<Vec<Call>>> {
    let mut line = Vec::new();
    let length = input.take(MAX_MESSAGE_BYTES).read_until(b'\n', &mut line)?;
    let line = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&line);
    let message = if length as u64 == MAX_MESSAGE_BYTES && !line.ends_with(b"\n") {
        input.skip_until(b'\n')?;
        Err(Code::InvalidRequest.with(format!("a message may have at most {MAX_MESSAGE_BYTES} bytes")))
    } else if line.trim_ascii().is_empty() {
        return Ok((length > 0).then(Vec::new));
    } else {
        serde_json::from_slice(line).map_err(|error| Code::NotJson.with(error))
    };
    let (is_batch, requests) = match message {
        Ok(Value::Array(requests)) if !requests.is_empty() => (true, requests.into_iter().map(Ok).collect()),
        single => (false, vec![single]),
    };
    let replies = Arc::new(Replies { is_batch, done: Mutex::default() });
    Ok(Some(requests.into_iter().filter_map(|request| Call::new(request, &replies)).collect()))
}

impl Call {
    fn new(request: Result<Value, Failure>, replies: &Arc<Replies>) -> Option<Self> {
        let mut request = request.map_err(|failure| replies.add::<()>(&Value::Null, Err(failure))).ok()?;
        let id = request.get("id").cloned();
        let usable_id = id.as_ref().filter(|id| id.is_number() || id.is_string() || id.is_null());
        match request["method"].as_str().map(String::from) {
            Some(method) if request["jsonrpc"] == "2.0" && usable_id == id.as_ref() => {
                let params = request.get_mut("params").map_or_else(|| json!({}), Value::take);
                Some(Self { method, params, id, replies: replies.clone() })
            }
            _ => {
                let wanted = r#"expected {"jsonrpc": "2.0", "id": ID, "method": NAME, "params": {...}}"#;
                replies.add::<()>(usable_id.unwrap_or(&Value::Null), Err(Code::InvalidRequest.with(wanted)));
                None
            }
        }
    }

    pub fn params<T: DeserializeOwned>(&self) -> Result<T, Failure> {
        T::deserialize(&self.params).map_err(|error| Code::InvalidParams.with(error))
    }

    pub fn reply<T: Serialize>(self, outcome: Result<T, Failure>) {
        self.id.iter().zip([outcome]).for_each(|(id, outcome)| self.replies.add(id, outcome));
    }
}

impl Replies {
    fn add<T: Serialize>(&self, id: &Value, outcome: Result<T, Failure>) {
        let (key, body) = match outcome {
            Ok(result) => ("result", serde_json::to_string(&result)),
            Err(failure) => ("error", serde_json::to_string(&failure)),
        };
        let body = body.expect("all keys of a reply are strings");
        lock(&self.done).push(format!(r#"{{"jsonrpc":"2.0","id":{id},"{key}":{body}}}"#));
    }
}

impl Drop for Replies {
    fn drop(&mut self) {
        let joined = lock(&self.done).join(",");
        if !joined.is_empty() {
            let line = if self.is_batch { format!("[{joined}]\n") } else { joined + "\n" };
            // A client that is gone has closed the input too, which ends the server.
            _ = io::stdout().write_all(line.as_bytes());
        }
    }
}

impl Code {
    pub fn with(self, message: impl std::fmt::Display) -> Failure {
        Failure { code: self as i32, message: format!("{message:#}") }
    }
}

impl<E: Into<anyhow::Error>> From<E> for Failure {
    fn from(error: E) -> Self {
        Code::Failed.with(error.into())
    }
}
