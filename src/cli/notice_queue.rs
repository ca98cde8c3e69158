//! Queues the library's notices and read failures for the front ends that cannot print them to
//! standard error: `browse` and `mcp`.

use std::sync::mpsc::{self, Receiver, Sender};

use entire_prompts::History;

use crate::render::messages;

/// Bounds the size of an MCP response when many sessions are unreadable.
const MAX_MESSAGE_COUNT: usize = 10;

pub struct NoticeQueue {
    sender: Sender<String>,
    receiver: Receiver<String>,
}

impl NoticeQueue {
    pub fn new() -> Self {
        let (sender, receiver) = mpsc::channel();
        Self { sender, receiver }
    }

    pub fn subscribe_to_notices(&self, history: &mut History) {
        let sender = self.sender.clone();
        history.on_notice(move |notice| {
            if let Some(message) = messages::format_notice(&notice) {
                let _ = sender.send(message);
            }
        });
    }

    pub fn subscribe_to_read_failures(&self, history: &mut History) {
        let sender = self.sender.clone();
        history.on_read_failure(move |failure| {
            let _ = sender.send(messages::format_read_failure(failure));
        });
    }

    /// Removes and returns the queued messages, without consecutive duplicates. Those beyond
    /// [`MAX_MESSAGE_COUNT`] are replaced by their count.
    pub fn drain_messages(&self) -> Vec<String> {
        let mut queued: Vec<_> = self.receiver.try_iter().collect();
        queued.dedup();
        if queued.len() > MAX_MESSAGE_COUNT {
            let omitted_count = queued.drain(MAX_MESSAGE_COUNT..).count() as u64;
            let omitted = messages::format_count(omitted_count, "more notice");
            queued.push(format!("{omitted} omitted; see `entire-prompts index status`."));
        }
        queued
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn drain_messages_removes_duplicates_and_counts_excess() {
        let queue = NoticeQueue::new();
        for index in 0..2 * (MAX_MESSAGE_COUNT + 3) {
            queue.sender.send(format!("notice {}", index / 2)).unwrap();
        }
        let drained = queue.drain_messages();
        assert_eq!(drained[..2], ["notice 0", "notice 1"]);
        assert_eq!(drained.len(), MAX_MESSAGE_COUNT + 1);
        assert!(drained[MAX_MESSAGE_COUNT].starts_with("3 more notices omitted"));
        assert!(queue.drain_messages().is_empty());
    }
}
