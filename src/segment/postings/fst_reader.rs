//! Traverses an FST node by node, because the `fst` crate's own lookups cannot verify what they read.

use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind};

use fst::Automaton;
use fst::raw::{CompiledAddr, Fst, Node, Output};

use crate::segment::codec::corruption::{CorruptionError, DecodeResult, corruption};
use crate::segment::codec::verifier::Verifier;

/// The version and the type.
const HEADER_SIZE: usize = 16;
/// The key count, the root address and the checksum.
const TRAILER_SIZE: usize = 20;
/// A node is stored backwards from its address. This many bytes determine its size.
const NODE_HEADER_SIZE: usize = 3;

thread_local! {
    static IS_CATCHING_PANICS: Cell<bool> = const { Cell::new(false) };
}

/// Returns whether a panic on this thread would now be caught and handled by rebuilding the index.
/// A panic hook can use this to suppress its message.
pub fn panic_is_contained() -> bool {
    IS_CATCHING_PANICS.get()
}

/// `fst` panics on an invalid node, which a file with valid checksums can still contain.
pub fn catch_fst_panic<T>(operation: impl FnOnce() -> T) -> DecodeResult<T> {
    let was_catching = IS_CATCHING_PANICS.replace(true);
    let result = catch_unwind(AssertUnwindSafe(operation));
    IS_CATCHING_PANICS.set(was_catching);
    result.map_err(|_| corruption!("the term dictionary has an invalid FST node"))
}

pub fn convert_fst_error(error: fst::Error) -> CorruptionError {
    corruption!("invalid term dictionary: {error}")
}

pub struct FstReader<'a> {
    fst: Fst<&'a [u8]>,
    verifier: Verifier<'a>,
}

/// A node, and the sum of the outputs on the path to it.
#[derive(Clone, Copy)]
struct NodeState<'a> {
    node: Node<'a>,
    output: Output,
}

impl NodeState<'_> {
    /// Returns the value of the key that ends at this node, if one does.
    #[inline]
    fn get_value(&self) -> Option<u64> {
        self.node.is_final().then(|| self.output.cat(self.node.final_output()).value())
    }
}

impl<'a> FstReader<'a> {
    pub fn new(bytes: &'a [u8], verifier: Verifier<'a>) -> DecodeResult<Self> {
        verifier.verify_range(bytes, 0, HEADER_SIZE)?;
        verifier.verify_range(bytes, bytes.len().saturating_sub(TRAILER_SIZE), bytes.len())?;
        Ok(Self { fst: Fst::new(bytes).map_err(convert_fst_error)?, verifier })
    }

    pub fn get_value(&self, key: &[u8]) -> DecodeResult<Option<u64>> {
        catch_fst_panic(|| Ok(self.follow_path(key)?.and_then(|state| state.get_value())))?
    }

    /// Returns the values of the first and the last key that start with `prefix`.
    pub fn find_prefix_bounds(&self, prefix: &[u8]) -> DecodeResult<Option<(u64, u64)>> {
        catch_fst_panic(|| {
            let Some(mut first) = self.follow_path(prefix)? else { return Ok(None) };
            let mut last = first;
            while !first.node.is_final() && !first.node.is_empty() {
                first = self.follow_transition(&first, 0)?;
            }
            while !last.node.is_empty() {
                last = self.follow_transition(&last, last.node.len() - 1)?;
            }
            Ok(first.get_value().zip(last.get_value()))
        })?
    }

    /// Returns the keys that `automaton` accepts with their values, in key order.
    pub fn find_matches(&self, automaton: &impl Automaton) -> DecodeResult<Vec<(Vec<u8>, u64)>> {
        catch_fst_panic(|| {
            let (mut key, mut matches) = (Vec::new(), Vec::new());
            // Each frame has the index of its node's next transition.
            let mut stack = vec![(self.read_root()?, automaton.start(), 0)];
            while let Some((state, automaton_state, transition_index)) = stack.last_mut() {
                if *transition_index == state.node.len() {
                    stack.pop();
                    key.pop();
                    continue;
                }
                let (index, byte) =
                    (*transition_index, state.node.transition(*transition_index).inp);
                *transition_index += 1;
                let next_automaton_state = automaton.accept(automaton_state, byte);
                if automaton.can_match(&next_automaton_state) {
                    let next_state = self.follow_transition(state, index)?;
                    key.push(byte);
                    if automaton.is_match(&next_automaton_state) {
                        matches.extend(next_state.get_value().map(|value| (key.clone(), value)));
                    }
                    stack.push((next_state, next_automaton_state, 0));
                }
            }
            Ok(matches)
        })?
    }

    fn follow_path(&self, key: &[u8]) -> DecodeResult<Option<NodeState<'_>>> {
        let mut state = self.read_root()?;
        for &byte in key {
            let Some(index) = state.node.find_input(byte) else { return Ok(None) };
            state = self.follow_transition(&state, index)?;
        }
        Ok(Some(state))
    }

    fn read_root(&self) -> DecodeResult<NodeState<'_>> {
        // The builder writes the root last, so decoding its header reads only verified bytes.
        let end = self.fst.size().saturating_sub(TRAILER_SIZE);
        self.verifier.verify_range(self.fst.as_bytes(), end - NODE_HEADER_SIZE, end)?;
        Ok(NodeState { node: self.read_node(self.fst.root().addr())?, output: Output::zero() })
    }

    #[inline]
    fn follow_transition(&self, state: &NodeState, index: usize) -> DecodeResult<NodeState<'_>> {
        let transition = state.node.transition(index);
        let node = self.read_node(transition.addr)?;
        Ok(NodeState { node, output: state.output.cat(transition.out) })
    }

    #[inline]
    fn read_node(&self, address: CompiledAddr) -> DecodeResult<Node<'_>> {
        let end = address.saturating_add(1);
        self.verifier.verify_range(
            self.fst.as_bytes(),
            end.saturating_sub(NODE_HEADER_SIZE),
            end,
        )?;
        let node = self.fst.node(address);
        self.verifier.verify(node.as_slice())?;
        Ok(node)
    }
}

#[cfg(test)]
mod tests {
    use fst::automaton::Subsequence;
    use proptest::collection::btree_set;
    use proptest::prelude::*;

    use super::*;
    use crate::testing::build_seeded_config;

    proptest! {
        #![proptest_config(build_seeded_config(200))]

        #[test]
        fn traversals_match_linear_scan(keys in btree_set("[abc]{1,5}", 0..60), query in "[abc]{0,3}") {
            let entries = Vec::from_iter(keys.into_iter().map(String::into_bytes).zip(7_u64..));
            let fst = Fst::from_iter_map(entries.clone()).unwrap();
            let (reader, key) = (FstReader::new(fst.as_bytes(), Verifier::default()).unwrap(), query.as_bytes());
            let select_values = |is_match: &dyn Fn(&[u8]) -> bool| {
                Vec::from_iter(entries.iter().filter(|(key, _)| is_match(key)).map(|(_, value)| *value))
            };
            prop_assert_eq!(reader.get_value(key).unwrap(), select_values(&|other| other == key).pop());

            let values = select_values(&|other| other.starts_with(key));
            let expected_bounds = values.first().copied().zip(values.last().copied());
            prop_assert_eq!(reader.find_prefix_bounds(key).unwrap(), expected_bounds);

            let mut expected_matches = entries.clone();
            expected_matches.retain(|(other, _)| {
                let mut bytes = other.iter();
                key.iter().all(|expected| bytes.any(|byte| byte == expected))
            });
            prop_assert_eq!(reader.find_matches(&Subsequence::new(&query)).unwrap(), expected_matches);
        }
    }
}
