//! A link update file, which replaces the commit links of some docs of an immutable segment.
//!
//! It also has the resulting changes to the commit facet, so that a query needs no rebuild of the
//! facet. Its size and the time to write it depend on the updated docs, not on the segment.

use std::collections::{BTreeMap, BTreeSet};
use std::io::Write;

use super::facet_reader::{FacetColumn, FacetReader, encode_numeric_key};
use super::facet_writer::encode_ordinal_list;
use crate::model::Turn;
use crate::segment::codec::bitmap::write_bitmap;
use crate::segment::codec::bytes::ByteReader;
use crate::segment::codec::corruption::DecodeResult;
use crate::segment::codec::table::{SortedTable, write_table};
use crate::segment::file::{Section, SectionWriter, SectionedFile, WriteError};
use crate::segment::schema::Facet;
use crate::segment::store::commit_links::decode_commit_links;

/// The encoded commit links of each updated doc, by doc ID.
pub type LinkUpdates<'a> = BTreeMap<u32, &'a [u8]>;

fn open_links_table(updates_file: &SectionedFile) -> DecodeResult<SortedTable<'_>> {
    updates_file.open_table(Section::UpdatedLinks)
}

/// Returns the encoded links of `doc_id`, if `updates_file` replaces them.
pub fn get_updated_links(updates_file: &SectionedFile, doc_id: u32) -> DecodeResult<Option<&[u8]>> {
    open_links_table(updates_file)?.get_value(&encode_numeric_key(doc_id as usize))
}

pub fn count_link_updates(updates_file: &SectionedFile) -> DecodeResult<usize> {
    Ok(open_links_table(updates_file)?.len())
}

pub fn read_link_updates(updates_file: &SectionedFile) -> DecodeResult<LinkUpdates<'_>> {
    let table = open_links_table(updates_file)?;
    let mut updates = LinkUpdates::new();
    for entry in table.iter_entries(0..table.len()) {
        let (key, links) = entry?;
        updates.insert(u32::from_be_bytes(ByteReader::new(key).read_array()?), links);
    }
    Ok(updates)
}

/// Writes the file that applies `updates` to `segment_file`.
pub fn write_link_updates(
    segment_file: &SectionedFile,
    updates: &LinkUpdates<'_>,
    output: &mut dyn Write,
) -> Result<(), WriteError> {
    let facet = FacetReader::new(segment_file, Facet::Commit, None)?;
    let mut values_by_doc = Vec::new();
    for (&doc_id, links) in updates {
        let turn = Turn { commits: decode_commit_links(links)?, ..Turn::default() };
        let values = Facet::Commit.get_values(&turn).into_iter().map(str::to_owned);
        values_by_doc.push((doc_id, BTreeSet::from_iter(values)));
    }

    let (mut ordinals, mut added_values) = (BTreeMap::new(), Vec::new());
    for value in BTreeSet::from_iter(values_by_doc.iter().flat_map(|(_, values)| values)) {
        let ordinal = facet.find_ordinal(value.as_bytes())?.unwrap_or_else(|| {
            added_values.push(value);
            facet.value_count() + added_values.len() - 1
        });
        ordinals.insert(value, ordinal);
    }

    // For each ordinal that an updated doc had or has, the updated docs that have it now.
    let mut docs_by_ordinal = BTreeMap::<usize, Vec<u32>>::new();
    let column = FacetColumn::new(segment_file, Facet::Commit, None)?;
    let (mut updated_docs, mut column_entries) = (Vec::new(), Vec::new());
    for (doc_id, values) in &values_by_doc {
        column
            .for_each_ordinal(*doc_id, |ordinal| _ = docs_by_ordinal.entry(ordinal).or_default())?;
        let doc_ordinals = Vec::from_iter(values.iter().map(|value| ordinals[value] as u32));
        for &ordinal in &doc_ordinals {
            docs_by_ordinal.entry(ordinal as usize).or_default().push(*doc_id);
        }
        let list = Vec::from_iter(encode_ordinal_list(&doc_ordinals).flat_map(u32::to_le_bytes));
        column_entries.push((encode_numeric_key(*doc_id as usize), list));
        updated_docs.resize(*doc_id as usize / 8 + 1, 0);
        updated_docs[*doc_id as usize / 8] |= 1 << (doc_id % 8);
    }

    let mut bitmap_entries = Vec::new();
    for (ordinal, mut doc_ids) in docs_by_ordinal {
        if ordinal < facet.value_count() {
            let is_unchanged = |doc_id: &u32| !updates.contains_key(doc_id);
            doc_ids.extend(facet.get_docs(ordinal)?.to_vec()?.into_iter().filter(is_unchanged));
            doc_ids.sort();
            doc_ids.dedup();
        }
        let mut bitmap = Vec::new();
        write_bitmap(&doc_ids, &mut bitmap);
        bitmap_entries.push((encode_numeric_key(ordinal), bitmap));
    }

    let mut output = SectionWriter::new(output)?;
    output.write_section(Section::UpdatedDocs, &updated_docs)?;
    write_table(&mut output, column_entries)?;
    output.end_section(Section::UpdatedFacetColumn);
    write_table(&mut output, added_values.into_iter().map(|value| (value, [])))?;
    output.end_section(Section::AddedFacetValues);
    write_table(&mut output, bitmap_entries)?;
    output.end_section(Section::UpdatedFacetDocs);
    let link_entries =
        updates.iter().map(|(&doc_id, links)| (encode_numeric_key(doc_id as usize), links));
    write_table(&mut output, link_entries)?;
    output.end_section(Section::UpdatedLinks);
    Ok(output.finish()?)
}
