//! Compresses and checksums one stored text.
//!
//! FSST decodes faster than zstd and needs no initialization, but compresses less. zstd is therefore
//! used only where the size matters: for very long texts, and for the replies of large segments.

use std::borrow::Cow;
use std::io;
use std::sync::Mutex;

use fsst::Compressor;

use super::fsst_codec::SymbolTable;
use super::zstd_codec::{SharedDictionary, ZstdCompressor, ZstdDecompressor};
use crate::segment::codec::bytes::{ByteReader, write_usize};
use crate::segment::codec::checksum::{CHECKSUM_SIZE, compute_checksum};
use crate::segment::codec::corruption::{DecodeResult, corruption};
use crate::segment::file::WriteError;
use crate::sys::thread::lock_mutex;

/// The length threshold for compressing with zstd. Most plans, which are frequent top hits, are
/// shorter, and pasted logs are often longer.
const MIN_ZSTD_TEXT_LEN: usize = 32 << 10;

/// The codecs, in the low 2 bits of an encoded text's header.
const RAW_CODEC: usize = 0;
const FSST_CODEC: usize = 1;
const ZSTD_CODEC: usize = 2;

/// The compression tables of a segment. Both contain fragments of its text, and either is empty if
/// the segment is too small to benefit.
#[derive(Clone, Default, PartialEq)]
pub struct Codebook<'a> {
    pub fsst_symbols: Cow<'a, [u8]>,
    pub zstd_dictionary: Cow<'a, [u8]>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum CompressionGoal {
    /// For text that most hits read.
    DecodeSpeed,
    /// Uses zstd if the codebook has a dictionary.
    Size,
}

pub struct TextEncoder {
    fsst: Option<Compressor>,
    zstd: ZstdCompressor,
    has_dictionary: bool,
}

impl TextEncoder {
    pub fn new(codebook: &Codebook<'_>) -> Result<Self, WriteError> {
        Ok(Self {
            fsst: SymbolTable::from_bytes(&codebook.fsst_symbols)?.build_compressor(),
            zstd: ZstdCompressor::new(&codebook.zstd_dictionary)?,
            has_dictionary: !codebook.zstd_dictionary.is_empty(),
        })
    }

    /// Replaces `output` with the encoding of `text`. The checksum covers `seed`, which identifies
    /// the record, so that a corrupt offset is detected.
    pub fn encode_text(
        &mut self,
        text: &str,
        seed: u64,
        goal: CompressionGoal,
        output: &mut Vec<u8>,
    ) -> io::Result<()> {
        let text = text.as_bytes();
        let uses_zstd =
            goal == CompressionGoal::Size && self.has_dictionary || text.len() >= MIN_ZSTD_TEXT_LEN;
        let (codec, payload): (_, Cow<'_, [u8]>) = match &self.fsst {
            _ if uses_zstd => (ZSTD_CODEC, self.zstd.compress(text)?.into()),
            Some(fsst) => (FSST_CODEC, fsst.compress(text).into()),
            None => (RAW_CODEC, text.into()),
        };
        let (codec, payload) =
            if payload.len() < text.len() { (codec, &*payload) } else { (RAW_CODEC, text) };
        output.clear();
        write_usize(output, text.len() << 2 | codec);
        output.extend_from_slice(payload);
        // FSST needs verified input. zstd validates its input, but not its dictionary.
        output.extend(compute_checksum(if codec == ZSTD_CODEC { text } else { output }, seed));
        Ok(())
    }
}

/// Returns the length of the text in `encoded`, without verifying it.
pub fn peek_text_len(encoded: &[u8]) -> usize {
    ByteReader::new(encoded).read_usize().map_or(0, |header| header >> 2)
}

/// Decodes the texts of one segment, from any number of threads.
pub struct TextDecoder {
    fsst: Box<SymbolTable>,
    zstd_dictionary: SharedDictionary,
    /// Created on demand; most searches need none.
    idle_zstd_decompressors: Mutex<Vec<ZstdDecompressor>>,
}

impl TextDecoder {
    pub fn new(fsst_symbols: &[u8], zstd_dictionary: SharedDictionary) -> DecodeResult<Self> {
        let fsst = SymbolTable::from_bytes(fsst_symbols)?;
        Ok(Self { fsst, zstd_dictionary, idle_zstd_decompressors: Mutex::default() })
    }

    pub fn decode_text(&self, encoded: &[u8], seed: u64) -> DecodeResult<String> {
        let (contents, checksum) = encoded.split_at(encoded.len().saturating_sub(CHECKSUM_SIZE));
        let verify_bytes = |bytes: &[u8]| {
            if compute_checksum(bytes, seed) == checksum {
                return Ok(());
            }
            Err(corruption!("checksum mismatch in the stored text with checksum seed {seed:#x}"))
        };
        let mut input = ByteReader::new(contents);
        let header = input.read_usize()?;
        let (len, codec, payload) = (header >> 2, header & 3, input.remaining());
        let text = match codec {
            ZSTD_CODEC => self
                .decompress_zstd(payload, len)
                .and_then(|text| verify_bytes(&text).map(|()| text)),
            FSST_CODEC => verify_bytes(contents).and_then(|()| self.fsst.decompress(payload, len)),
            _ => verify_bytes(contents).map(|()| payload.to_vec()),
        };
        String::from_utf8(text?)
            .map_err(|error| corruption!("stored text is not valid UTF-8: {error}"))
    }

    fn decompress_zstd(&self, frame: &[u8], len: usize) -> DecodeResult<Vec<u8>> {
        let idle = lock_mutex(&self.idle_zstd_decompressors).pop();
        let mut decompressor = idle
            .map_or_else(|| ZstdDecompressor::with_dictionary(self.zstd_dictionary.clone()), Ok)?;
        let text = decompressor.decompress(frame, len);
        lock_mutex(&self.idle_zstd_decompressors).push(decompressor);
        text
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::*;
    use crate::segment::store::fsst_codec::train_symbol_table;

    #[test]
    fn texts_of_any_length_round_trip_and_corruption_is_detected() {
        let format_line = |number| format!("retry {number} of the download failed again\n");
        let samples: Vec<_> = (0..4000).map(format_line).collect();
        let (symbols, dictionary) =
            (train_symbol_table(&samples), samples[..200].concat().into_bytes());
        let codebook =
            Codebook { fsst_symbols: symbols[..].into(), zstd_dictionary: dictionary[..].into() };
        let mut encoder = TextEncoder::new(&codebook).unwrap();
        let [decoder, mismatched_decoder] = [dictionary.clone(), dictionary.to_ascii_uppercase()]
            .map(|dictionary| TextDecoder::new(&symbols, Arc::new(dictionary)).unwrap());

        for len in [60, MIN_ZSTD_TEXT_LEN - 1, MIN_ZSTD_TEXT_LEN, 4 * MIN_ZSTD_TEXT_LEN] {
            for goal in [CompressionGoal::DecodeSpeed, CompressionGoal::Size] {
                let (text, mut encoded) = (&samples.concat()[..len], Vec::new());
                encoder.encode_text(text, 1, goal, &mut encoded).unwrap();
                assert!(encoded.len() < len / 2, "len {len}");
                assert_eq!(decoder.decode_text(&encoded, 1).unwrap(), text);
                assert!(decoder.decode_text(&encoded, 2).is_err(), "len {len}");
                let uses_zstd = goal == CompressionGoal::Size || len >= MIN_ZSTD_TEXT_LEN;
                assert_eq!(mismatched_decoder.decode_text(&encoded, 1).is_err(), uses_zstd);
                for bit in 0..8 * encoded.len().min(50) {
                    encoded[bit / 8] ^= 1 << (bit % 8);
                    let decoded = decoder.decode_text(&encoded, 1).ok();
                    assert!(
                        decoded.is_none_or(|decoded| decoded == text),
                        "len {len}, flipped bit {bit}"
                    );
                    encoded[bit / 8] ^= 1 << (bit % 8);
                }
            }
        }
    }
}
