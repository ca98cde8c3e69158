//! MCP round trips, from the first byte of the request to the last byte of the response.

use std::cell::RefCell;
use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use entire_prompts_comparison::peer::PAGE_SIZE;
use serde_json::{Value, json};

use crate::corpus::Corpus;
use crate::markdown::{format_size, print_row, print_table_header};
use crate::process::read_heap_size;
use crate::query_case::load_query_cases;
use crate::timing::{Benchmark, run_benchmarks};

pub fn measure_mcp_server(corpus: &Corpus) -> Result<()> {
    let (classes, cases) = (corpus.load_query_classes()?, &load_query_cases(corpus)?);
    let client = &RefCell::new(McpClient::spawn_server(corpus.create_product_command())?);
    let call_tool = |tool_name, arguments| client.borrow_mut().call_tool(tool_name, arguments);
    let call_search = |query: &str, skip| {
        call_tool("search", json!({"query": query, "skip": skip, "limit": PAGE_SIZE}))
    };

    let mut rows: Vec<(String, Benchmark)> = Vec::new();
    for class in &classes {
        let select_query = |case_index| &class.queries[case_index % class.queries.len()];
        rows.push((
            format!("`search`, {}", class.name),
            Box::new(move |case_index| call_search(select_query(case_index), 0)),
        ));
    }
    let fetch_second_page = |case_index: usize| {
        call_search(&cases[case_index].query, 0)?;
        call_search(&cases[case_index].query, PAGE_SIZE)
    };
    let call_show = |case_index: usize| {
        call_tool("show", json!({"id": cases[case_index].top_turn.id.to_string()}))
    };
    rows.push(("`search`, second page".into(), Box::new(fetch_second_page)));
    rows.push(("`list`".into(), Box::new(|_| call_tool("list", json!({"limit": PAGE_SIZE})))));
    rows.push(("`show`".into(), Box::new(call_show)));
    let (labels, mut benchmarks): (Vec<_>, Vec<_>) = rows.into_iter().unzip();
    let results = run_benchmarks(corpus.settings, cases.len(), &mut benchmarks)?;

    let (server_id, call_count) = (client.borrow().server.id(), corpus.settings.call_count);
    let initial_heap = format_size(read_heap_size(server_id)?);
    for case in cases.iter().cycle().take(call_count) {
        call_search(&case.query, 0)?;
    }
    let final_heap = format_size(read_heap_size(server_id)?);
    let description = format!(
        "The server's heap was {initial_heap}, and {final_heap} after {call_count} more searches."
    );
    print_table_header("MCP server", &description, "Call | Round trip");
    labels.iter().zip(results).for_each(|(label, samples)| print_row!(label, samples));
    // `wait` closes the server's standard input, which makes it exit.
    let status = client.borrow_mut().server.wait()?;
    ensure!(status.success(), "the MCP server failed with {status}");
    Ok(())
}

struct McpClient {
    server: Child,
    responses: BufReader<ChildStdout>,
    last_request_id: u64,
}

impl McpClient {
    fn spawn_server(mut product: Command) -> Result<Self> {
        let mut server = product.arg("mcp").stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
        let responses = BufReader::new(server.stdout.take().expect("server.stdout must be piped"));
        let mut client = Self { server, responses, last_request_id: 0 };
        let client_info = json!({"name": "table", "version": "0"});
        let params =
            json!({"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client_info});
        client.send_request("initialize", params)?;
        let notification = json!({"jsonrpc": "2.0", "method": "notifications/initialized"});
        client.write_line(&format!("{notification}\n"))?;
        Ok(client)
    }

    fn call_tool(&mut self, tool_name: &str, arguments: Value) -> Result<Duration> {
        self.send_request("tools/call", json!({"name": tool_name, "arguments": arguments}))
    }

    /// Returns the round-trip time.
    fn send_request(&mut self, method: &str, params: Value) -> Result<Duration> {
        self.last_request_id += 1;
        let id = self.last_request_id;
        let request = json!({"jsonrpc": "2.0", "id": id, "method": method, "params": params});
        let (request_line, mut response) = (format!("{request}\n"), String::new());
        let start = Instant::now();
        self.write_line(&request_line)?;
        self.responses.read_line(&mut response)?;
        let elapsed = start.elapsed();
        let result = &serde_json::from_str::<Value>(&response)?["result"];
        let is_success = result.is_object() && result["isError"] != true;
        ensure!(is_success, "request {request} failed with response {response}");
        Ok(elapsed)
    }

    fn write_line(&mut self, line: &str) -> Result<()> {
        Ok(self
            .server
            .stdin
            .as_mut()
            .expect("server.stdin must be piped")
            .write_all(line.as_bytes())?)
    }
}
