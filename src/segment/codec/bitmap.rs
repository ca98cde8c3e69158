//! Sets of `u32`, written by `roaring` in its portable format and read without copying.

use roaring::RoaringBitmap;

use super::bytes::{ByteReader, prefetch_bytes, write_usize};
use super::container::{CHUNK_WORDS, Container, ContainerData};
use super::corruption::{DecodeResult, corruption};

/// The cookie of a portable roaring bitmap without run containers, the only kind that is written.
const ROARING_COOKIE: u32 = 12346;
/// The maximum cardinality of an array container in the portable format.
const MAX_ARRAY_LEN: usize = 4096;
/// Up to this cardinality, a plain array is never larger than a roaring bitmap.
const MAX_ALWAYS_INLINE_LEN: usize = 8;

/// Encodes the sorted `values`, appending the two parts to `header` and `body`.
pub fn write_bitmap_parts(values: &[u32], header: &mut Vec<u8>, body: &mut Vec<u8>) {
    let build_roaring =
        || RoaringBitmap::from_sorted_iter(values.iter().copied()).expect("`values` is sorted");
    let roaring = (values.len() > MAX_ALWAYS_INLINE_LEN)
        .then(build_roaring)
        .filter(|roaring| roaring.serialized_size() < 4 * values.len());
    write_usize(header, values.len() << 1 | usize::from(roaring.is_some()));
    match roaring {
        Some(roaring) => {
            write_usize(header, roaring.serialized_size());
            roaring.serialize_into(body).expect("writing to a `Vec` cannot fail");
        }
        None => body.extend(values.iter().flat_map(|value| value.to_le_bytes())),
    }
}

/// Appends the sorted `values` to `output` as a header followed by its body.
pub fn write_bitmap(values: &[u32], output: &mut Vec<u8>) {
    let mut body = Vec::new();
    write_bitmap_parts(values, output, &mut body);
    output.extend(body);
}

/// The cardinality and size of a bitmap, available without reading its body.
#[derive(Clone, Copy, Default)]
pub struct BitmapHeader {
    len: usize,
    roaring_size: Option<usize>,
}

impl BitmapHeader {
    #[inline]
    pub fn read(input: &mut ByteReader<'_>) -> DecodeResult<Self> {
        let tagged_len = input.read_usize()?;
        let roaring_size = (tagged_len & 1 == 1).then(|| input.read_usize()).transpose()?;
        Ok(Self { len: tagged_len >> 1, roaring_size })
    }

    #[inline]
    pub fn read_body<'a>(self, input: &mut ByteReader<'a>) -> DecodeResult<Bitmap<'a>> {
        let bytes = match self.roaring_size {
            Some(size) => input.read_bytes(size)?,
            None => input.read_arrays::<4>(self.len)?.as_flattened(),
        };
        let (len, size) = (self.len, bytes.len());
        if len / 8 > size {
            return Err(corruption!("bitmap cardinality {len} is too large for {size} bytes"));
        }
        Ok(Bitmap { bytes, len, is_roaring: self.roaring_size.is_some() })
    }
}

#[derive(Clone, Copy, Default)]
pub struct Bitmap<'a> {
    bytes: &'a [u8],
    len: usize,
    is_roaring: bool,
}

impl<'a> Bitmap<'a> {
    /// Opens the output of [`write_bitmap`].
    pub fn from_bytes(bytes: &'a [u8]) -> DecodeResult<Self> {
        let input = &mut ByteReader::new(bytes);
        BitmapHeader::read(input)?.read_body(input)
    }

    pub fn len(&self) -> usize {
        self.len
    }

    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    pub fn prefetch(&self) {
        prefetch_bytes(self.bytes);
    }

    /// Iterates over the non-empty containers in chunk order.
    pub fn containers(&self) -> DecodeResult<ContainerIter<'a>> {
        let mut containers = ContainerIter { bytes: self.bytes, ..ContainerIter::default() };
        if self.is_roaring {
            let mut input = ByteReader::new(self.bytes);
            let cookie = u32::from_le_bytes(input.read_array()?);
            if cookie != ROARING_COOKIE {
                return Err(corruption!("roaring cookie is {cookie}, expected {ROARING_COOKIE}"));
            }
            let container_count = u32::from_le_bytes(input.read_array()?) as usize;
            containers.descriptors = input.read_arrays(container_count)?;
            containers.offsets = input.read_arrays(container_count)?;
        } else {
            containers.inline_values = self.bytes.as_chunks().0;
        }
        Ok(containers)
    }

    /// Returns the container of the values whose high 16 bits are `chunk`. It may be empty.
    pub fn get_container(&self, chunk: usize) -> DecodeResult<Container<'a>> {
        for container in self.containers()? {
            let container = container?;
            if container.chunk == chunk {
                return Ok(container);
            }
        }
        Ok(Container::new_empty(chunk))
    }

    /// Visits the values in ascending order.
    pub fn for_each(&self, mut visit: impl FnMut(u32)) -> DecodeResult<()> {
        for container in self.containers()? {
            let container = container?;
            let chunk_start = (container.chunk as u32) << 16;
            container.for_each(|offset| visit(chunk_start | u32::from(offset)));
        }
        Ok(())
    }

    pub fn to_vec(self) -> DecodeResult<Vec<u32>> {
        let mut values = Vec::with_capacity(self.len);
        self.for_each(|value| values.push(value))?;
        Ok(values)
    }

    /// Returns the number of values below `value`, or `None` if `value` is absent.
    pub fn rank(&self, value: u32) -> DecodeResult<Option<usize>> {
        Ok(self.get_container(value as usize >> 16)?.cursor().rank(value as u16))
    }

    pub fn contains(&self, value: u32) -> DecodeResult<bool> {
        Ok(self.get_container(value as usize >> 16)?.contains(value as u16))
    }

    pub fn intersection_len(&self, other: &Bitmap<'_>) -> DecodeResult<usize> {
        other.containers()?.try_fold(0, |count, container| {
            let container = container?;
            Ok(count + self.get_container(container.chunk)?.intersection_len(&container))
        })
    }
}

#[derive(Default)]
pub struct ContainerIter<'a> {
    bytes: &'a [u8],
    inline_values: &'a [[u8; 4]],
    /// The chunk, and the cardinality minus 1, of each remaining roaring container.
    descriptors: &'a [[u8; 4]],
    offsets: &'a [[u8; 4]],
    next_rank: usize,
}

impl<'a> ContainerIter<'a> {
    /// Returns the chunk, cardinality and data of the next container.
    #[inline]
    fn read_container(&mut self) -> Option<(u16, usize, DecodeResult<ContainerData<'a>>)> {
        if let Some(&[_, _, low, high]) = self.inline_values.first() {
            let is_in_chunk = |value: &&[u8; 4]| value[2..] == [low, high];
            let len = self.inline_values.iter().take_while(is_in_chunk).count();
            let data = ContainerData::Inline(self.inline_values.split_off(..len)?);
            return Some((u16::from_le_bytes([low, high]), len, Ok(data)));
        }
        let descriptor = u32::from_le_bytes(*self.descriptors.split_off_first()?);
        let offset = u32::from_le_bytes(*self.offsets.split_off_first()?) as usize;
        let len = (descriptor >> 16) as usize + 1;
        let mut input = ByteReader::new(self.bytes.get(offset..).unwrap_or_default());
        let data = match len {
            ..=MAX_ARRAY_LEN => input.read_arrays(len).map(ContainerData::Array),
            _ => input.read_arrays(CHUNK_WORDS).map(ContainerData::Bitset),
        };
        Some((descriptor as u16, len, data))
    }
}

impl<'a> Iterator for ContainerIter<'a> {
    type Item = DecodeResult<Container<'a>>;

    #[inline]
    fn next(&mut self) -> Option<Self::Item> {
        let (chunk, len, data) = self.read_container()?;
        let first_rank = self.next_rank;
        self.next_rank += len;
        Some(data.map(|data| Container { chunk: chunk.into(), first_rank, len, data }))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::segment::codec::bitset;
    use crate::testing::build_seeded_config;

    /// Generates runs of different densities, so that every container type occurs.
    fn generate_sets() -> impl Strategy<Value = RoaringBitmap> {
        let run = (0..200_000_u32, prop_oneof![0..12_u32, 0..9000_u32], 1..40_u32);
        prop::collection::vec(run, 0..4).prop_map(|runs| {
            let expand_run = |(start, len, step)| (0..len).map(move |index| start + index * step);
            runs.into_iter().flat_map(expand_run).collect()
        })
    }

    fn encode_set(set: &RoaringBitmap) -> Vec<u8> {
        let mut bytes = Vec::new();
        write_bitmap(&Vec::from_iter(set), &mut bytes);
        bytes
    }

    proptest! {
        #![proptest_config(build_seeded_config(64))]

        #[test]
        fn bitmap_operations_match_roaring(set in generate_sets(), other in generate_sets(), min_impact: u8) {
            let (bytes, other_bytes) = (encode_set(&set), encode_set(&other));
            let bitmap = Bitmap::from_bytes(&bytes).unwrap();
            let other_bitmap = Bitmap::from_bytes(&other_bytes).unwrap();
            prop_assert_eq!(bitmap.to_vec().unwrap(), Vec::from_iter(&set));
            let intersection_len = bitmap.intersection_len(&other_bitmap).unwrap();
            prop_assert_eq!(intersection_len as u64, set.intersection_len(&other));

            let get_rank = |value| set.contains(value).then(|| set.rank(value) as usize - 1);
            let impacts: Vec<u8> = (0..bitmap.len()).map(|rank| (rank * 37 % 251) as u8).collect();
            for chunk in 0..4 {
                let container = bitmap.get_container(chunk).unwrap();
                let chunk_start = (chunk as u32) << 16;
                let chunk_range = chunk_start..chunk_start + (1 << 16);
                let probes: Vec<u32> = (&other | &set).range(chunk_range.clone()).step_by(7).collect();
                let mut cursor = container.cursor();
                for &probe in probes.iter().chain(probes.iter().rev()) {
                    prop_assert_eq!(cursor.rank(probe as u16), get_rank(probe));
                }

                let offsets: Vec<u16> = probes.iter().map(|&probe| probe as u16).collect();
                let mut ranks = vec![None; offsets.len()];
                container.for_each_rank(&offsets, |index, rank| ranks[index] = Some(rank));
                prop_assert_eq!(ranks, Vec::from_iter(probes.iter().map(|&probe| get_rank(probe))));

                let (mut words, mut competitive) = (vec![0; CHUNK_WORDS], Vec::new());
                container.add_competitive_to(&mut words, &impacts, min_impact);
                bitset::for_each_offset(&words, |offset| competitive.push(chunk_start | u32::from(offset)));
                let is_competitive = |&value: &u32| impacts[get_rank(value).unwrap()] >= min_impact;
                prop_assert_eq!(competitive, Vec::from_iter(set.range(chunk_range).filter(is_competitive)));
            }
        }
    }
}
