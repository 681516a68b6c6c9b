//! A hash map for the compiler's own keys, which only grows.
//!
//! All maps share the code of their table. Unoptimised, the standard one is also several times slower.

use std::hash::{Hash, Hasher};
use std::ops::Index;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FastMap<K, V> {
    entries: Vec<(K, V)>,
    table: Table,
}

impl<K: Hash + Eq, V> FastMap<K, V> {
    /// The index of the key's entry, or else its hash.
    fn find(&self, key: &K) -> Result<usize, u32> {
        let mut hasher = Multiplicative(0);
        key.hash(&mut hasher);
        let hash = hasher.finish() as u32;
        let mut next = self.table.first(hash);
        while let Some(index) = next {
            if self.table.links[index].hash == hash && self.entries[index].0 == *key {
                return Ok(index);
            }
            next = self.table.links[index].next;
        }
        Err(hash)
    }

    pub fn contains_key(&self, key: &K) -> bool {
        self.find(key).is_ok()
    }

    pub fn get(&self, key: &K) -> Option<&V> {
        match self.find(key) {
            Ok(index) => Some(&self.entries[index].1),
            Err(_) => None,
        }
    }

    pub fn get_or_insert_with(&mut self, key: K, first: impl FnOnce() -> V) -> &mut V {
        match self.find(&key) {
            Ok(index) => &mut self.entries[index].1,
            Err(hash) => {
                self.table.push(hash);
                &mut self.entries.push_mut((key, first())).1
            }
        }
    }

    pub fn insert(&mut self, key: K, value: V) -> Option<V> {
        match self.find(&key) {
            Ok(index) => Some(std::mem::replace(&mut self.entries[index].1, value)),
            Err(hash) => {
                self.table.push(hash);
                self.entries.push((key, value));
                None
            }
        }
    }

    pub fn len(&self) -> usize {
        self.entries.len()
    }

    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }
}

impl<K, V> Default for FastMap<K, V> {
    fn default() -> Self {
        Self { entries: Vec::new(), table: Table::default() }
    }
}

impl<K: Hash + Eq, V> Extend<(K, V)> for FastMap<K, V> {
    fn extend<I: IntoIterator<Item = (K, V)>>(&mut self, entries: I) {
        for (key, value) in entries {
            self.insert(key, value);
        }
    }
}

impl<K: Hash + Eq, V> FromIterator<(K, V)> for FastMap<K, V> {
    fn from_iter<I: IntoIterator<Item = (K, V)>>(entries: I) -> Self {
        let mut map = Self::default();
        map.extend(entries);
        map
    }
}

impl<K: Hash + Eq, V> Index<&K> for FastMap<K, V> {
    type Output = V;

    fn index(&self, key: &K) -> &V {
        self.get(key).expect("the key is in the map")
    }
}

/// A chain of entries for each bucket. There are a power of two of them, and no fewer than entries.
#[derive(Clone, Debug, PartialEq, Eq, Default)]
struct Table {
    buckets: Vec<Option<usize>>,
    links: Vec<Link>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Link {
    hash: u32,
    next: Option<usize>,
}

impl Table {
    fn first(&self, hash: u32) -> Option<usize> {
        let count = self.buckets.len();
        if count == 0 { None } else { self.buckets[hash as usize & (count - 1)] }
    }

    fn push(&mut self, hash: u32) {
        let mut unchained = self.links.len();
        self.links.push(Link { hash, next: None });
        if self.links.len() > self.buckets.len() {
            self.buckets = vec![None; 4 * self.buckets.len().max(4)];
            unchained = 0;
        }
        let mask = self.buckets.len() - 1;
        for index in unchained..self.links.len() {
            let link = &mut self.links[index];
            link.next = self.buckets[link.hash as usize & mask].replace(index);
        }
    }
}

/// Fibonacci hashing, a word at a time.
struct Multiplicative(u64);

impl Hasher for Multiplicative {
    fn write(&mut self, bytes: &[u8]) {
        for &byte in bytes {
            self.write_u64(byte.into());
        }
    }

    fn write_u32(&mut self, word: u32) {
        self.write_u64(word.into());
    }

    fn write_usize(&mut self, word: usize) {
        self.write_u64(word as u64);
    }

    fn write_u64(&mut self, word: u64) {
        const GOLDEN_RATIO: u64 = 0x9e37_79b9_7f4a_7c15;
        let product = (self.0 ^ word).wrapping_mul(GOLDEN_RATIO);
        self.0 = product ^ product >> 32;
    }

    fn finish(&self) -> u64 {
        self.0
    }
}

#[cfg(test)]
proptest::proptest! {
    #[test]
    fn agrees_with_the_standard_map(entries: Vec<(u8, u32)>) {
        let (mut ours, mut theirs) = (FastMap::default(), std::collections::HashMap::new());
        for (key, value) in entries {
            if value % 2 == 0 {
                assert_eq!(ours.insert(key, value), theirs.insert(key, value));
            } else {
                assert_eq!(ours.get_or_insert_with(key, || value), theirs.entry(key).or_insert(value));
            }
        }
        assert!((0..=u8::MAX).all(|key| ours.get(&key) == theirs.get(&key)));
    }
}
