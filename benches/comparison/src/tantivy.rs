//! tantivy: English stemming, positions, stored text, one merged segment, manual reload.

use std::path::Path;

use anyhow::{Context, Result};
use tantivy::collector::{Count, TopDocs};
use tantivy::indexer::NoMergePolicy;
use tantivy::query::{BooleanQuery, PhraseQuery, Query, TermQuery};
use tantivy::schema::{Field, IndexRecordOption, STORED, Schema, TextFieldIndexing, Value};
use tantivy::tokenizer::TextAnalyzer;
use tantivy::{DocAddress, Index, IndexWriter, ReloadPolicy, Searcher, TantivyDocument, Term, doc};

use crate::peer::{PAGE_SIZE, Peer};
use crate::texts::read_texts;

/// The prompt and the reply are two values of one field, because a union of two fields is slower.
const FIELD_NAME: &str = "text";
/// The index writer's memory budget, equal to the product's.
const WRITER_HEAP_BYTES: usize = 1 << 30;

/// The ways to compute the top docs and the match count. Neither is faster for every query.
#[derive(Clone, Copy)]
pub enum QueryPlan {
    /// Scores and counts every match.
    OnePass,
    /// Collects the top docs with block-max WAND, and counts in a second pass without scoring.
    Pruned,
}

/// An open tantivy index.
pub struct TantivyPeer {
    searcher: Searcher,
    field: Field,
    analyzer: TextAnalyzer,
}

impl TantivyPeer {
    /// Opens an index that [`Peer::build_index`] created.
    pub fn open(index_directory: &Path) -> Result<Self> {
        let index = Index::open_in_dir(index_directory)?;
        let field = index.schema().get_field(FIELD_NAME)?;
        let reader = index.reader_builder().reload_policy(ReloadPolicy::Manual).try_into()?;
        Ok(Self { searcher: reader.searcher(), field, analyzer: index.tokenizer_for_field(field)? })
    }

    /// Returns the match count, and the top docs with their scores.
    pub fn collect_top_docs(
        &mut self,
        clauses: &[&str],
        plan: QueryPlan,
    ) -> Result<(usize, Vec<(f32, DocAddress)>)> {
        let mut queries: Vec<_> =
            clauses.iter().filter_map(|clause| self.parse_clause(clause)).collect();
        let has_phrase = queries.iter().any(|query| query.is::<PhraseQuery>());
        let query: Box<dyn Query> = match queries.len() {
            1 => queries.remove(0),
            _ => Box::new(BooleanQuery::union(queries)),
        };
        let collector = TopDocs::with_limit(PAGE_SIZE).order_by_score();
        Ok(match plan {
            // A second pass over a phrase would check its positions again.
            QueryPlan::Pruned if !has_phrase => {
                (query.count(&self.searcher)?, self.searcher.search(&query, &collector)?)
            }
            _ => self.searcher.search(&query, &(Count, collector))?,
        })
    }

    fn parse_clause(&mut self, clause: &str) -> Option<Box<dyn Query>> {
        let mut terms = Vec::new();
        let mut tokens = self.analyzer.token_stream(clause);
        tokens.process(&mut |token| terms.push(Term::from_field_text(self.field, &token.text)));
        Some(match terms.len() {
            0 => return None,
            1 => Box::new(TermQuery::new(terms.remove(0), IndexRecordOption::WithFreqs)),
            _ => Box::new(PhraseQuery::new(terms)),
        })
    }

    fn read_prompt(&self, address: DocAddress) -> Result<String> {
        let document: TantivyDocument = self.searcher.doc(address)?;
        let prompt = document.get_first(self.field).and_then(|value| value.as_str());
        Ok(prompt.with_context(|| format!("{address:?} has no stored text"))?.to_owned())
    }
}

impl Peer for TantivyPeer {
    fn build_index(text_directory: &Path, index_directory: &Path) -> Result<()> {
        let indexing = TextFieldIndexing::default()
            .set_tokenizer("en_stem")
            .set_index_option(IndexRecordOption::WithFreqsAndPositions);
        let options = tantivy::schema::TextOptions::from(STORED).set_indexing_options(indexing);
        let mut schema = Schema::builder();
        let field = schema.add_text_field(FIELD_NAME, options);
        let index = Index::create_in_dir(index_directory, schema.build())?;
        let mut writer: IndexWriter = index.writer(WRITER_HEAP_BYTES)?;
        // A single final merge limits write amplification to 2.
        writer.set_merge_policy(Box::new(NoMergePolicy));
        read_texts(text_directory, |text| {
            writer.add_document(doc!(field => text.prompt, field => text.reply))?;
            Ok(())
        })?;
        writer.commit()?;
        let segment_ids = index.searchable_segment_ids()?;
        if segment_ids.len() > 1 {
            writer.merge(&segment_ids).wait()?;
        }
        writer.garbage_collect_files().wait()?;
        Ok(writer.wait_merging_threads()?)
    }

    fn search_index(index_directory: &Path, clauses: &[&str]) -> Result<(usize, Vec<String>)> {
        let mut peer = Self::open(index_directory)?;
        // At a million turns, pruning is faster for one clause and slower for several.
        let plan = if clauses.len() == 1 { QueryPlan::Pruned } else { QueryPlan::OnePass };
        let (match_count, top_docs) = peer.collect_top_docs(clauses, plan)?;
        let prompts = top_docs.into_iter().map(|(_, address)| peer.read_prompt(address));
        Ok((match_count, prompts.collect::<Result<_>>()?))
    }
}
