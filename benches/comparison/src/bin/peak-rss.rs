//! Runs a program and prints its peak resident set size in bytes. A child inherits the peak of its
//! parent, so the parent must be a small process such as this one.

use std::process::{Command, Stdio};

use anyhow::Context;
use nix::sys::resource::{UsageWho, getrusage};

fn main() -> anyhow::Result<()> {
    let mut args = std::env::args_os().skip(1);
    let program = args.next().context("expected `PROGRAM [ARGUMENT...]`")?;
    Command::new(program).args(args).stdout(Stdio::null()).status()?;
    println!("{}", getrusage(UsageWho::RUSAGE_CHILDREN)?.max_rss() * 1024);
    Ok(())
}
