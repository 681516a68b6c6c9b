//! The text of one OpenCL file, with its options and the files that it includes.

use std::io;
use std::path::{Component, Path};

use crate::binary::wire::wire_struct;
use crate::opencl;

/// What messages and `__FILE__` call the text. It has no folder, so includes start at the current one.
pub(super) const FILE_NAME: &str = "source.cl";

/// One file of OpenCL C, for a [`Compiler`](super::Compiler).
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Source {
    text: Vec<u8>,
    pub(super) options: String,
    /// Each one's path and text. They include those that have been read from disk.
    headers: Vec<(String, Vec<u8>)>,
    /// Whether `headers` has every file that the text includes, so that the disk is not searched.
    pub(super) is_whole: bool,
}

impl Source {
    /// A file with this text and no options.
    pub fn new(text: impl Into<Vec<u8>>) -> Self {
        Self { text: text.into(), options: String::new(), headers: Vec::new(), is_whole: false }
    }

    /// Adds OpenCL's build options, such as `-cl-fast-relaxed-math -D N=4 -I headers`.
    #[must_use]
    pub fn options(mut self, options: &str) -> Self {
        self.options = format!("{} {options}", self.options);
        self
    }

    /// Gives the text for `#include "name"`. Other headers are read from the current folder, or
    /// from those that `-I` names.
    #[must_use]
    pub fn header(mut self, name: &str, text: impl Into<Vec<u8>>) -> Self {
        self.headers.push((name.into(), text.into()));
        self
    }

    #[doc(hidden)]
    pub fn has_option(&self, option: &str) -> bool {
        self.options.split_whitespace().any(|word| word == option)
    }

    pub(super) fn load(&mut self, path: &Path) -> io::Result<Vec<u8>> {
        fn parts(path: &Path) -> impl Iterator<Item = Component<'_>> {
            path.components().filter(|&part| part != Component::CurDir)
        }
        if path == Path::new(FILE_NAME) {
            return Ok(self.text.clone());
        }
        match self.headers.iter().find(|(name, _)| parts(name.as_ref()).eq(parts(path))) {
            Some((_, text)) => Ok(text.clone()),
            None if self.is_whole => Err(io::ErrorKind::NotFound.into()),
            None => {
                let text = opencl::read_file(path)?;
                self.headers.push((path.to_string_lossy().into(), text.clone()));
                Ok(text)
            }
        }
    }
}

wire_struct!(Source { text, options, headers, is_whole });
