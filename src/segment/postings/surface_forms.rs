//! The surface forms of a term, and the postings in which each occurs. Prefix queries and spelling
//! corrections operate on surface forms, not on stems.

use crate::segment::codec::bit_stream::{BitReader, BitWriter};
use crate::segment::codec::bitmap::{Bitmap, write_bitmap};
use crate::segment::codec::bytes::{ByteReader, get_slice, write_length_prefixed, write_usize};
use crate::segment::codec::corruption::{DecodeResult, corruption};
use crate::segment::codec::verifier::Verifier;
use crate::segment::schema::{PostingScope, ScopeArray};

/// Above this count, ranks are stored as a bitmap, which is larger than Rice codes but has random
/// access.
const MAX_RICE_CODED_RANKS: usize = 256;

pub struct SurfaceForm<'a> {
    pub word: Vec<u8>,
    /// The postings with this form in each of the term's lists.
    pub ranks: ScopeArray<RankSet<'a>>,
}

/// A subset of the ranks of a posting list. The smaller of the subset and its complement is stored.
#[derive(Clone, Copy)]
pub struct RankSet<'a> {
    pub len: usize,
    list_len: usize,
    /// Verified when it is decoded, since a search reads the ranks of few forms.
    bytes: &'a [u8],
    verifier: Verifier<'a>,
}

impl<'a> RankSet<'a> {
    fn new_full(list_len: usize) -> Self {
        Self { len: list_len, list_len, bytes: &[], verifier: Verifier::default() }
    }

    fn read(
        input: &mut ByteReader<'a>,
        list_len: usize,
        verifier: Verifier<'a>,
    ) -> DecodeResult<Self> {
        let start = input.remaining();
        let len = input.read_usize()?;
        if len > list_len {
            return Err(corruption!(
                "a surface form has {len} ranks in a list of {list_len} postings"
            ));
        }
        let bytes = if len == 0 || len == list_len { &[] } else { input.read_length_prefixed()? };
        verifier.verify(&start[..start.len() - input.remaining().len() - bytes.len()])?;
        Ok(Self { len, list_len, bytes, verifier })
    }

    fn is_complement(&self) -> bool {
        2 * self.len > self.list_len
    }

    fn stored_count(&self) -> usize {
        self.len.min(self.list_len - self.len)
    }

    fn for_each_stored_rank(&self, mut visit: impl FnMut(usize)) -> DecodeResult<()> {
        if self.stored_count() > MAX_RICE_CODED_RANKS {
            return Bitmap::from_bytes(self.verifier.verify(self.bytes)?)?
                .for_each(|rank| visit(rank as usize));
        }
        let (mut bits, mut next_rank) = (BitReader::new(self.verifier.verify(self.bytes)?), 0);
        let low_bit_count = bits.read_rice_parameter();
        for _ in 0..self.stored_count() {
            let gap = bits.read_unary()? << low_bit_count | bits.read_bits(low_bit_count);
            visit(next_rank + gap as usize);
            next_rank += gap as usize + 1;
        }
        Ok(())
    }

    pub fn contains(&self, rank: usize) -> DecodeResult<bool> {
        let mut is_stored = false;
        if self.stored_count() > MAX_RICE_CODED_RANKS {
            is_stored =
                Bitmap::from_bytes(self.verifier.verify(self.bytes)?)?.contains(rank as u32)?;
        } else {
            self.for_each_stored_rank(|stored_rank| is_stored |= stored_rank == rank)?;
        }
        Ok(is_stored != self.is_complement())
    }

    /// Visits the ranks in ascending order.
    pub fn for_each(&self, mut visit: impl FnMut(usize)) -> DecodeResult<()> {
        let (list_len, is_complement) = (self.list_len, self.is_complement());
        let (mut next_rank, mut invalid_rank) = (0, None);
        self.for_each_stored_rank(|rank| {
            if !(next_rank..list_len).contains(&rank) {
                invalid_rank = Some(rank);
                return;
            }
            if is_complement { next_rank..rank } else { rank..rank + 1 }.for_each(&mut visit);
            next_rank = rank + 1;
        })?;
        if let Some(rank) = invalid_rank {
            return Err(corruption!("rank {rank} is invalid in a list of {list_len} postings"));
        }
        if is_complement {
            (next_rank..list_len).for_each(visit);
        }
        Ok(())
    }
}

/// Decodes the surface forms of `term`, whose posting lists have the lengths `list_lens`.
pub fn read_surface_forms<'a>(
    bytes: &'a [u8],
    term: &[u8],
    list_lens: ScopeArray<usize>,
    verifier: Verifier<'a>,
) -> DecodeResult<Vec<SurfaceForm<'a>>> {
    let full_ranks = list_lens.map(RankSet::new_full);
    if bytes.is_empty() {
        return Ok(vec![SurfaceForm { word: term.to_owned(), ranks: full_ranks }]);
    }
    let (mut input, mut forms) = (ByteReader::new(bytes), Vec::<SurfaceForm<'_>>::new());
    while !input.is_empty() {
        let start = input.remaining();
        let previous_word = forms.last().map_or(&[][..], |form| &form.word);
        let prefix = get_slice(previous_word, 0, input.read_usize()?)?;
        let word = [prefix, input.read_length_prefixed()?].concat();
        verifier.verify(&start[..start.len() - input.remaining().len()])?;
        let mut ranks = full_ranks;
        let is_only_form = forms.is_empty() && input.is_empty();
        for rank_set in ranks.iter_mut().filter(|rank_set| !is_only_form && rank_set.list_len > 0) {
            *rank_set = RankSet::read(&mut input, rank_set.list_len, verifier)?;
        }
        forms.push(SurfaceForm { word, ranks });
    }
    Ok(forms)
}

#[derive(Default)]
struct SurfaceFormDocs {
    word: Vec<u8>,
    doc_ids: ScopeArray<Vec<u32>>,
}

impl SurfaceFormDocs {
    /// Whether all of its docs were deleted.
    fn is_unused(&self) -> bool {
        self.doc_ids[PostingScope::TURN.index()].is_empty()
    }
}

/// Collects the docs of each surface form of one term. Its buffers are reused between terms.
#[derive(Default)]
pub struct SurfaceFormsWriter {
    /// The elements from `form_count` on are unused buffers.
    forms: Vec<SurfaceFormDocs>,
    form_count: usize,
    rank_set_writer: RankSetWriter,
}

impl SurfaceFormsWriter {
    pub fn clear(&mut self) {
        self.form_count = 0;
    }

    /// Returns the index of the form `word`, adding it if it is new.
    pub fn intern_form(&mut self, word: &[u8]) -> usize {
        let existing_index = self.words().position(|existing| existing == word);
        existing_index.unwrap_or_else(|| {
            let form_index = self.form_count;
            self.form_count += 1;
            self.forms.resize_with(self.form_count.max(self.forms.len()), Default::default);
            let form = &mut self.forms[form_index];
            word.clone_into(&mut form.word);
            form.doc_ids.iter_mut().for_each(Vec::clear);
            form_index
        })
    }

    /// The docs of a form in each list. They may be pushed in any order, with duplicates.
    #[inline]
    pub fn doc_ids_mut(&mut self, form_index: usize) -> &mut ScopeArray<Vec<u32>> {
        &mut self.forms[form_index].doc_ids
    }

    /// Appends the surface forms of `term`, whose posting lists have the docs `lists`. Appends
    /// nothing if the only form is `term` itself.
    pub fn write_forms(&mut self, term: &[u8], lists: &ScopeArray<Vec<u32>>, output: &mut Vec<u8>) {
        let forms = &mut self.forms[..self.form_count];
        forms.sort_unstable_by(|a, b| (a.is_unused(), &a.word).cmp(&(b.is_unused(), &b.word)));
        self.form_count = forms.partition_point(|form| !form.is_unused());
        let forms = &forms[..self.form_count];
        if matches!(forms, [form] if form.word == term) {
            return self.clear();
        }
        let mut previous_word = &[][..];
        for SurfaceFormDocs { word, doc_ids } in forms {
            let prefix_len = word.iter().zip(previous_word).take_while(|(a, b)| a == b).count();
            write_usize(output, prefix_len);
            write_length_prefixed(output, &word[prefix_len..]);
            previous_word = word;
            for (doc_ids, list) in doc_ids.iter().zip(lists) {
                if forms.len() > 1 && !list.is_empty() {
                    self.rank_set_writer.write_ranks(doc_ids, list, output);
                }
            }
        }
    }

    /// The forms added so far or, after [`Self::write_forms`], those that it wrote.
    pub fn words(&self) -> impl Iterator<Item = &[u8]> + use<'_> {
        self.forms[..self.form_count].iter().map(|form| &form.word[..])
    }
}

#[derive(Default)]
struct RankSetWriter {
    /// Indexed by doc ID, and all false between calls. Marking docs is faster than sorting them.
    is_marked: Vec<bool>,
    stored_ranks: Vec<u32>,
    buffer: Vec<u8>,
}

impl RankSetWriter {
    /// Appends the ranks that `doc_ids` have in `list`.
    fn write_ranks(&mut self, doc_ids: &[u32], list: &[u32], output: &mut Vec<u8>) {
        let Self { is_marked, stored_ranks, buffer } = self;
        let doc_count = list.last().map_or(0, |&last_doc_id| last_doc_id as usize + 1);
        is_marked.resize(doc_count.max(is_marked.len()), false);
        // Returns whether the mark changed.
        let mut set_mark = |doc_id: &u32, value: bool| {
            let mark = is_marked.get_mut(*doc_id as usize);
            mark.is_some_and(|mark| std::mem::replace(mark, value) != value)
        };
        let rank_count = doc_ids.iter().filter(|doc_id| set_mark(doc_id, true)).count();
        write_usize(output, rank_count);
        if rank_count == 0 {
            return;
        }

        let (is_complement, mut stored_count) = (2 * rank_count > list.len(), 0);
        stored_ranks.resize(list.len().max(stored_ranks.len()), 0);
        for (rank, doc_id) in (0..).zip(list) {
            stored_ranks[stored_count] = rank;
            stored_count += usize::from(set_mark(doc_id, false) != is_complement);
        }
        let Some(&last_rank) = stored_ranks[..stored_count].last() else { return };
        buffer.clear();
        if stored_count > MAX_RICE_CODED_RANKS {
            write_bitmap(&stored_ranks[..stored_count], buffer);
            return write_length_prefixed(output, buffer);
        }
        let (mut bits, mut next_rank) = (BitWriter::new(buffer), 0);
        let gap_sum = u64::from(last_rank) + 1 - stored_count as u64;
        let low_bit_count = bits.write_rice_parameter(gap_sum, stored_count);
        for &rank in &stored_ranks[..stored_count] {
            let gap = rank - std::mem::replace(&mut next_rank, rank + 1);
            bits.write_unary(gap >> low_bit_count);
            bits.write_bits(gap, low_bit_count);
        }
        bits.finish();
        write_length_prefixed(output, buffer);
    }
}
