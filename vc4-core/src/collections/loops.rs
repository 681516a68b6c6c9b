//! `collect`, `extend`, and an array's `map` and `flatten`, as plain loops.
//!
//! Unoptimised, each use of a standard one compiles to between ten and twenty functions.

#[expect(clippy::while_let_on_iterator, reason = "`for` would add a function to each instance")]
pub trait CollectVec: Iterator + Sized {
    fn collect_vec(mut self) -> Vec<Self::Item> {
        let mut all = Vec::new();
        while let Some(item) = self.next() {
            all.push(item);
        }
        all
    }

    /// Stops at the first error.
    fn try_collect_vec<T, E>(mut self) -> Result<Vec<T>, E>
    where
        Self: Iterator<Item = Result<T, E>>,
    {
        let mut all = Vec::new();
        while let Some(item) = self.next() {
            all.push(item?);
        }
        Ok(all)
    }

    /// Stops at the first `None`.
    fn collect_vec_if_all<T>(mut self) -> Option<Vec<T>>
    where
        Self: Iterator<Item = Option<T>>,
    {
        let mut all = Vec::new();
        while let Some(item) = self.next() {
            all.push(item?);
        }
        Some(all)
    }
}

impl<I: Iterator> CollectVec for I {}

pub trait PushAll<T> {
    fn push_all(&mut self, items: impl IntoIterator<Item = T>);
}

impl<T> PushAll<T> for Vec<T> {
    fn push_all(&mut self, items: impl IntoIterator<Item = T>) {
        for item in items {
            self.push(item);
        }
    }
}

pub trait MapEach<T, const N: usize> {
    /// In order, from the first.
    fn map_each<U>(self, change: impl FnMut(T) -> U) -> [U; N];
}

macro_rules! map_each {
    ($($length:literal: $($item:ident)*;)*) => {$(
        impl<T> MapEach<T, $length> for [T; $length] {
            fn map_each<U>(self, mut change: impl FnMut(T) -> U) -> [U; $length] {
                let [$($item),*] = self;
                [$(change($item)),*]
            }
        }
    )*};
}

map_each! { 2: a b; 3: a b c; 4: a b c d; 5: a b c d e; 8: a b c d e f g h; }

/// The options that hold something, in order.
pub fn present<T, const N: usize>(options: [Option<T>; N]) -> impl Iterator<Item = T> {
    Present { options, next: 0 }
}

struct Present<T, const N: usize> {
    options: [Option<T>; N],
    next: usize,
}

impl<T, const N: usize> Iterator for Present<T, N> {
    type Item = T;

    fn next(&mut self) -> Option<T> {
        while self.next < N {
            self.next += 1;
            if let Some(item) = self.options[self.next - 1].take() {
                return Some(item);
            }
        }
        None
    }
}

#[cfg(test)]
proptest::proptest! {
    #[test]
    fn agree_with_the_standard_ones(items: Vec<Option<u8>>, five: [u8; 5]) {
        let options = || items.iter().copied();
        let results = || options().enumerate().map(|(index, item)| item.ok_or(index));
        assert_eq!(options().collect_vec(), items);
        assert_eq!(options().collect_vec_if_all(), options().collect());
        assert_eq!(results().try_collect_vec(), results().collect());
        let some = five.map(|item| item.checked_sub(128));
        assert!(present(some).eq(some.into_iter().flatten()));
        let mut seen = vec![0];
        seen.push_all([1]);
        assert_eq!(five.map_each(|item| { seen.push(item); !item }), five.map(|item| !item));
        assert_eq!(seen, [&[0, 1], &five[..]].concat());
    }
}
