//! The command line of the tantivy peer.

use entire_prompts_comparison::peer::run_peer;
use entire_prompts_comparison::tantivy::TantivyPeer;

fn main() -> anyhow::Result<()> {
    run_peer::<TantivyPeer>()
}
