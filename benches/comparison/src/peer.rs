//! The interface and command line that all peers share.

use std::path::Path;

use anyhow::{Result, bail};

/// The number of results on a page, for every engine.
pub const PAGE_SIZE: usize = 20;

/// The number of characters printed for each prompt. Unlike the product, peers select no snippet.
const MAX_PROMPT_CHARS: usize = 100;

/// A search engine that can run as a program.
pub trait Peer {
    /// Indexes the [texts](crate::texts) in `text_directory` into the empty `index_directory`.
    fn build_index(text_directory: &Path, index_directory: &Path) -> Result<()>;

    /// Returns the match count and the prompts of the top [`PAGE_SIZE`] matches.
    fn search_index(index_directory: &Path, clauses: &[&str]) -> Result<(usize, Vec<String>)>;
}

/// Runs the command line of peer `P`. It uses no argument parser, which would add to its run time.
pub fn run_peer<P: Peer>() -> Result<()> {
    let args: Vec<_> = std::env::args().skip(1).collect();
    match &args.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["build", text_directory, index_directory] => {
            P::build_index(text_directory.as_ref(), index_directory.as_ref())
        }
        ["search", index_directory, clauses @ ..] => {
            let (match_count, prompts) = P::search_index(index_directory.as_ref(), clauses)?;
            let mut page = String::new();
            for prompt in prompts {
                page.extend(prompt.chars().take(MAX_PROMPT_CHARS).chain(['\n']));
            }
            println!("{page}{match_count} matches");
            Ok(())
        }
        _ => bail!("expected `build TEXTS INDEX` or `search INDEX CLAUSE...`, got {args:?}"),
    }
}
