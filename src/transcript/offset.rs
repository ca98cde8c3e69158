//! Positions in a transcript, and the only definition of what a checkpoint's offset counts.
//!
//! An offset is the number of units to skip. Each unit has its own type, so that comparing physical
//! lines with non-blank lines does not compile.

use serde::{Deserialize, Serialize};

/// A count of `\n` bytes. It includes blank, malformed and metadata lines.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct PhysicalLineCount(u64);

/// A count of the lines that contain more than whitespace.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct NonBlankLineCount(u64);

/// A count of the elements of a JSON document's message array, regardless of their type.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct MessageCount(u64);

/// The unit of a format's offsets.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum OffsetUnit {
    PhysicalLine,
    NonBlankLine,
    Message,
}

/// The start of the part of a transcript that is new in a checkpoint.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TranscriptOffset {
    PhysicalLines(PhysicalLineCount),
    NonBlankLines(NonBlankLineCount),
    Messages(MessageCount),
}

impl TranscriptOffset {
    pub(super) fn new(unit: OffsetUnit, count: u64) -> Self {
        match unit {
            OffsetUnit::PhysicalLine => Self::PhysicalLines(PhysicalLineCount(count)),
            OffsetUnit::NonBlankLine => Self::NonBlankLines(NonBlankLineCount(count)),
            OffsetUnit::Message => Self::Messages(MessageCount(count)),
        }
    }

    /// Whether this offset skips the record that starts at `position`. If this is false for the end
    /// of the file, the offset exceeds the file by at most its final newline.
    pub fn is_after(self, position: TranscriptPosition) -> bool {
        match self {
            Self::PhysicalLines(count) => position.physical_line_count < count,
            Self::NonBlankLines(count) => position.non_blank_line_count < count,
            Self::Messages(count) => position.message_count < count,
        }
    }
}

/// A position in a transcript, as the count of each unit that precedes it. Positions are comparable
/// within one file, and between a file and a longer copy of it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct TranscriptPosition {
    // Compared first, because the line counts of a JSON document do not order its messages.
    message_count: MessageCount,
    physical_line_count: PhysicalLineCount,
    non_blank_line_count: NonBlankLineCount,
}

impl TranscriptPosition {
    pub(super) fn advance_line(&mut self, is_blank: bool) {
        self.physical_line_count.0 += 1;
        self.non_blank_line_count.0 += u64::from(!is_blank);
    }

    pub(super) fn advance_message(&mut self) {
        self.message_count.0 += 1;
    }
}
