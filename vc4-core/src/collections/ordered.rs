//! A map and a set that iterate in the order of their keys, as sorted vectors.
//!
//! An insertion moves the entries after it, which is cheap here: keys are few or come in rising order.

use std::cmp::Ordering;
use std::ops::Index;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct OrderedMap<K, V>(Vec<(K, V)>);

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct OrderedSet<K>(Vec<K>);

/// As `binary_search`, in one instance.
fn search(count: usize, compare: &dyn Fn(usize) -> Ordering) -> Result<usize, usize> {
    let (mut low, mut high) = (0, count);
    while low < high {
        let middle = (low + high) / 2;
        match compare(middle) {
            Ordering::Less => low = middle + 1,
            Ordering::Equal => return Ok(middle),
            Ordering::Greater => high = middle,
        }
    }
    Err(low)
}

impl<K: Ord, V> OrderedMap<K, V> {
    pub fn new() -> Self {
        Self(Vec::new())
    }

    fn find(&self, key: &K) -> Result<usize, usize> {
        search(self.0.len(), &|index| self.0[index].0.cmp(key))
    }

    pub fn contains_key(&self, key: &K) -> bool {
        self.find(key).is_ok()
    }

    pub fn get(&self, key: &K) -> Option<&V> {
        Some(&self.0[self.find(key).ok()?].1)
    }

    pub fn get_mut(&mut self, key: &K) -> Option<&mut V> {
        let index = self.find(key).ok()?;
        Some(&mut self.0[index].1)
    }

    pub fn get_or_insert_with(&mut self, key: K, first: impl FnOnce() -> V) -> &mut V {
        match self.find(&key) {
            Ok(index) => &mut self.0[index].1,
            Err(index) => &mut self.0.insert_mut(index, (key, first())).1,
        }
    }

    pub fn get_or_default(&mut self, key: K) -> &mut V
    where
        V: Default,
    {
        self.get_or_insert_with(key, V::default)
    }

    pub fn insert(&mut self, key: K, value: V) -> Option<V> {
        match self.find(&key) {
            Ok(index) => Some(std::mem::replace(&mut self.0[index].1, value)),
            Err(index) => {
                self.0.insert(index, (key, value));
                None
            }
        }
    }

    pub fn remove(&mut self, key: &K) -> Option<V> {
        Some(self.0.remove(self.find(key).ok()?).1)
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn iter(&self) -> impl Iterator<Item = (&K, &V)> {
        self.0.iter().map(|(key, value)| (key, value))
    }

    pub fn keys(&self) -> impl Iterator<Item = &K> {
        self.0.iter().map(|entry| &entry.0)
    }

    pub fn values(&self) -> impl Iterator<Item = &V> {
        self.0.iter().map(|entry| &entry.1)
    }

    pub fn into_values(self) -> impl Iterator<Item = V> {
        self.0.into_iter().map(|entry| entry.1)
    }
}

impl<K: Ord> OrderedSet<K> {
    pub fn new() -> Self {
        Self(Vec::new())
    }

    fn find(&self, key: &K) -> Result<usize, usize> {
        search(self.0.len(), &|index| self.0[index].cmp(key))
    }

    pub fn contains(&self, key: &K) -> bool {
        self.find(key).is_ok()
    }

    pub fn remove(&mut self, key: &K) {
        if let Ok(index) = self.find(key) {
            self.0.remove(index);
        }
    }

    pub fn pop_first(&mut self) -> Option<K> {
        (!self.0.is_empty()).then(|| self.0.remove(0))
    }

    /// Whether it is new.
    pub fn insert(&mut self, key: K) -> bool {
        self.find(&key).map_err(|index| self.0.insert(index, key)).is_err()
    }
}

impl<K> std::ops::Deref for OrderedSet<K> {
    type Target = [K];

    fn deref(&self) -> &[K] {
        &self.0
    }
}

impl<K: Ord, V> Index<&K> for OrderedMap<K, V> {
    type Output = V;

    fn index(&self, key: &K) -> &V {
        self.get(key).expect("the key is in the map")
    }
}

impl<K: Ord, V> Extend<(K, V)> for OrderedMap<K, V> {
    fn extend<I: IntoIterator<Item = (K, V)>>(&mut self, entries: I) {
        for (key, value) in entries {
            self.insert(key, value);
        }
    }
}

impl<K: Ord> Extend<K> for OrderedSet<K> {
    fn extend<I: IntoIterator<Item = K>>(&mut self, keys: I) {
        for key in keys {
            self.insert(key);
        }
    }
}

macro_rules! collection {
    ($name:ident<$($parameter:ident),*> of $item:ty) => {
        impl<$($parameter),*> Default for $name<$($parameter),*> {
            fn default() -> Self {
                Self(Vec::new())
            }
        }

        impl<$($parameter),*> FromIterator<$item> for $name<$($parameter),*> where K: Ord {
            fn from_iter<I: IntoIterator<Item = $item>>(items: I) -> Self {
                let mut all = Self::new();
                all.extend(items);
                all
            }
        }

        impl<$($parameter),*> IntoIterator for $name<$($parameter),*> {
            type Item = $item;
            type IntoIter = std::vec::IntoIter<$item>;

            fn into_iter(self) -> Self::IntoIter {
                self.0.into_iter()
            }
        }
    };
}

collection!(OrderedMap < K, V > of(K, V));
collection!(OrderedSet<K> of K);

#[cfg(test)]
proptest::proptest! {
    #[test]
    fn agree_with_the_standard_ones(entries: Vec<(u8, u32)>, removed: u8) {
        use std::collections::{BTreeMap, BTreeSet};
        let mut ours = OrderedMap::from_iter(entries.clone());
        let mut theirs = BTreeMap::from_iter(entries.clone());
        assert_eq!(ours.remove(&removed), theirs.remove(&removed));
        assert!(ours.into_iter().eq(theirs));
        assert!(OrderedSet::from_iter(entries.clone()).into_iter().eq(BTreeSet::from_iter(entries)));
    }
}
