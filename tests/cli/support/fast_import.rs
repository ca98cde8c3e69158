//! Writes checkpoints with `git fast-import`, in both of Entire's layouts.

use std::io::Write;

use super::checkpoint::CheckpointBuilder;
use super::repo::TestRepo;

/// The branch that contains checkpoints.
pub const CHECKPOINT_BRANCH: &str = "refs/heads/entire/checkpoints/v1";

impl TestRepo {
    /// Adds or replaces `checkpoint` on [`CHECKPOINT_BRANCH`].
    pub fn write_checkpoint(&self, checkpoint: &CheckpointBuilder) {
        self.write_checkpoints(CHECKPOINT_BRANCH, std::slice::from_ref(checkpoint));
    }

    /// Adds or replaces `checkpoints` under the fully qualified `ref_name`, in the branch layout.
    pub fn write_checkpoints(&self, ref_name: &str, checkpoints: &[CheckpointBuilder]) {
        let mut stream = self.begin_stream(ref_name);
        for checkpoint in checkpoints {
            let directory = checkpoint.directory();
            self.begin_commit(&mut stream, ref_name, checkpoint);
            writeln!(stream, "D {directory}").unwrap();
            append_files(&mut stream, &format!("{directory}/"), checkpoint);
        }
        self.run_git_with_input(&["fast-import", "--quiet"], &stream);
    }

    /// Adds or replaces `checkpoint` under its per-checkpoint ref.
    pub fn write_checkpoint_ref(&self, checkpoint: &CheckpointBuilder) {
        let ref_name = checkpoint.ref_name();
        let mut stream = self.begin_stream(&ref_name);
        self.begin_commit(&mut stream, &ref_name, checkpoint);
        writeln!(stream, "deleteall").unwrap();
        append_files(&mut stream, "", checkpoint);
        self.run_git_with_input(&["fast-import", "--quiet"], &stream);
    }

    /// Removes `checkpoint` from [`CHECKPOINT_BRANCH`].
    pub fn remove_checkpoint(&self, checkpoint: &CheckpointBuilder) {
        let mut stream = self.begin_stream(CHECKPOINT_BRANCH);
        self.begin_commit(&mut stream, CHECKPOINT_BRANCH, checkpoint);
        writeln!(stream, "D {}", checkpoint.directory()).unwrap();
        self.run_git_with_input(&["fast-import", "--quiet"], &stream);
    }

    /// Returns the header of a stream that continues from the tip of `ref_name`, if it exists.
    fn begin_stream(&self, ref_name: &str) -> Vec<u8> {
        match self.run_git(&["for-each-ref", "--format=%(objectname)", ref_name]).as_str() {
            "" => Vec::new(),
            tip => format!("reset {ref_name}\nfrom {tip}\n\n").into_bytes(),
        }
    }

    fn begin_commit(&self, stream: &mut Vec<u8>, ref_name: &str, checkpoint: &CheckpointBuilder) {
        let CheckpointBuilder { id, author, .. } = checkpoint;
        writeln!(stream, "commit {ref_name}").unwrap();
        writeln!(stream, "committer {author} <dev@example.com> {}", self.advance_clock()).unwrap();
        append_data(stream, format!("Checkpoint: {id}\n").as_bytes());
    }
}

fn append_files(stream: &mut Vec<u8>, path_prefix: &str, checkpoint: &CheckpointBuilder) {
    for (path, content) in &checkpoint.files {
        writeln!(stream, "M 100644 inline {path_prefix}{path}").unwrap();
        append_data(stream, content);
    }
}

fn append_data(stream: &mut Vec<u8>, data: &[u8]) {
    writeln!(stream, "data {}", data.len()).unwrap();
    stream.extend(data);
    stream.push(b'\n');
}
