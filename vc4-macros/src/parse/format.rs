//! Reads the arguments of `println!`, `panic!` and their like into a *message*.
//!
//! A message is the expression `(template, uses, (&a, &b))`. The template is a [`Format`] in which
//! every value has one type, since only inference finds the true ones. `uses` lists, for each word of
//! that, the number of the operand that gives it.

use proc_macro2::{Span, TokenStream};
use quote::quote_spanned;
use syn::ext::IdentExt;
use syn::{Expr, ExprLit, Ident, Lit};
use vc4_core::binary::{Format, Piece, RustStyle, Shown};

/// Stands for an operand of a check's message that the GPU cannot give.
pub const UNSHOWN: &str = "_";

#[derive(Default)]
pub struct MessageSource {
    template: Format,
    uses: Vec<usize>,
    operands: Vec<Expr>,
}

/// What a format string can name.
struct Arguments<'a> {
    all: Vec<(Option<String>, Expr)>,
    /// The one that `{}` takes next.
    next: usize,
    /// That of the format string, whose names it resolves.
    span: Span,
    /// Whether the GPU is to be asked for an operand.
    is_wanted: &'a dyn Fn(&Expr) -> bool,
}

impl MessageSource {
    pub fn text(&mut self, text: &str) {
        self.template.push_text(text);
    }

    /// Appends a value, in one of [`RustStyle`]'s styles.
    pub fn value(&mut self, operand: Expr, style: &str) {
        let style = RustStyle::parse(style).unwrap_or_default().0;
        self.template.push(Piece::Rust(Shown::U32, style));
        self.uses.push(self.operands.len());
        self.operands.push(operand);
    }

    /// A format string and its arguments. `None` if it is no literal, or rustc will refuse it.
    pub fn parse(args: &[&Expr], is_wanted: &dyn Fn(&Expr) -> bool) -> Option<Self> {
        let (first, given) = args.split_first()?;
        let Lit::Str(format) = literal(first)? else { return None };
        let named = |&arg: &&Expr| match arg {
            Expr::Assign(it) if let Expr::Path(name) = &*it.left => {
                (name.path.get_ident().map(|name| name.unraw().to_string()), (*it.right).clone())
            }
            _ => (None, arg.clone()),
        };
        let all = given.iter().map(named).collect();
        let mut arguments = Arguments { all, next: 0, span: format.span(), is_wanted };
        let (text, mut message) = (format.value(), Self::default());
        let mut rest = &*text;
        while let Some(at) = rest.find(['{', '}']) {
            message.text(&rest[..at]);
            rest = &rest[at..];
            if rest.starts_with("{{") || rest.starts_with("}}") {
                message.text(&rest[..1]);
                rest = &rest[2..];
            } else {
                rest = message.place(rest.strip_prefix('{')?, &mut arguments)?;
            }
        }
        message.text(rest);
        // Literals are text by now, and kernels have no strings.
        let operand = |(_, arg): (_, Expr)| match literal_text(&arg).is_none() && is_wanted(&arg) {
            true => arg,
            false => syn::parse_quote!(()),
        };
        message.operands = arguments.all.into_iter().map(operand).collect();
        Some(message)
    }

    /// Reads what follows an opening brace, and gives what follows the closing one.
    fn place<'t>(&mut self, text: &'t str, arguments: &mut Arguments) -> Option<&'t str> {
        let (name, mut rest) = text.split_at(text.find([':', '}'])?);
        let mut layout = "";
        if let Some(style) = rest.strip_prefix(':') {
            // The fill may be any character.
            let align = style.char_indices().nth(1).filter(|(_, it)| "<^>".contains(*it));
            (layout, rest) = style.split_at(align.map_or(0, |(at, _)| at + 1));
        }
        let (style, rest) = rest.split_once('}')?;
        let (mut style, mut counts) = (style.trim_end().to_owned(), Vec::new());
        let precision = style.contains(".*").then(|| arguments.find(""));
        while let Some(end) = style.find('$') {
            let start = count_start(&style[..end]);
            counts.push(arguments.find(&style[start..end]));
            style.replace_range(start..=end, "*");
        }
        let counts: Vec<_> = counts.into_iter().chain(precision).collect::<Option<_>>()?;
        let (value, style) = (arguments.find(name.trim())?, [layout, &style].concat());
        let (style, "") = RustStyle::parse(&style)? else { return None };
        let is_wanted = |&used: &usize| (arguments.is_wanted)(&arguments.all[used].1);
        match literal_text(&arguments.all[value].1) {
            Some([_, quoted]) if style.is_debug => self.text(&quoted),
            Some([plain, _]) => self.text(&style.pad(&plain)?),
            None if counts.iter().chain([&value]).all(is_wanted) => {
                self.uses.extend(counts.into_iter().chain([value]));
                self.template.push(Piece::Rust(Shown::U32, style));
            }
            None => self.text(UNSHOWN),
        }
        Some(rest)
    }

    pub fn append(&mut self, other: Self) {
        other.template.pieces().iter().for_each(|piece| self.template.push(piece.clone()));
        self.uses.extend(other.uses.iter().map(|used| used + self.operands.len()));
        self.operands.extend(other.operands);
    }

    pub fn to_tokens(&self, span: Span) -> TokenStream {
        let uses: Vec<_> = self.uses.iter().map(usize::to_string).collect();
        let (template, uses, operands) =
            (self.template.to_string(), uses.join(" "), &self.operands);
        quote_spanned!(span=> (#template, #uses, (#(&(#operands),)*)))
    }
}

impl Arguments<'_> {
    /// The number of the argument with a position or a name, or else of the next.
    fn find(&mut self, name: &str) -> Option<usize> {
        if name.is_empty() {
            self.next += 1;
        }
        if let Some(position) = name.parse().ok().or(name.is_empty().then(|| self.next - 1)) {
            return (position < self.all.len()).then_some(position);
        }
        self.all.iter().position(|(known, _)| known.as_deref() == Some(name)).or_else(|| {
            let spellings = [name.to_owned(), format!("r#{name}")];
            let mut captured: syn::ExprPath =
                spellings.iter().find_map(|it| syn::parse_str(it).ok())?;
            let variable: &mut Ident = &mut captured.path.segments.first_mut()?.ident;
            variable.set_span(self.span);
            self.all.push((Some(name.into()), Expr::Path(captured)));
            Some(self.all.len() - 1)
        })
    }
}

/// Where the name or position starts that a style has before a `$`. A zero before it is a flag.
fn count_start(style: &str) -> usize {
    let start = style.trim_end_matches(|it: char| it.is_alphanumeric() || it == '_').len();
    start + usize::from(style[start..].starts_with('0') && style.len() > start + 1)
}

fn literal(expr: &Expr) -> Option<&Lit> {
    match expr {
        Expr::Lit(ExprLit { lit, .. }) => Some(lit),
        Expr::Group(group) => literal(&group.expr),
        _ => None,
    }
}

/// A string or character literal, as `{}` and `{:?}` show it.
fn literal_text(expr: &Expr) -> Option<[String; 2]> {
    match literal(expr)? {
        Lit::Str(text) => Some([text.value(), format!("{:?}", text.value())]),
        Lit::Char(letter) => Some([letter.value().into(), format!("{:?}", letter.value())]),
        _ => None,
    }
}
