//! JSON-RPC on standard input and output. Unlike rmcp's transport, it responds to every malformed
//! request, accepts batches, and completes the pending requests after EOF.

use std::collections::VecDeque;
use std::io::{self, BufRead, Write};

use rmcp::RoleServer;
use rmcp::model::{ClientJsonRpcMessage, ErrorCode, ServerJsonRpcMessage};
use rmcp::transport::Transport;
use serde_json::value::RawValue;
use serde_json::{Value, json};
use tokio::sync::mpsc::{self, Receiver};

/// The only protocol version that has batches.
const BATCH_PROTOCOL_VERSION: &str = "2025-03-26";

pub struct StdioTransport {
    lines: Receiver<Vec<u8>>,
    /// The messages of the last line that the server has not received yet.
    messages: VecDeque<ClientJsonRpcMessage>,
    /// The input lines that have pending requests, oldest first.
    request_groups: Vec<RequestGroup>,
    accepts_batches: bool,
}

/// The requests of one input line, whose responses are written as one line.
#[derive(Default)]
struct RequestGroup {
    is_batch: bool,
    pending_ids: Vec<Value>,
    responses: Vec<Value>,
}

/// The members of a JSON-RPC message. `RawValue` parses them without a nesting depth limit.
type MessageMembers<'a> = std::collections::BTreeMap<String, &'a RawValue>;

impl StdioTransport {
    pub fn new() -> io::Result<Self> {
        let (sender, lines) = mpsc::channel(1);
        std::thread::Builder::new().spawn(move || {
            io::stdin()
                .lock()
                .split(b'\n')
                .map_while(Result::ok)
                .try_for_each(|line| sender.blocking_send(line))
        })?;
        Ok(Self {
            lines,
            messages: VecDeque::new(),
            request_groups: Vec::new(),
            accepts_batches: false,
        })
    }

    fn parse_line(&mut self, line: &[u8]) {
        let line = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line).trim_ascii();
        let mut request_group = RequestGroup::default();
        match serde_json::from_slice::<&RawValue>(line) {
            Err(_) if line.is_empty() => {}
            Err(error) => request_group.add_error(
                Value::Null,
                ErrorCode::PARSE_ERROR,
                &format!("invalid JSON: {error}"),
            ),
            Ok(json) => match serde_json::from_str::<Vec<&RawValue>>(json.get()) {
                Ok(batch) if self.accepts_batches && !batch.is_empty() => {
                    request_group.is_batch = true;
                    batch.into_iter().for_each(|json| self.parse_message(json, &mut request_group));
                }
                _ => self.parse_message(json, &mut request_group),
            },
        }
        self.request_groups.push(request_group);
    }

    fn parse_message(&mut self, json: &RawValue, request_group: &mut RequestGroup) {
        let members = serde_json::from_str::<MessageMembers>(json.get()).unwrap_or_default();
        let get_member = |name| {
            members
                .get(name)
                .map(|json| serde_json::from_str::<Value>(json.get()).unwrap_or_default())
        };
        let (id, method) = (get_member("id"), get_member("method").unwrap_or_default());
        // The server sends no requests, so an incoming response is ignored.
        if method.is_null() && (members.contains_key("result") || members.contains_key("error")) {
            return;
        }
        let valid_id = id.clone().filter(|id| id.is_string() || id.is_i64());
        if !method.is_string() || get_member("jsonrpc") != Some(json!("2.0")) || id != valid_id {
            let message = &format!(
                "a request must be an object with `jsonrpc` \"2.0\", a string `method`, and a string \
                 or integer `id`; got `jsonrpc` {}, `method` {method} and `id` {}",
                get_member("jsonrpc").unwrap_or_default(),
                id.unwrap_or_default()
            );
            return request_group.add_error(
                valid_id.unwrap_or_default(),
                ErrorCode::INVALID_REQUEST,
                message,
            );
        }
        match (serde_json::from_str(json.get()), id) {
            (Ok(request @ ClientJsonRpcMessage::Request(_)), Some(id)) => {
                request_group.pending_ids.push(id);
                self.messages.push_back(request);
            }
            (result, Some(id)) => {
                let cause = result.err().map_or_default(|error| format!(": {error}"));
                request_group.add_error(
                    id,
                    ErrorCode::INVALID_PARAMS,
                    &format!("invalid `params` for method {method}{cause}"),
                );
            }
            (Ok(notification), None) => {
                if method == "notifications/cancelled" {
                    let params = get_member("params").unwrap_or_default();
                    for request_group in self.request_groups.iter_mut().chain([request_group]) {
                        request_group.pending_ids.retain(|id| *id != params["requestId"]);
                    }
                }
                self.messages.push_back(notification);
            }
            (Err(_), None) => {}
        }
    }

    /// Writes `message`, unless it responds to a cancelled request or its batch is incomplete.
    fn send_message(&mut self, message: Value) -> io::Result<()> {
        if message.get("method").is_some() {
            return write_line(&message);
        }
        if let Some(version) = message["result"].get("protocolVersion") {
            self.accepts_batches = version == BATCH_PROTOCOL_VERSION;
        }
        for request_group in &mut self.request_groups {
            if let Some(index) =
                request_group.pending_ids.iter().position(|id| *id == message["id"])
            {
                request_group.pending_ids.swap_remove(index);
                request_group.responses.push(message);
                break;
            }
        }
        self.write_completed_exchanges()
    }

    fn write_completed_exchanges(&mut self) -> io::Result<()> {
        for request_group in
            self.request_groups.extract_if(.., |request_group| request_group.pending_ids.is_empty())
        {
            match &request_group.responses[..] {
                [] => {}
                [response] if !request_group.is_batch => write_line(response)?,
                _ => write_line(&request_group.responses.into())?,
            }
        }
        Ok(())
    }
}

impl RequestGroup {
    fn add_error(&mut self, id: Value, code: ErrorCode, message: &str) {
        self.responses
            .push(json!({"jsonrpc": "2.0", "id": id, "error": {"code": code, "message": message}}));
    }
}

fn write_line(message: &Value) -> io::Result<()> {
    let mut output = io::stdout().lock();
    output.write_all(format!("{message}\n").as_bytes()).and_then(|()| output.flush())
}

impl Transport<RoleServer> for StdioTransport {
    type Error = io::Error;

    fn send(
        &mut self,
        message: ServerJsonRpcMessage,
    ) -> impl Future<Output = io::Result<()>> + Send + 'static {
        let message = serde_json::to_value(message).map_err(io::Error::from);
        std::future::ready(message.and_then(|message| self.send_message(message)))
    }

    async fn receive(&mut self) -> Option<ClientJsonRpcMessage> {
        while self.messages.is_empty() {
            match self.lines.recv().await {
                Some(line) => self.parse_line(&line),
                None if self.request_groups.is_empty() => return None,
                // The server drops this future to send a response, and then calls this method
                // again.
                None => std::future::pending().await,
            }
            self.write_completed_exchanges().ok()?;
        }
        self.messages.pop_front()
    }

    async fn close(&mut self) -> io::Result<()> {
        Ok(())
    }
}
