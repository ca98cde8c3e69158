//! The extracted text that peers index: one turn per JSON line, split into files so that ripgrep
//! can search them in parallel.

use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::ops::ControlFlow;
use std::path::Path;

use anyhow::Result;
use entire_prompts::{Filters, History};
use serde::{Deserialize, Serialize};

const TARGET_FILE_SIZE: usize = 8 << 20;

#[derive(Serialize, Deserialize)]
pub(crate) struct TurnText {
    pub prompt: String,
    pub reply: String,
}

/// Writes every turn of `history`, including subagent turns, to the empty `output_directory`.
pub fn export_texts(history: &History, output_directory: &Path) -> Result<()> {
    let mut writer = TextFileWriter::new(output_directory);
    let mut write_result = Ok(());
    let kinds = history.status()?.kinds.into_iter().map(|(kind, _)| kind).collect();
    history.export(&Filters { kind: kinds, ..Filters::default() }, |hit| {
        write_result =
            writer.write_turn(&TurnText { prompt: hit.turn.prompt, reply: hit.turn.reply });
        if write_result.is_ok() { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    })?;
    write_result?;
    writer.flush()
}

/// Copies the `prompt` and `reply` of each JSON line in `input_path` to the empty
/// `output_directory`.
pub fn import_texts(input_path: &Path, output_directory: &Path) -> Result<()> {
    let mut writer = TextFileWriter::new(output_directory);
    read_text_file(input_path, &mut |text| writer.write_turn(&text))?;
    writer.flush()
}

/// Calls `visit_turn` for each turn in `directory`, in order.
pub(crate) fn read_texts(
    directory: &Path,
    mut visit_turn: impl FnMut(TurnText) -> Result<()>,
) -> Result<()> {
    for entry in walkdir::WalkDir::new(directory).min_depth(1).sort_by_file_name() {
        read_text_file(entry?.path(), &mut visit_turn)?;
    }
    Ok(())
}

fn read_text_file(path: &Path, visit_turn: &mut impl FnMut(TurnText) -> Result<()>) -> Result<()> {
    let mut lines = BufReader::new(File::open(path)?).lines();
    lines.try_for_each(|line| visit_turn(serde_json::from_str(&line?)?))
}

struct TextFileWriter<'a> {
    directory: &'a Path,
    file_count: usize,
    buffer: Vec<u8>,
}

impl<'a> TextFileWriter<'a> {
    fn new(directory: &'a Path) -> Self {
        Self { directory, file_count: 0, buffer: Vec::new() }
    }

    fn write_turn(&mut self, text: &TurnText) -> Result<()> {
        serde_json::to_writer(&mut self.buffer, text)?;
        self.buffer.push(b'\n');
        if self.buffer.len() < TARGET_FILE_SIZE { Ok(()) } else { self.flush() }
    }

    fn flush(&mut self) -> Result<()> {
        fs::write(self.directory.join(format!("{:06}.jsonl", self.file_count)), &self.buffer)?;
        self.file_count += 1;
        self.buffer.clear();
        Ok(())
    }
}
