//! Parses the command line. The arguments of each command are defined in its own module.

mod fast_parser;
mod parser;

pub use fast_parser::parse_fast;
pub use parser::{Cli, Command, parse_with_clap};
