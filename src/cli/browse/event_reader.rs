//! Receives key and resize events.
//!
//! crossterm polls both with edge triggering and returns at a resize, which leaves simultaneous key
//! events unread. A separate thread therefore handles the resize signal instead of crossterm.

use std::io;
use std::sync::mpsc::{self, Receiver};
use std::thread;

use entire_prompts::sys::process::ResizeSignal;
use ratatui::crossterm::event::{self, Event};
use ratatui::crossterm::terminal;

/// Starts reading events. The terminal must be in raw mode.
pub fn spawn_event_readers(resize_signal: ResizeSignal) -> io::Result<Receiver<io::Result<Event>>> {
    let (key_sender, receiver) = mpsc::channel();
    let resize_sender = key_sender.clone();
    let read_size = || terminal::size().map(|(columns, rows)| Event::Resize(columns, rows));
    thread::Builder::new()
        .spawn(move || while resize_signal.wait() && resize_sender.send(read_size()).is_ok() {})?;
    thread::Builder::new().spawn(move || {
        loop {
            let event = event::read();
            let is_error = event.is_err();
            if key_sender.send(event).is_err() || is_error {
                break;
            }
        }
    })?;
    Ok(receiver)
}
