//! Typed tables over the index's metadata entries, in which ingest and the sources keep their state
//! between refreshes.

use std::marker::PhantomData;

use bincode::config::standard;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::error::{Error, Result};
use crate::index::{IndexStore, MetadataReader};

/// The high 4 bits of the first byte of a key. Ingest and each source have their own namespace.
#[derive(Clone, Copy)]
pub struct StateNamespace(pub u8);

impl StateNamespace {
    pub const INGEST: Self = Self(0);
}

pub struct StateTable<K, V> {
    key_prefix: u8,
    entry_type: PhantomData<fn(K, V)>,
}

impl<K: Serialize + DeserializeOwned, V: Serialize + DeserializeOwned> StateTable<K, V> {
    /// `table_number` must be unique within `namespace`.
    pub const fn new(namespace: StateNamespace, table_number: u8) -> Self {
        assert!(
            namespace.0 < 16 && table_number < 16,
            "namespace and table_number must be in the range 0 to 15"
        );
        Self { key_prefix: namespace.0 << 4 | table_number, entry_type: PhantomData }
    }

    /// Returns the value as of the previous refresh.
    pub fn get(&self, store: &dyn MetadataReader, key: &K) -> Result<Option<V>> {
        store.get_metadata(&self.encode_key(key))?.map(|value| decode_value(&value)).transpose()
    }

    /// Sets the value of `key`, or deletes it if `value` is `None`.
    pub fn put(&self, store: &dyn IndexStore, key: &K, value: Option<&V>) -> Result<()> {
        store.put_metadata(&self.encode_key(key), value.map(encode_value).as_deref())
    }

    /// Like [`Self::put`], deferred until `batch` is applied.
    pub fn put_in_batch(&self, batch: &mut StateBatch, key: &K, value: Option<&V>) {
        batch.writes.push((self.encode_key(key), value.map(encode_value)));
    }

    /// Returns the entries whose keys start with the fields in `prefix`: all entries for `()`.
    pub fn scan_prefix<C>(&self, store: &dyn MetadataReader, prefix: impl Serialize) -> Result<C>
    where
        C: FromIterator<(K, V)>,
    {
        let entries = store.scan_metadata(&self.encode_key(&prefix))?.into_iter();
        entries
            .map(|(key, value)| Ok((decode_value::<(u8, K)>(&key)?.1, decode_value(&value)?)))
            .collect()
    }

    fn encode_key(&self, key: &impl Serialize) -> Vec<u8> {
        encode_value(&(self.key_prefix, key))
    }
}

/// Deferred writes to state tables.
#[derive(Default)]
pub struct StateBatch {
    writes: Vec<(Vec<u8>, Option<Vec<u8>>)>,
}

impl StateBatch {
    pub fn apply_to(&self, store: &dyn IndexStore) -> Result<()> {
        self.writes.iter().try_for_each(|(key, value)| store.put_metadata(key, value.as_deref()))
    }
}

pub fn encode_value(value: &impl Serialize) -> Vec<u8> {
    bincode::serde::encode_to_vec(value, standard())
        .expect("serializing `value` to a Vec cannot fail")
}

pub fn decode_value<T: DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    let result = bincode::serde::borrow_decode_from_slice(bytes, standard());
    result.map(|(value, _)| value).map_err(|error| {
        Error::from_corruption(format_args!("cannot decode a metadata entry: {error}"))
    })
}
