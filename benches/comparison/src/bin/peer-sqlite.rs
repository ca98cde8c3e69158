//! The command line of the SQLite FTS5 peer.

use entire_prompts_comparison::peer::run_peer;
use entire_prompts_comparison::sqlite::SqlitePeer;

fn main() -> anyhow::Result<()> {
    run_peer::<SqlitePeer>()
}
