//! The bounds-checked reader through which all file bytes pass, and the matching writers.

use super::corruption::{CorruptionError, DecodeResult, corruption};

/// Decodes values from the front of a slice.
#[derive(Clone, Copy)]
pub struct ByteReader<'a>(&'a [u8]);

impl<'a> ByteReader<'a> {
    #[inline]
    pub fn new(bytes: &'a [u8]) -> Self {
        Self(bytes)
    }

    /// The bytes that have not been read.
    #[inline]
    pub fn remaining(&self) -> &'a [u8] {
        self.0
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    #[inline]
    pub fn read_bytes(&mut self, len: usize) -> DecodeResult<&'a [u8]> {
        self.0.split_off(..len).ok_or_else(|| build_overrun_error(len, self.0.len()))
    }

    #[inline]
    pub fn read_array<const N: usize>(&mut self) -> DecodeResult<[u8; N]> {
        let (array, remaining) =
            self.0.split_first_chunk().ok_or_else(|| build_overrun_error(N, self.0.len()))?;
        self.0 = remaining;
        Ok(*array)
    }

    /// Reads `count` arrays of `N` bytes each.
    #[inline]
    pub fn read_arrays<const N: usize>(&mut self, count: usize) -> DecodeResult<&'a [[u8; N]]> {
        Ok(self.read_bytes(count.saturating_mul(N))?.as_chunks().0)
    }

    #[inline]
    pub fn read_varint(&mut self) -> DecodeResult<u64> {
        match self.0 {
            [byte @ ..0x80, remaining @ ..] => {
                self.0 = remaining;
                Ok(u64::from(*byte))
            }
            _ => self.read_multibyte_varint(),
        }
    }

    fn read_multibyte_varint(&mut self) -> DecodeResult<u64> {
        let mut value = 0;
        for shift in (0..64).step_by(7) {
            let [byte] = self.read_array()?;
            value |= u64::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return Ok(value);
            }
        }
        Err(corruption!("varint exceeds the maximum length of 10 bytes"))
    }

    #[inline]
    pub fn read_usize(&mut self) -> DecodeResult<usize> {
        let value = self.read_varint()?;
        usize::try_from(value).map_err(|_| corruption!("length {value} exceeds the address space"))
    }

    #[inline]
    pub fn read_length_prefixed(&mut self) -> DecodeResult<&'a [u8]> {
        let len = self.read_usize()?;
        self.read_bytes(len)
    }
}

#[cold]
fn build_overrun_error(len: usize, remaining_len: usize) -> CorruptionError {
    corruption!("cannot read {len} bytes: only {remaining_len} remain in the section")
}

/// Returns `bytes[start..end]`, where the bounds come from a file.
#[inline]
pub fn get_slice(bytes: &[u8], start: usize, end: usize) -> DecodeResult<&[u8]> {
    let len = bytes.len();
    bytes
        .get(start..end)
        .ok_or_else(|| corruption!("range {start}..{end} is out of bounds for {len} bytes"))
}

/// Returns `bytes[start..]`, where `start` comes from a file.
#[inline]
pub fn get_suffix(bytes: &[u8], start: usize) -> DecodeResult<&[u8]> {
    get_slice(bytes, start, bytes.len())
}

#[inline]
pub fn write_varint(output: &mut Vec<u8>, mut value: u64) {
    while value >= 0x80 {
        output.push(value as u8 | 0x80);
        value >>= 7;
    }
    output.push(value as u8);
}

#[inline]
pub fn write_usize(output: &mut Vec<u8>, value: usize) {
    write_varint(output, value as u64);
}

pub fn write_length_prefixed(output: &mut Vec<u8>, bytes: &[u8]) {
    write_usize(output, bytes.len());
    output.extend_from_slice(bytes);
}

/// Loads `bytes` into the CPU cache. One sequential pass is much faster than the random reads that
/// would otherwise each miss the cache.
pub fn prefetch_bytes(bytes: &[u8]) {
    const CACHE_LINE_SIZE: usize = 64;
    std::hint::black_box(bytes.iter().step_by(CACHE_LINE_SIZE).fold(0, |xor, byte| xor ^ byte));
}
