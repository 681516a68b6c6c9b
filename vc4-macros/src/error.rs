//! Errors on the author's own tokens.

use std::collections::BTreeSet;
use std::fmt::Display;

use proc_macro2::{Span, TokenStream};

/// Any number of messages. With none, it stands for a failure whose cause has been reported.
#[derive(Clone, Default)]
pub struct Error {
    messages: Vec<syn::Error>,
    /// A faulty item fails each time that it is used, and is reported once.
    seen: BTreeSet<String>,
}

pub type Result<T, E = Error> = std::result::Result<T, E>;

pub fn refuse<T>(span: Span, message: impl Display) -> Result<T> {
    Err(Error::new(span, message))
}

impl Error {
    pub fn new(span: Span, message: impl Display) -> Self {
        syn::Error::new(span, message).into()
    }

    pub fn add(&mut self, other: Self) {
        let new = other.messages.into_iter().filter(|message| self.seen.insert(identity(message)));
        self.messages.extend(new);
    }

    /// Fails if any message has been gathered.
    pub fn into_result(self) -> Result<()> {
        if self.messages.is_empty() { Ok(()) } else { Err(self) }
    }

    pub fn to_compile_errors(&self) -> TokenStream {
        self.messages.iter().map(syn::Error::to_compile_error).collect()
    }
}

impl From<syn::Error> for Error {
    fn from(error: syn::Error) -> Self {
        Self { seen: [identity(&error)].into(), messages: vec![error] }
    }
}

fn identity(error: &syn::Error) -> String {
    format!("{:?} {error}", error.span())
}
