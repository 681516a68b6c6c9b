//! Rewrites the standard macros that take a message: those that print, and those that check.

use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, format_ident, quote, quote_spanned};
use syn::{Expr, Ident, parse_quote};
use vc4_core::binary::Stream;

use super::format::MessageSource;

/// A call of a standard macro, with its arguments.
pub struct MacroCall<'a> {
    pub call: &'a syn::Macro,
    pub name: &'a Ident,
    pub args: &'a [&'a Expr],
    /// Those of the unit itself, but for strings. Nothing in a message tells the type of any other.
    pub constants: &'a [Ident],
}

impl MacroCall<'_> {
    /// `None` if it is none of these macros, or a kernel cannot print its arguments.
    pub fn expand(&self) -> Option<TokenStream> {
        let (span, name) = (self.name.span(), self.name.to_string());
        let is_debug_only = name.starts_with("debug_");
        Some(match (name.trim_start_matches("debug_"), self.args) {
            ("print" | "println" | "eprint" | "eprintln", args) => {
                let mut message = match args {
                    [] => MessageSource::default(),
                    _ => MessageSource::parse(args, &|_| true)?,
                };
                message.text(if name.ends_with("ln") { "\n" } else { "" });
                print(
                    if name.starts_with('e') { Stream::Eprint } else { Stream::Print },
                    &message,
                    span,
                )
            }
            ("dbg", _) => self.dbg(),
            ("assert", [condition, rest @ ..]) => {
                let message = self.reason(rest).unwrap_or_else(|| text("assertion failed"));
                assert(condition.to_token_stream(), is_debug_only, &message, span)
            }
            ("assert_eq", [a, b, rest @ ..]) => {
                self.comparison(quote_spanned!(span=> ==), [a, b], rest)
            }
            ("assert_ne", [a, b, rest @ ..]) => {
                self.comparison(quote_spanned!(span=> !=), [a, b], rest)
            }
            ("panic" | "unreachable" | "unimplemented" | "todo", rest) => {
                let message =
                    self.reason(rest).unwrap_or_else(|| text(&format!("reached `{name}!`")));
                let message = message.to_tokens(span);
                quote_spanned!(span=> ::vc4_runtime::__private::panic(#message))
            }
            _ => return None,
        })
    }

    /// The author's message for a check. What a kernel cannot work out never keeps it from compiling.
    fn reason(&self, args: &[&Expr]) -> Option<MessageSource> {
        let is_wanted = |operand: &Expr| match operand {
            Expr::Macro(_) => false,
            Expr::Path(path) if let Some(name) = path.path.get_ident() => {
                name.to_string().contains(char::is_lowercase) || self.constants.contains(name)
            }
            _ => true,
        };
        MessageSource::parse(args, &is_wanted).or_else(|| match args.first()? {
            Expr::Lit(syn::ExprLit { lit: syn::Lit::Str(format), .. }) => {
                Some(text(&format.value()))
            }
            _ => None,
        })
    }

    fn comparison(&self, operator: TokenStream, [a, b]: [&Expr; 2], rest: &[&Expr]) -> TokenStream {
        let span = self.name.span();
        let [left, right] =
            ["left", "right"].map(|side| format_ident!("__vc4_{side}", span = span));
        let mut message = text(&format!("assertion `left {operator} right` failed"));
        if let Some(reason) = self.reason(rest) {
            message.text(": ");
            message.append(reason);
        }
        for (label, side) in [("\n  left: ", &left), ("\n right: ", &right)] {
            message.text(label);
            message.value(parse_quote!(#side), "?");
        }
        let check = assert(quote_spanned!(span=> *#left #operator *#right), false, &message, span);
        let check = quote_spanned!(span=> match (&(#a), &(#b)) { (#left, #right) => #check });
        if self.name.to_string().starts_with("debug_") {
            // As the condition of another check, it is left out with its operands.
            return assert(quote_spanned!(span=> { #check; true }), true, &text(""), span);
        }
        check
    }

    fn dbg(&self) -> TokenStream {
        let span = self.name.span();
        let place = proc_macro::is_available().then(|| span.unwrap());
        let place = place.map(|it| format!("[{}:{}:{}]", it.file(), it.line(), it.column()));
        let (place, value) = (place.unwrap_or_default(), format_ident!("__vc4_value", span = span));
        let shown = |&arg: &&Expr| {
            let mut message = text(&format!("{place} {} = ", self.spelling(arg)));
            message.value(parse_quote!(#value), "#?");
            message.text("\n");
            let print = print(Stream::Eprint, &message, span);
            quote_spanned!(span=> match (#arg) { #value => { #print; #value } })
        };
        match &self.args.iter().map(shown).collect::<Vec<_>>()[..] {
            [] => print(Stream::Eprint, &text(&format!("{place}\n")), span),
            [only] => only.clone(),
            all => quote!((#(#all),*)),
        }
    }

    /// An argument as the author wrote it, where that can be told, and else with spaces between its tokens.
    fn spelling(&self, arg: &Expr) -> String {
        let tokens = arg.to_token_stream().to_string();
        let written = self.call.delimiter.span().join().source_text().unwrap_or_default();
        let written = written.split_whitespace().collect::<Vec<_>>().join(" ");
        // Its place in the call's text is where the same characters are, but for spaces.
        let solid: Vec<_> = written.char_indices().filter(|(_, it)| *it != ' ').collect();
        let wanted: Vec<_> = tokens.chars().filter(|it| !it.is_whitespace()).collect();
        let mut places = solid.windows(wanted.len().max(1));
        match places.find(|place| place.iter().map(|it| &it.1).eq(&wanted)) {
            Some(place @ [(start, _), ..]) if let Some((end, last)) = place.last() => {
                written[*start..end + last.len_utf8()].into()
            }
            _ => tokens,
        }
    }
}

fn text(text: &str) -> MessageSource {
    let mut message = MessageSource::default();
    message.text(text);
    message
}

fn print(stream: Stream, message: &MessageSource, span: Span) -> TokenStream {
    let (stream, message) = (stream.name(), message.to_tokens(span));
    quote_spanned!(span=> ::vc4_runtime::__private::print(#stream, #message))
}

fn assert(
    condition: TokenStream,
    is_debug_only: bool,
    message: &MessageSource,
    span: Span,
) -> TokenStream {
    let message = message.to_tokens(span);
    quote_spanned!(span=> ::vc4_runtime::__private::assert(#condition, #is_debug_only, #message))
}
