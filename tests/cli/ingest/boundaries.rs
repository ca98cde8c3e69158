//! A property test of transcripts that are divided into checkpoints at arbitrary lines.

use proptest::prelude::*;
use proptest::strategy::ValueTree;
use proptest::test_runner::TestRunner;
use serde_json::json;

use crate::support::{
    CHECKPOINT_BRANCH, CheckpointBuilder, TestRepo, antigravity, make_checkpoint_id,
};

#[derive(Clone, Debug)]
enum TranscriptLine {
    Prompt(&'static str),
    Reply,
    Blank,
    Malformed,
}

#[derive(Clone, Copy, Debug)]
enum StartOffset {
    Correct,
    Reset,
    TooLarge(usize),
}

/// A transcript and its division into checkpoints.
#[derive(Debug)]
struct TranscriptCase {
    format_index: usize,
    /// Each line, and whether it ends in CRLF.
    lines: Vec<(TranscriptLine, bool)>,
    /// For each checkpoint: its last line, its start offset, and whether it ends in a newline.
    boundaries: Vec<(prop::sample::Index, StartOffset, bool)>,
    has_reversed_timestamps: bool,
}

fn generate_case() -> impl Strategy<Value = TranscriptCase> {
    let line = prop_oneof![
        4 => prop::sample::select(&["yes", "go on", "fix it"][..]).prop_map(TranscriptLine::Prompt),
        3 => Just(TranscriptLine::Reply),
        1 => Just(TranscriptLine::Blank),
        1 => Just(TranscriptLine::Malformed),
    ];
    let start = prop_oneof![
        Just(StartOffset::Correct),
        Just(StartOffset::Reset),
        (1..40usize).prop_map(StartOffset::TooLarge)
    ];
    let lines = prop::collection::vec((line, any::<bool>()), 1..30);
    let boundaries =
        prop::collection::vec((any::<prop::sample::Index>(), start, any::<bool>()), 1..6);
    (0..3usize, lines, boundaries, any::<bool>()).prop_map(
        |(format_index, lines, boundaries, has_reversed_timestamps)| TranscriptCase {
            format_index,
            lines,
            boundaries,
            has_reversed_timestamps,
        },
    )
}

impl TranscriptCase {
    /// Formats line `index` as Claude Code (with IDs), Antigravity (timestamps) or Cursor (neither).
    fn format_line(&self, session: &str, index: usize) -> String {
        let time = format!("2026-03-01T10:{index:02}:00Z");
        let (role, text) = match self.lines[index].0 {
            TranscriptLine::Prompt(text) => ("user", text),
            TranscriptLine::Reply => ("assistant", "Done."),
            TranscriptLine::Blank => return String::new(),
            TranscriptLine::Malformed => return "{\"type\":\"us".into(),
        };
        let message = json!({"role": role, "content": [{"type": "text", "text": text}]});
        let uuid = format!("{session}-{index}");
        match self.format_index {
            0 => json!({"type": role, "uuid": uuid, "timestamp": time, "message": message})
                .to_string(),
            1 => antigravity::format_turn(index, &time, text)
                .lines()
                .nth((role != "user").into())
                .unwrap()
                .into(),
            _ => json!({"role": role, "message": message}).to_string(),
        }
    }

    /// Appends this case's checkpoints to `checkpoints`, and the rows of its turns to `expected`.
    fn append_checkpoints(
        &self,
        session: &str,
        checkpoints: &mut Vec<CheckpointBuilder>,
        expected: &mut Vec<String>,
    ) {
        let mut boundaries = self.boundaries.clone();
        boundaries.sort_by_key(|boundary| boundary.0.index(self.lines.len()));
        boundaries.dedup_by_key(|boundary| boundary.0.index(self.lines.len()));
        // Only slot timestamps order turns without timestamps, and slots that differ by a blank line.
        let ends_with_blank_line = |boundary: &(prop::sample::Index, _, _)| {
            matches!(boundary.0.get(&self.lines).0, TranscriptLine::Blank)
        };
        let is_reversed = self.has_reversed_timestamps
            && self.format_index != 2
            && !boundaries.iter().any(ends_with_blank_line);
        let (mut transcript, mut next_line_index, mut offset_unit_count, mut turn_count) =
            (String::new(), 0, 0, 0);
        for (boundary, start, has_final_newline) in boundaries {
            let (id, last_line_index) =
                (make_checkpoint_id(checkpoints.len()), boundary.index(self.lines.len()));
            let offset = match start {
                StartOffset::Correct => offset_unit_count,
                StartOffset::Reset => 0,
                StartOffset::TooLarge(excess) => offset_unit_count + excess,
            };
            for index in next_line_index..=last_line_index {
                let (line, has_crlf) = &self.lines[index];
                transcript +=
                    &(self.format_line(session, index) + if *has_crlf { "\r\n" } else { "\n" });
                offset_unit_count +=
                    usize::from(self.format_index != 1 || !matches!(line, TranscriptLine::Blank));
                if let TranscriptLine::Prompt(text) = line {
                    expected.push(format!("{session} | {turn_count} | {text} | {id}"));
                    turn_count += 1;
                }
            }
            next_line_index = last_line_index + 1;
            let time = if is_reversed {
                format!("12:00:{:02}", 59 - last_line_index)
            } else {
                format!("10:{last_line_index:02}:30")
            };
            let metadata = json!({"session_id": session, "checkpoint_transcript_start": offset,
                "created_at": format!("2026-03-01T{time}Z")});
            let stored_transcript = if has_final_newline || turn_count == 0 {
                &transcript
            } else {
                transcript.trim_end()
            };
            checkpoints.push(
                CheckpointBuilder::new(&id)
                    .add_slot(metadata, &[("full.jsonl", stored_transcript)]),
            );
        }
    }
}

#[test]
fn arbitrary_checkpoint_boundaries_yield_each_prompt_once_in_its_checkpoint() {
    let mut runner = TestRunner::deterministic();
    let cases =
        Vec::from_iter((0..400).map(|_| generate_case().new_tree(&mut runner).unwrap().current()));
    let (mut checkpoints, mut expected) = (Vec::new(), Vec::new());
    for (case_index, case) in cases.iter().enumerate() {
        case.append_checkpoints(&format!("s-{case_index}"), &mut checkpoints, &mut expected);
    }
    let repo = TestRepo::new();
    repo.write_checkpoints(CHECKPOINT_BRANCH, &checkpoints);
    let actual = repo.export_fields(&["session_id", "turn_index", "prompt", "checkpoint_id"]);
    for (case_index, case) in cases.iter().enumerate() {
        let prefix = format!("s-{case_index} ");
        let [actual, expected] = [&actual, &expected]
            .map(|rows| Vec::from_iter(rows.iter().filter(|row| row.starts_with(&prefix))));
        assert_eq!(actual, expected, "{case:?}");
    }
    assert_eq!(actual.len(), expected.len());
}
