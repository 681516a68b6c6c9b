//! Keeps code on the GPU between launches, so that it is uploaded and validated once.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use super::lock;
use crate::Result;

/// Bounds the GPU memory held for a process that loads one program after another.
const CAPACITY: usize = 256;

pub(super) struct CodeCache<T>(Mutex<HashMap<Box<[u64]>, Arc<T>>>);

impl<T> CodeCache<T> {
    pub fn new() -> Self {
        Self(Mutex::default())
    }

    pub fn get(&self, code: &[u64], upload: impl FnOnce() -> Result<T>) -> Result<Arc<T>> {
        let mut entries = lock(&self.0);
        if let Some(entry) = entries.get(code) {
            return Ok(entry.clone());
        }
        if entries.len() == CAPACITY {
            entries.clear();
        }
        let entry = Arc::new(upload()?);
        entries.insert(code.into(), entry.clone());
        Ok(entry)
    }
}
