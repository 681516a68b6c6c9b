//! Errors on the author's own tokens.

use std::fmt::Display;

use proc_macro2::{Span, TokenStream};

/// Any number of messages. With none, it stands for a failure whose cause has been reported.
#[derive(Clone, Default)]
pub struct Error(Vec<syn::Error>);

pub type Result<T, E = Error> = std::result::Result<T, E>;

pub fn refuse<T>(span: Span, message: impl Display) -> Result<T> {
    Err(Error::new(span, message))
}

impl Error {
    pub fn new(span: Span, message: impl Display) -> Self {
        Self(vec![syn::Error::new(span, message)])
    }

    pub fn add(&mut self, other: Self) {
        self.0.extend(other.0);
    }

    /// Fails if any message has been gathered.
    pub fn into_result(self) -> Result<()> {
        if self.0.is_empty() { Ok(()) } else { Err(self) }
    }

    pub fn to_compile_errors(&self) -> TokenStream {
        self.0.iter().map(syn::Error::to_compile_error).collect()
    }
}

impl From<syn::Error> for Error {
    fn from(error: syn::Error) -> Self {
        Self(vec![error])
    }
}
