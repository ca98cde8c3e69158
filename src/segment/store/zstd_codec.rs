//! zstd: one frame for each text, compressed with a dictionary that the segment shares.

use std::io;
use std::sync::Arc;

use self_cell::self_cell;
use zstd::zstd_safe::{
    self, CCtx, CParameter, DCtx, DParameter, DictContentType, FrameFormat, Strategy, zstd_sys,
};

use crate::segment::codec::corruption::{CorruptionError, DecodeResult, corruption};

const MAX_DICTIONARY_SIZE: usize = 128 << 10;
/// Limits the allocation for a stored length: a block of 128 KiB takes at least 4 bytes.
const MAX_COMPRESSION_RATIO: usize = 1 << 15;

/// Returns a dictionary trained on `samples`, or an empty one if training fails.
pub fn train_dictionary(samples: &[String]) -> Vec<u8> {
    let sample_sizes: Vec<usize> = samples.iter().map(String::len).collect();
    let text = samples.concat();
    let mut dictionary = vec![0_u8; MAX_DICTIONARY_SIZE.min(text.len() / 20)];
    // The safe wrapper trains five times to optimize `k`, for little gain.
    // SAFETY: zeroed parameters select the defaults. Each pointer is passed with its buffer's length,
    // and `sample_sizes` add up to the length of `text`.
    let size_or_error = unsafe {
        zstd_sys::ZDICT_trainFromBuffer_fastCover(
            dictionary.as_mut_ptr().cast(),
            dictionary.len(),
            text.as_ptr().cast(),
            sample_sizes.as_ptr(),
            sample_sizes.len() as u32,
            zstd_sys::ZDICT_fastCover_params_t { k: 100, d: 6, ..std::mem::zeroed() },
        )
    };
    // An error code is close to `usize::MAX`, and so out of range.
    dictionary.get(..size_or_error).unwrap_or_default().to_vec()
}

fn convert_compression_error(code: usize) -> io::Error {
    io::Error::other(zstd_safe::get_error_name(code))
}

fn convert_decompression_error(code: usize) -> CorruptionError {
    corruption!("cannot decompress a zstd frame: {}", zstd_safe::get_error_name(code))
}

pub struct ZstdCompressor {
    context: CCtx<'static>,
    frame: Vec<u8>,
}

impl ZstdCompressor {
    pub fn new(dictionary: &[u8]) -> io::Result<Self> {
        let mut context = CCtx::create();
        for parameter in [
            // A fast match finder, with tables that cover the whole dictionary. The next stronger
            // strategy saves 2% and takes two thirds longer.
            CParameter::Strategy(Strategy::ZSTD_dfast),
            CParameter::MinMatch(4),
            CParameter::HashLog(18),
            CParameter::ChainLog(17),
            // The record stores the length and a checksum, and the segment stores the dictionary.
            CParameter::Format(FrameFormat::Magicless),
            CParameter::ContentSizeFlag(false),
            CParameter::DictIdFlag(false),
        ] {
            context.set_parameter(parameter).map_err(convert_compression_error)?;
        }
        context.load_dictionary(dictionary).map_err(convert_compression_error)?;
        Ok(Self { context, frame: Vec::new() })
    }

    pub fn compress(&mut self, text: &[u8]) -> io::Result<&[u8]> {
        self.frame.clear();
        self.frame.reserve(zstd_safe::compress_bound(text.len()));
        self.context.compress2(&mut self.frame, text).map_err(convert_compression_error)?;
        Ok(&self.frame)
    }
}

pub type SharedDictionary = Arc<dyn AsRef<[u8]> + Send + Sync>;

self_cell!(
    /// Borrows its dictionary, because copying it would cost more than the rest of a search.
    pub struct ZstdDecompressor {
        owner: SharedDictionary,
        #[not_covariant]
        dependent: DCtx,
    }
);

impl ZstdDecompressor {
    pub fn with_dictionary(dictionary: SharedDictionary) -> DecodeResult<Self> {
        let decompressor = Self::try_new(dictionary, |dictionary| {
            let mut context = DCtx::create();
            context.set_parameter(DParameter::Format(FrameFormat::Magicless))?;
            context.ref_dictionary((**dictionary).as_ref(), DictContentType::Auto)?;
            Ok(context)
        });
        decompressor.map_err(convert_decompression_error)
    }

    /// Decompresses `frame` to at most `len` bytes.
    pub fn decompress(&mut self, frame: &[u8], len: usize) -> DecodeResult<Vec<u8>> {
        let (mut text, frame_size) = (Vec::new(), frame.len());
        if len / MAX_COMPRESSION_RATIO > frame_size || text.try_reserve_exact(len).is_err() {
            return Err(corruption!(
                "text length {len} is too large for a zstd frame of {frame_size} bytes"
            ));
        }
        self.with_dependent_mut(|_, context| context.decompress(&mut text, frame))
            .map_err(convert_decompression_error)?;
        Ok(text)
    }
}
