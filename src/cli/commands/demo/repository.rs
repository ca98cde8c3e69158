//! Stores the sample sessions as Entire would: for each, a commit with a trailer and a checkpoint.

use std::collections::BTreeMap;
use std::io::{Seek, Write};
use std::path::Path;

use entire_prompts::GitCommand;
use serde_json::json;
use xxhash_rust::xxh3::xxh3_128;

use super::sample::SampleSession;
use super::transcript;
use crate::error::{CliError, Result};

const MAIN_BRANCH: &str = "main";
const CHECKPOINT_BRANCH: &str = "entire/checkpoints/v1";

pub fn create_repository(directory: &Path, sessions: &[SampleSession]) -> Result {
    let import_file = tempfile::tempfile().and_then(|mut file| {
        file.write_all(build_import_stream(sessions).as_bytes())?;
        file.rewind().map(|()| file)
    });
    let import_file = import_file.map_err(CliError::with_path(directory))?;
    // The user's git configuration and variables could redirect these writes to another repository.
    let create_command = |args: &[&str]| GitCommand::with_clean_environment(directory).args(args);
    create_command(&["init", "--template=", "--initial-branch", MAIN_BRANCH]).run()?;
    create_command(&["fast-import", "--quiet"]).stdin(import_file).run()?;
    create_command(&["reset", "--hard"]).run()?;
    Ok(())
}

/// Returns the input for `git fast-import`. Other branches fork from [`MAIN_BRANCH`], whose
/// sessions must be first in `sessions`.
fn build_import_stream(sessions: &[SampleSession]) -> String {
    let mut stream = String::new();
    let mut file_contents = BTreeMap::<&str, String>::new();
    let mut branch = MAIN_BRANCH;
    for session in sessions {
        let hash = format!("{:032x}", xxh3_128(session.commit_subject.as_bytes()));
        let checkpoint_id = &hash[20..];
        let session_id =
            [&hash[..8], &hash[8..12], &hash[12..16], &hash[16..20], checkpoint_id].join("-");
        if std::mem::replace(&mut branch, &session.branch) != session.branch {
            stream += &format!("reset refs/heads/{branch}\nfrom refs/heads/{MAIN_BRANCH}\n\n");
        }
        let message = format!("{}\n\nEntire-Checkpoint: {checkpoint_id}\n", session.commit_subject);
        stream += &format_commit_command(branch, session, &message);
        for (path, appended_text) in session.edits() {
            let content = file_contents.entry(path).or_default();
            content.push_str(appended_text);
            stream += &format_file_command(path, content);
        }
        let message = format!("Checkpoint: {checkpoint_id}\n");
        stream += &format_commit_command(CHECKPOINT_BRANCH, session, &message);
        for (name, content) in build_checkpoint_files(session, checkpoint_id, &session_id) {
            let path = format!("{}/{}/{name}", &checkpoint_id[..2], &checkpoint_id[2..]);
            stream += &format_file_command(&path, &content);
        }
    }
    stream
}

/// Returns the relative path and the content of each file in the checkpoint of `session`.
fn build_checkpoint_files(
    session: &SampleSession,
    checkpoint_id: &str,
    session_id: &str,
) -> [(&'static str, String); 3] {
    let edited_paths: Vec<_> = session.edits().map(|(path, _)| path).collect();
    let checkpoint_metadata =
        json!({"checkpoint_id": checkpoint_id, "sessions": [{"metadata": "/0/metadata.json"}]});
    let slot_metadata = json!({
        "checkpoint_id": checkpoint_id,
        "session_id": session_id,
        "created_at": session.commit_timestamp().to_string(),
        "agent": session.agent.display_name(),
        "branch": session.branch,
        "files_touched": edited_paths,
    });
    [
        ("metadata.json", checkpoint_metadata.to_string()),
        ("0/metadata.json", slot_metadata.to_string()),
        ("0/full.jsonl", transcript::encode_transcript(session, session_id)),
    ]
}

fn format_commit_command(branch: &str, session: &SampleSession, message: &str) -> String {
    let (author, unix_time) = (&session.author, session.commit_timestamp().as_second());
    let committer = format!("{author} <{author}@example.com> {unix_time} +0000");
    format!("commit refs/heads/{branch}\ncommitter {committer}\n{}", format_data_command(message))
}

fn format_file_command(path: &str, content: &str) -> String {
    format!("M 100644 inline {path}\n{}", format_data_command(content))
}

fn format_data_command(content: &str) -> String {
    format!("data {}\n{content}\n", content.len())
}
