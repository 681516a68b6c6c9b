//! Tries the ways to compile something in turn, and records why it took the one that it did.

use std::fmt::Display;

use crate::backend::Failure;
use crate::binary::Choice;

/// Goes on to the next strategy only if the registers run out, or if one has nothing to offer.
pub fn first_that_fits<S: Display, T>(
    subject: String,
    strategies: impl IntoIterator<Item = S>,
    mut attempt: impl FnMut(&S) -> Result<T, Failure>,
) -> Result<(T, Choice), Failure> {
    let (mut reason, mut last) = (None, Failure::Inapplicable);
    for strategy in strategies {
        match attempt(&strategy) {
            Ok(made) => {
                let reason = reason.unwrap_or_else(|| "it is the fastest that applies".into());
                let strategy = strategy.to_string();
                return Ok((made, Choice { subject, strategy, reason, remarks: Vec::new() }));
            }
            Err(Failure::OutOfRegisters(shortage)) => {
                reason = Some(format!("\"{strategy}\" {shortage}"));
                last = Failure::OutOfRegisters(shortage);
            }
            Err(Failure::Inapplicable) => {}
            Err(other) => return Err(other),
        }
    }
    Err(last)
}

/// Keeps what was last built, since neighbouring strategies share their first steps.
pub struct Latest<K, V>(Option<(K, V)>);

impl<K: PartialEq, V> Latest<K, V> {
    pub fn new() -> Self {
        Self(None)
    }

    pub fn get(&mut self, key: K, build: impl FnOnce() -> V) -> &V {
        self.0.take_if(|latest| latest.0 != key);
        &self.0.get_or_insert_with(|| (key, build())).1
    }
}
