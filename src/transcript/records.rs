//! Splits a file into unparsed records: the lines of JSONL, or the messages of a JSON document.

use memchr::{memchr, memmem};
use serde::de::IgnoredAny;

use super::bom::strip_bom;
use super::offset::TranscriptPosition;

/// The keys of a JSON document's message array.
const MESSAGE_KEYS: [&[u8]; 2] = [b"\"messages\"", b"\"history\""];

/// Removes surrounding whitespace, a leading BOM, and the leading NUL bytes that a crash can leave.
pub fn trim_padding(bytes: &[u8]) -> &[u8] {
    trim_leading_padding(bytes).trim_ascii_end()
}

fn trim_leading_padding(bytes: &[u8]) -> &[u8] {
    let bytes = strip_bom(bytes);
    let padding = bytes.iter().take_while(|&&byte| byte == 0 || byte.is_ascii_whitespace());
    &bytes[padding.count()..]
}

/// One record of a JSONL file.
pub struct JsonlRecord<'a> {
    /// One line including its newline, or all the lines of a pretty-printed record.
    pub bytes: &'a [u8],
    /// False if the input ends before the record's final newline.
    pub is_terminated: bool,
    is_pretty_printed: bool,
}

impl<'a> JsonlRecord<'a> {
    /// Scans the record at the start of `jsonl`.
    pub fn from_prefix(jsonl: &'a [u8]) -> Self {
        let find_line_end =
            |start: usize| memchr(b'\n', &jsonl[start..]).map(|offset| start + offset + 1);
        let mut end = find_line_end(0);
        let is_pretty_printed = trim_padding(&jsonl[..end.unwrap_or(0)]) == b"{";
        if is_pretty_printed {
            while let Some(start) = end.filter(|&start| jsonl.get(start) != Some(&b'{')) {
                end = find_line_end(start);
                if jsonl.get(start) == Some(&b'}') {
                    break;
                }
            }
        }
        let bytes = &jsonl[..end.unwrap_or(jsonl.len())];
        Self { bytes, is_terminated: end.is_some(), is_pretty_printed }
    }

    /// Advances `position` past this record.
    pub fn advance_position(&self, position: &mut TranscriptPosition) {
        let mut advance_line = |line| position.advance_line(trim_padding(line).is_empty());
        match self.is_pretty_printed {
            true => self.bytes.split_inclusive(|&byte| byte == b'\n').for_each(advance_line),
            false => advance_line(self.bytes),
        }
    }
}

/// Returns `record` up to its first colon. This prefix rarely recurs inside a well-formed record,
/// so it serves as a marker for resynchronization.
fn extract_sync_marker(record: &[u8]) -> &[u8] {
    &record[..memchr(b':', record).unwrap_or(0)]
}

/// Whether `line` may contain a second record.
pub fn is_possibly_concatenated(line: &[u8]) -> bool {
    memmem::find(line, b"}{\"").is_some()
        || memmem::find(&line[1..], extract_sync_marker(line)).is_some()
}

/// Splits a line that is not a single JSON value: records without a newline between them, or a
/// record appended to a truncated one. A malformed record is returned as an empty slice.
/// `is_record` distinguishes a record from a nested object with which a truncated line happens to end.
pub fn split_concatenated_records(line: &[u8], is_record: impl Fn(&[u8]) -> bool) -> Vec<&[u8]> {
    let mut scanner = JsonScanner { remaining: line };
    let mut records: Vec<_> = std::iter::from_fn(|| scanner.scan_value()).collect();
    if !scanner.remaining.is_empty() {
        records.push(b"");
        let last_record = find_last_object(scanner.remaining)
            .filter(|&record| JsonScanner { remaining: record }.scan_value() == Some(record))
            .filter(|record| record.starts_with(extract_sync_marker(line)) || is_record(record));
        records.extend(last_record);
    }
    records
}

/// Returns the object with which `bytes` ends, by matching braces backward.
fn find_last_object(bytes: &[u8]) -> Option<&[u8]> {
    bytes.ends_with(b"}").then_some(())?;
    let is_escaped = |index: usize| {
        bytes[..index].iter().rev().take_while(|&&byte| byte == b'\\').count() % 2 == 1
    };
    let (mut depth, mut is_in_string) = (0, false);
    for (index, byte) in bytes.iter().enumerate().rev() {
        match byte {
            b'"' if !is_escaped(index) => is_in_string = !is_in_string,
            b'}' if !is_in_string => depth += 1,
            b'{' if !is_in_string && depth == 1 => return Some(&bytes[index..]),
            b'{' if !is_in_string => depth -= 1,
            _ => {}
        }
    }
    None
}

/// A JSON object with a message array, or a top-level array of records.
#[derive(Default)]
pub struct JsonDocument<'a> {
    /// The members other than the message array, serialized as an object.
    pub header: Vec<u8>,
    /// A malformed message is an empty slice.
    pub messages: Vec<&'a [u8]>,
    /// The bytes after the document, such as the next chunk. `None` if its end was not found.
    pub trailing_bytes: Option<&'a [u8]>,
}

impl<'a> JsonDocument<'a> {
    /// Scans the readable part of the document at the start of `bytes`, if there is one.
    pub fn from_prefix(bytes: &'a [u8]) -> Option<Self> {
        let mut scanner = JsonScanner { remaining: bytes };
        let mut document = Self::default();
        if scanner.consume_byte(b'[') {
            trim_leading_padding(scanner.remaining).starts_with(b"{").then_some(())?;
            scanner.scan_elements(&mut document.messages);
            let trailing_bytes = Some(scanner.remaining);
            return Some(Self { header: b"{}".into(), trailing_bytes, ..document });
        }
        scanner.consume_byte(b'{').then_some(())?;
        let (mut header_members, mut has_message_array) = (Vec::new(), false);
        while let Some(key) = scanner.scan_value().filter(|_| scanner.consume_byte(b':')) {
            if MESSAGE_KEYS.contains(&key) && scanner.consume_byte(b'[') {
                has_message_array = true;
                scanner.scan_elements(&mut document.messages);
            } else if let Some(value) = scanner.scan_value() {
                header_members.push([key, b":", value].concat());
            }
            if !scanner.consume_byte(b',') {
                break;
            }
        }
        document.trailing_bytes = scanner.consume_byte(b'}').then_some(scanner.remaining);
        document.header = [b"{", &*header_members.join(&b','), b"}"].concat();
        has_message_array.then_some(document)
    }
}

/// Finds the boundaries of JSON values without building them.
struct JsonScanner<'a> {
    remaining: &'a [u8],
}

impl<'a> JsonScanner<'a> {
    /// Consumes `expected` if it is the next byte after any padding, and returns whether it was.
    fn consume_byte(&mut self, expected: u8) -> bool {
        let suffix = trim_leading_padding(self.remaining).strip_prefix(&[expected]);
        self.remaining = suffix.unwrap_or(self.remaining);
        suffix.is_some()
    }

    fn scan_value(&mut self) -> Option<&'a [u8]> {
        let mut values =
            serde_json::Deserializer::from_slice(self.remaining).into_iter::<IgnoredAny>();
        values.next()?.ok()?;
        self.remaining.split_off(..values.byte_offset()).map(trim_padding)
    }

    /// Scans to the end of an array. After a malformed element, resynchronizes at the next
    /// occurrence of the first element's indentation and first key.
    fn scan_elements(&mut self, elements: &mut Vec<&'a [u8]>) {
        /// Bounds the total time, because each failed attempt can scan to the end of the file.
        const MAX_MALFORMED_COUNT: usize = 64;
        let sync_marker = extract_sync_marker(self.remaining);
        let mut malformed_count = 0;
        while !self.consume_byte(b']') {
            if let Some(element) = self.scan_value() {
                elements.push(element);
                self.consume_byte(b',');
                continue;
            }
            elements.push(b"");
            malformed_count += 1;
            let suffix = self.remaining.get(1..).unwrap_or_default();
            match memmem::find(suffix, sync_marker) {
                Some(offset)
                    if malformed_count < MAX_MALFORMED_COUNT && !sync_marker.is_empty() =>
                {
                    self.remaining = &suffix[offset..];
                }
                _ => return self.remaining = b"",
            }
        }
    }
}

/// Reassembles a file that Entire split into `chunks`, given in order.
///
/// Each chunk of a JSON document is itself a document. They are concatenated, and the decoder reads
/// their messages as one list.
pub fn join_chunks(chunks: Vec<Vec<u8>>) -> Vec<u8> {
    /// A chunk of this size was split at an arbitrary byte. A shorter chunk was split at a newline,
    /// which Entire removed.
    const MAX_CHUNK_SIZE: usize = 50 << 20;
    let total_size: usize = chunks.iter().map(|chunk| chunk.len() + 1).sum();
    let mut chunks = chunks.into_iter();
    let mut joined = chunks.next().unwrap_or_default();
    let mut previous_size = joined.len();
    for chunk in chunks {
        joined.reserve_exact(total_size - joined.len());
        joined.extend((previous_size != MAX_CHUNK_SIZE).then_some(b'\n'));
        joined.extend_from_slice(&chunk);
        previous_size = chunk.len();
    }
    joined
}
