//! A client of `entire-prompts mcp`.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Command, Stdio};

use serde_json::{Value, json};

use super::repo::TestRepo;

pub struct McpClient {
    child: Child,
    responses: BufReader<ChildStdout>,
    request_count: u64,
}

impl McpClient {
    pub fn spawn(repo: &TestRepo, flags: &[&str]) -> Self {
        Self::from_command(repo.build_command(&[&["mcp"], flags].concat()), "2025-06-18")
    }

    pub fn from_command(mut command: Command, protocol_version: &str) -> Self {
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let mut client = Self {
            responses: BufReader::new(child.stdout.take().unwrap()),
            child,
            request_count: 0,
        };
        let initialize_params = json!({
            "protocolVersion": protocol_version,
            "capabilities": {},
            "clientInfo": {"name": "test", "version": "1"},
        });
        assert_eq!(
            client.send_request("initialize", initialize_params)["result"]["serverInfo"]["name"],
            "entire-prompts"
        );
        client.send_line(
            &json!({"jsonrpc": "2.0", "method": "notifications/initialized"}).to_string(),
        );
        client
    }

    pub fn send_line(&mut self, line: &str) {
        writeln!(self.child.stdin.as_ref().unwrap(), "{line}").unwrap();
    }

    /// Sends a JSON-RPC request and returns the response.
    pub fn send_request(&mut self, method: &str, params: Value) -> Value {
        self.request_count += 1;
        self.send_line(
            &json!({"jsonrpc": "2.0", "id": self.request_count, "method": method, "params": params})
                .to_string(),
        );
        let response = self.read_response();
        assert_eq!(response["id"], self.request_count);
        response
    }

    pub fn read_response(&mut self) -> Value {
        let mut line = String::new();
        self.responses.read_line(&mut line).unwrap();
        serde_json::from_str(&line).unwrap()
    }

    pub fn close_input(&mut self) {
        self.child.stdin = None;
    }

    /// Calls `tool`, and returns the text of its result or of its error.
    #[track_caller]
    pub fn try_call_tool(&mut self, tool: &str, arguments: Value) -> Result<String, String> {
        let response =
            self.send_request("tools/call", json!({"name": tool, "arguments": arguments}));
        let text = response["result"]["content"][0]["text"].as_str().unwrap().into();
        if response["result"]["isError"] == true { Err(text) } else { Ok(text) }
    }

    #[track_caller]
    pub fn call_tool(&mut self, tool: &str, arguments: Value) -> Value {
        serde_json::from_str(&self.try_call_tool(tool, arguments).unwrap()).unwrap()
    }

    /// Closes the server's stdin, and returns its exit code.
    pub fn wait_for_exit(&mut self) -> Option<i32> {
        self.child.wait().unwrap().code()
    }
}

impl Drop for McpClient {
    fn drop(&mut self) {
        let _ = self.child.wait();
    }
}
