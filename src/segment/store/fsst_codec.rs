//! FSST: a one-byte code for each of 255 frequent substrings. It compresses even short texts.

use fsst::{Compressor, Decompressor, Symbol};

use crate::segment::codec::checksum::{append_checksum, verify_checksum};
use crate::segment::codec::corruption::{DecodeResult, corruption};

const MAX_SYMBOL_COUNT: usize = 255;
const SYMBOL_SIZE: usize = 8;

/// Returns an encoded symbol table trained on `samples`.
pub fn train_symbol_table(samples: &[String]) -> Vec<u8> {
    // The compressor pads its input with zero bytes, so no symbol may contain one.
    let texts = samples.iter().flat_map(|text| text.split('\0')).filter(|text| !text.is_empty());
    let compressor = Compressor::train(&texts.map(str::as_bytes).collect());
    let symbols = compressor.symbol_table().iter();
    let mut table = symbols.flat_map(|symbol| symbol.to_u64().to_le_bytes()).collect();
    append_checksum(&mut table);
    table
}

pub struct SymbolTable {
    symbols: [Symbol; MAX_SYMBOL_COUNT],
    lengths: [u8; MAX_SYMBOL_COUNT],
    symbol_count: usize,
}

impl SymbolTable {
    /// `bytes` may be empty.
    pub fn from_bytes(bytes: &[u8]) -> DecodeResult<Box<Self>> {
        let bytes =
            if bytes.is_empty() { bytes } else { verify_checksum(bytes, "the FSST symbol table")? };
        let symbols = bytes.as_chunks::<SYMBOL_SIZE>().0.iter().take(MAX_SYMBOL_COUNT);
        let mut table = Box::new(Self {
            symbols: [Symbol::ZERO; MAX_SYMBOL_COUNT],
            lengths: [0; MAX_SYMBOL_COUNT],
            symbol_count: symbols.len(),
        });
        for (code, symbol) in symbols.map(Symbol::from_slice).enumerate() {
            (table.symbols[code], table.lengths[code]) = (symbol, symbol.len() as u8);
        }
        Ok(table)
    }

    /// Returns `None` if the table has no symbols.
    pub fn build_compressor(&self) -> Option<Compressor> {
        let count = self.symbol_count;
        (count > 0)
            .then(|| Compressor::rebuild_from(&self.symbols[..count], &self.lengths[..count]))
    }

    /// Decompresses `codes` to `len` bytes. `codes` must have been verified, because the library
    /// panics on invalid input.
    pub fn decompress(&self, codes: &[u8], len: usize) -> DecodeResult<Vec<u8>> {
        let code_count = codes.len();
        let build_error =
            || corruption!("{code_count} FSST codes do not decompress to {len} bytes");
        if !(code_count..=SYMBOL_SIZE * code_count).contains(&len) {
            return Err(build_error());
        }
        let mut text = Vec::with_capacity(len + SYMBOL_SIZE);
        let decompressor = Decompressor::new(&self.symbols, &self.lengths);
        if decompressor.decompress_into(codes, text.spare_capacity_mut()) != len {
            return Err(build_error());
        }
        // SAFETY: the decompressor has initialized `len` bytes, within the capacity.
        unsafe { text.set_len(len) };
        Ok(text)
    }
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;

    use super::*;
    use crate::testing::build_seeded_config;

    const TEXT_PATTERN: &str = "(the |retry|a|\0|\0\0|é|登录|\\PC){0,60}";

    proptest! {
        #![proptest_config(build_seeded_config(40))]

        #[test]
        fn fsst_round_trips_any_text(samples in vec(TEXT_PATTERN, 0..200), unseen in vec(TEXT_PATTERN, 20)) {
            let table = SymbolTable::from_bytes(&train_symbol_table(&samples)).unwrap();
            let Some(compressor) = table.build_compressor() else { return Ok(()) };
            for text in samples.iter().chain(&unseen).map(String::as_bytes) {
                let codes = compressor.compress(text);
                if codes.len() < text.len() {
                    prop_assert_eq!(table.decompress(&codes, text.len()).unwrap(), text);
                }
            }
        }
    }
}
