//! SQLite FTS5: Porter stemming, one optimized b-tree, memory-mapped, opened without locks.

use std::path::Path;

use anyhow::Result;
use rusqlite::{Connection, OpenFlags};

use crate::peer::{PAGE_SIZE, Peer};
use crate::texts::read_texts;

const DATABASE_FILE_NAME: &str = "turns.db";

/// The SQLite FTS5 peer.
pub struct SqlitePeer;

impl Peer for SqlitePeer {
    fn build_index(text_directory: &Path, index_directory: &Path) -> Result<()> {
        let database = Connection::open(index_directory.join(DATABASE_FILE_NAME))?;
        database.execute_batch(
            "PRAGMA journal_mode = OFF;
             PRAGMA cache_size = -500000;
             BEGIN;
             CREATE VIRTUAL TABLE turns USING fts5(prompt, reply, tokenize = 'porter unicode61');
             INSERT INTO turns(turns, rank) VALUES ('hashsize', 200000000);",
        )?;
        let mut insert = database.prepare("INSERT INTO turns VALUES (?, ?)")?;
        read_texts(text_directory, |text| {
            Ok(insert.execute([text.prompt, text.reply]).map(drop)?)
        })?;
        database.execute_batch("INSERT INTO turns(turns) VALUES ('optimize'); COMMIT; VACUUM;")?;
        Ok(())
    }

    fn search_index(index_directory: &Path, clauses: &[&str]) -> Result<(usize, Vec<String>)> {
        let path = index_directory.join(DATABASE_FILE_NAME);
        let flags = OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_NO_MUTEX;
        let database = Connection::open_with_flags_and_vfs(path, flags, "unix-none")?;
        database.pragma_update(None, "mmap_size", i64::MAX)?;
        let quoted_clauses: Vec<_> = clauses.iter().map(|clause| format!("\"{clause}\"")).collect();
        let query = quoted_clauses.join(" OR ");
        let count_sql = "SELECT count(*) FROM turns(?)";
        let match_count: u32 = database.query_row(count_sql, [&query], |row| row.get(0))?;
        // `ORDER BY bm25(turns) LIMIT` retains only `PAGE_SIZE` rows; `ORDER BY rank` sorts all.
        let mut select_top = database.prepare(&format!(
            "SELECT prompt
             FROM (SELECT rowid AS id FROM turns(?) ORDER BY bm25(turns) LIMIT {PAGE_SIZE})
             CROSS JOIN turns ON turns.rowid = id"
        ))?;
        let prompts = select_top.query_map([&query], |row| row.get(0))?;
        Ok((match_count as usize, prompts.collect::<Result<_, _>>()?))
    }
}
