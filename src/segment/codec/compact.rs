//! A sequence of numbers and strings, split into a binary part and a text part so that the text can
//! be compressed on its own. Hexadecimal IDs and UUIDs, which do not compress, are stored as bytes.

use super::bytes::{ByteReader, write_usize, write_varint};
use super::corruption::{DecodeResult, corruption};

const HEX_DIGITS: &[u8; 16] = b"0123456789abcdef";
const UUID_LEN: usize = 36;
const UUID_HYPHEN_INDEXES: [usize; 4] = [8, 13, 18, 23];

/// The encodings of a string, in the low 2 bits of its header.
const TEXT_ENCODING: usize = 0;
const HEX_ENCODING: usize = 1;
const UUID_ENCODING: usize = 2;

#[derive(Clone, Default, PartialEq)]
pub struct CompactRecord {
    pub binary: Vec<u8>,
    pub text: String,
}

impl CompactRecord {
    pub fn write_number(&mut self, number: u64) {
        write_varint(&mut self.binary, number);
    }

    pub fn write_list<T>(&mut self, items: &[T], write_item: impl Fn(&mut Self, &T)) {
        write_usize(&mut self.binary, items.len());
        items.iter().for_each(|item| write_item(self, item));
    }

    pub fn write_string(&mut self, string: &str) {
        let is_hex_digit = |byte: &u8| matches!(byte, b'0'..=b'9' | b'a'..=b'f');
        let is_uuid_byte = |(index, byte)| {
            if UUID_HYPHEN_INDEXES.contains(&index) { byte == b'-' } else { is_hex_digit(&byte) }
        };
        let encoding = match string.len() {
            len if len % 2 == 0 && string.as_bytes().iter().all(is_hex_digit) => HEX_ENCODING,
            UUID_LEN if string.bytes().enumerate().all(is_uuid_byte) => UUID_ENCODING,
            len => {
                write_usize(&mut self.binary, len << 2 | TEXT_ENCODING);
                return self.text.push_str(string);
            }
        };
        let nibbles =
            string.bytes().filter(is_hex_digit).map(|digit| (digit & 15) + 9 * (digit >> 6));
        write_usize(&mut self.binary, (nibbles.clone().count() / 2) << 2 | encoding);
        let pairs = nibbles.clone().step_by(2).zip(nibbles.skip(1).step_by(2));
        self.binary.extend(pairs.map(|(high, low)| high << 4 | low));
    }
}

/// Reads the values of a [`CompactRecord`] in the order in which they were written.
pub struct CompactReader<'a> {
    pub binary: ByteReader<'a>,
    text: &'a str,
}

impl<'a> CompactReader<'a> {
    pub fn new(binary: &'a [u8], text: &'a str) -> Self {
        Self { binary: ByteReader::new(binary), text }
    }

    pub fn read_number(&mut self) -> DecodeResult<u64> {
        self.binary.read_varint()
    }

    pub fn read_list<T>(
        &mut self,
        read_item: fn(&mut Self) -> DecodeResult<T>,
    ) -> DecodeResult<Vec<T>> {
        let len = self.binary.read_usize()?;
        let mut items = Vec::with_capacity(len.min(self.binary.remaining().len()));
        for _ in 0..len {
            items.push(read_item(self)?);
        }
        Ok(items)
    }

    pub fn read_string(&mut self) -> DecodeResult<String> {
        let header = self.binary.read_usize()?;
        let (len, encoding) = (header >> 2, header & 3);
        if encoding == TEXT_ENCODING {
            let string;
            (string, self.text) = self.text.split_at_checked(len).ok_or_else(|| {
                corruption!(
                    "string length {len} is out of bounds or not at a UTF-8 character boundary"
                )
            })?;
            return Ok(string.to_owned());
        }
        let bytes = self.binary.read_bytes(len)?;
        let is_uuid = encoding == UUID_ENCODING;
        let mut id = String::with_capacity(if is_uuid { UUID_LEN } else { 2 * len });
        for byte in bytes {
            if is_uuid && UUID_HYPHEN_INDEXES.contains(&id.len()) {
                id.push('-');
            }
            id.push(HEX_DIGITS[usize::from(byte >> 4)].into());
            id.push(HEX_DIGITS[usize::from(byte & 15)].into());
        }
        Ok(id)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ids_and_similar_strings_round_trip() {
        let uuid = "c010174c-a7cd-4bcc-b7d4-61258d6c463f";
        let near_uuids =
            [uuid.to_uppercase(), uuid.replace('-', "0"), uuid.replacen("c-", "-c", 1)];
        let ids = [uuid, &uuid[1..], "c0de", "c0d", "C0DE", "é", ""].map(String::from);
        let expected = [&ids[..], &near_uuids].concat();
        let mut record = CompactRecord::default();
        record.write_list(&expected, |record, string| record.write_string(string));
        let mut reader = CompactReader::new(&record.binary, &record.text);
        assert_eq!(reader.read_list(CompactReader::read_string).unwrap(), expected);
    }
}
