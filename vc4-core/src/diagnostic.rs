//! What the compiler tells an author. Each front end shows it in its own way.

/// A place in the source. Only the front end that made it knows where: it is an index into a table
/// of the front end's own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Span(pub u32);

impl Span {
    /// Code that no author wrote.
    pub const NONE: Self = Self(u32::MAX);
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Severity {
    Warning,
    Error,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Diagnostic {
    pub severity: Severity,
    pub message: String,
    /// Places and what to say at each. The first is the primary one.
    pub labels: Vec<(Span, String)>,
    /// What to change.
    pub help: Option<String>,
}

impl Diagnostic {
    pub fn error(message: impl Into<String>) -> Self {
        Self { severity: Severity::Error, message: message.into(), labels: Vec::new(), help: None }
    }

    pub fn warning(message: impl Into<String>) -> Self {
        Self { severity: Severity::Warning, ..Self::error(message) }
    }

    /// A fault of the compiler's own, caught before it could become wrong code.
    pub fn internal(message: impl std::fmt::Display) -> Self {
        Self::error(format!("internal compiler error: {message}"))
            .help("please report this, with the kernel")
    }

    #[must_use]
    pub fn label(mut self, span: Span, text: impl Into<String>) -> Self {
        self.labels.push((span, text.into()));
        self
    }

    #[must_use]
    pub fn help(mut self, text: impl Into<String>) -> Self {
        self.help = Some(text.into());
        self
    }

    /// Adds another way out to the help.
    #[must_use]
    pub fn or_else(mut self, text: &str) -> Self {
        self.help = Some(self.help.map_or(text.into(), |help| format!("{help}; or {text}")));
        self
    }

    /// The primary place.
    pub fn span(&self) -> Span {
        self.labels.first().map_or(Span::NONE, |(span, _)| *span)
    }
}
