//! Bit streams, least significant bit first, and the two parts of a Rice code: the low bits of a
//! value in binary, and its quotient in unary.

use super::corruption::{DecodeResult, corruption};

/// The size in bits of a stored Rice parameter, which is the number of low bits.
const RICE_PARAMETER_BITS: u32 = 5;
/// The number of bits that one unaligned 8-byte load always provides.
const WINDOW_BITS: usize = 56;

pub struct BitWriter<'a> {
    output: &'a mut Vec<u8>,
    buffer: u64,
    buffered_bits: u32,
}

impl<'a> BitWriter<'a> {
    pub fn new(output: &'a mut Vec<u8>) -> Self {
        Self { output, buffer: 0, buffered_bits: 0 }
    }

    /// Writes and returns the best Rice parameter for `count` values that add up to `sum`.
    pub fn write_rice_parameter(&mut self, sum: u64, count: usize) -> u32 {
        let parameter = (sum / count.max(1) as u64).max(1).ilog2();
        self.write_bits(parameter, RICE_PARAMETER_BITS);
        parameter
    }

    /// Writes the low `bit_count` bits of `value`. `bit_count` is at most 32.
    #[inline]
    pub fn write_bits(&mut self, value: u32, bit_count: u32) {
        self.buffer |= (u64::from(value) & ((1 << bit_count) - 1)) << self.buffered_bits;
        self.buffered_bits += bit_count;
        if self.buffered_bits >= 32 {
            self.output.extend((self.buffer as u32).to_le_bytes());
            self.buffer >>= 32;
            self.buffered_bits -= 32;
        }
    }

    /// Writes `value` zero bits, then a one bit.
    #[inline]
    pub fn write_unary(&mut self, mut value: u32) {
        while value >= 32 {
            self.write_bits(0, 32);
            value -= 32;
        }
        self.write_bits(1 << value, value + 1);
    }

    /// Pads the last byte with zero bits.
    pub fn finish(self) {
        let byte_count = self.buffered_bits.div_ceil(8) as usize;
        self.output.extend_from_slice(&self.buffer.to_le_bytes()[..byte_count]);
    }
}

#[derive(Clone, Copy)]
pub struct BitReader<'a> {
    bytes: &'a [u8],
    bit_offset: usize,
}

impl<'a> BitReader<'a> {
    pub fn new(bytes: &'a [u8]) -> Self {
        Self { bytes, bit_offset: 0 }
    }

    /// Returns the next [`WINDOW_BITS`] bits, padded with zeros past the end.
    #[inline(always)]
    fn peek_window(&self) -> u64 {
        let remaining = self.bytes.get(self.bit_offset / 8..).unwrap_or_default();
        let word = match remaining.first_chunk() {
            Some(bytes) => u64::from_le_bytes(*bytes),
            None => remaining.iter().rfold(0, |word, &byte| word << 8 | u64::from(byte)),
        };
        word >> (self.bit_offset % 8) & ((1 << WINDOW_BITS) - 1)
    }

    #[inline(always)]
    pub fn read_rice_parameter(&mut self) -> u32 {
        self.read_bits(RICE_PARAMETER_BITS)
    }

    #[inline(always)]
    pub fn read_bits(&mut self, bit_count: u32) -> u32 {
        let value = self.peek_window() & ((1 << bit_count) - 1);
        self.bit_offset += bit_count as usize;
        value as u32
    }

    #[inline(always)]
    pub fn skip_bits(&mut self, bit_count: usize) {
        self.bit_offset += bit_count;
    }

    #[inline(always)]
    pub fn read_unary(&mut self) -> DecodeResult<u32> {
        let start = self.bit_offset;
        loop {
            let window = self.peek_window();
            if window != 0 {
                self.bit_offset += window.trailing_zeros() as usize + 1;
                return Ok((self.bit_offset - start - 1) as u32);
            }
            self.advance_window()?;
        }
    }

    /// Visits the next `count` unary values, loading each window once.
    #[inline(always)]
    pub fn for_each_unary(mut self, count: usize, mut visit: impl FnMut(u32)) -> DecodeResult<()> {
        let (mut window, mut start) = (self.peek_window(), self.bit_offset);
        for _ in 0..count {
            while window == 0 {
                self.advance_window()?;
                window = self.peek_window();
            }
            let terminator_offset = self.bit_offset + window.trailing_zeros() as usize;
            visit((terminator_offset - start) as u32);
            (window, start) = (window & (window - 1), terminator_offset + 1);
        }
        Ok(())
    }

    /// Skips `count` unary values, and returns their sum.
    #[inline(always)]
    pub fn skip_unary(&mut self, count: usize) -> DecodeResult<usize> {
        let (start, mut remaining_count) = (self.bit_offset, count);
        while remaining_count > 0 {
            let window = self.peek_window();
            let window_count = window.count_ones() as usize;
            if window_count < remaining_count {
                remaining_count -= window_count;
                self.advance_window()?;
            } else {
                self.bit_offset += select_in_word(window, remaining_count as u32 - 1) + 1;
                remaining_count = 0;
            }
        }
        Ok(self.bit_offset - start - count)
    }

    #[inline(always)]
    fn advance_window(&mut self) -> DecodeResult<()> {
        self.bit_offset += WINDOW_BITS;
        let len = self.bytes.len();
        if self.bit_offset / 8 < len {
            Ok(())
        } else {
            Err(corruption!("unary code is not terminated within its stream of {len} bytes"))
        }
    }
}

/// Returns the index of the set bit of `word` with the given `rank`, by a branchless binary search.
#[inline(always)]
fn select_in_word(word: u64, mut rank: u32) -> usize {
    let mut bit_index = 0;
    for width in [32, 16, 8, 4, 2, 1] {
        let lower_count = (word >> bit_index & ((1 << width) - 1)).count_ones();
        let is_in_upper_half = u32::from(rank >= lower_count);
        bit_index += is_in_upper_half * width;
        rank -= is_in_upper_half * lower_count;
    }
    bit_index as usize
}
