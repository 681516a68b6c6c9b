//! Refuses input that is too long, or deep enough to overflow the stack of a recursive parser.
//!
//! It runs before any parser, so it bounds the depth from tokens alone: every operator since the
//! start of a statement, a list's item or an arm may enclose what follows.

use proc_macro2::{Delimiter, Punct, Spacing, TokenStream, TokenTree};

use crate::error::{Result, refuse};
use crate::limits::{BRACKETS, OPERATORS, TOKENS};

pub fn check(tokens: &TokenStream) -> Result<()> {
    let (mut pending, mut count) = (vec![(tokens.clone(), 0, 0)], 0);
    while let Some((tokens, outer_brackets, outer_operators)) = pending.pop() {
        let mut open = OpenConstructs::default();
        for token in tokens {
            count += 1;
            if count > TOKENS {
                let advice = "split the module, and pass large tables as buffers";
                return refuse(token.span(), format!("this has over {TOKENS} tokens; {advice}"));
            }
            let prefixes = open.prefixes;
            open.read(&token);
            let brackets = outer_brackets + open.angles + prefixes;
            let operators = outer_operators + open.operators;
            if brackets > BRACKETS || operators > OPERATORS {
                let limit = format!("{BRACKETS} brackets or {OPERATORS} operators");
                let message = format!("this nests over {limit} deep; split it up with `let`");
                return refuse(token.span(), message);
            }
            if let TokenTree::Group(group) = token {
                pending.push((group.stream(), brackets + 1, operators));
            }
        }
    }
    Ok(())
}

/// What may enclose the next token, within one pair of brackets.
#[derive(Default)]
struct OpenConstructs {
    operators: usize,
    /// Each `<` that may open generic arguments.
    angles: usize,
    /// The run of `&`, `*` and `!` just read.
    prefixes: usize,
    /// Between the bars of a closure.
    in_parameters: bool,
    in_attribute: bool,
    last: PreviousToken,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum PreviousToken {
    #[default]
    Other,
    Operand,
    Block,
    /// Punctuation that the next token continues.
    Joint(char),
}

impl OpenConstructs {
    fn read(&mut self, token: &TokenTree) {
        match token {
            // Attributes, such as the lines of a long comment, follow one another.
            TokenTree::Punct(punct) if punct.as_char() == '#' => self.in_attribute = true,
            TokenTree::Punct(punct) if self.in_attribute && punct.as_char() == '!' => {}
            TokenTree::Group(_) if self.in_attribute => self.in_attribute = false,
            TokenTree::Punct(punct) => self.punctuation(punct),
            TokenTree::Ident(word) => self.word(&word.to_string()),
            TokenTree::Literal(_) => (self.prefixes, self.last) = (0, PreviousToken::Operand),
            TokenTree::Group(group) => {
                let is_block = group.delimiter() == Delimiter::Brace;
                self.operators += 1;
                (self.prefixes, self.last) =
                    (0, if is_block { PreviousToken::Block } else { PreviousToken::Operand });
            }
        }
    }

    fn word(&mut self, word: &str) {
        if self.last == PreviousToken::Block && !matches!(word, "else" | "as") {
            *self = Self::default();
        }
        let is_operator = matches!(
            word,
            "as" | "become" | "break" | "dyn" | "else" | "for" | "if" | "impl" | "match" | "move"
        ) || matches!(word, "return" | "while" | "yield");
        self.operators += usize::from(is_operator);
        if !matches!(word, "mut" | "const") && self.last != PreviousToken::Joint('\'') {
            self.prefixes = 0;
        }
        self.last = if is_operator { PreviousToken::Other } else { PreviousToken::Operand };
    }

    fn punctuation(&mut self, punct: &Punct) {
        let (character, is_joint) = (punct.as_char(), punct.spacing() == Spacing::Joint);
        self.operators += 1;
        let last = std::mem::replace(
            &mut self.last,
            if is_joint { PreviousToken::Joint(character) } else { PreviousToken::Other },
        );
        match (last, character) {
            (_, ';') | (PreviousToken::Joint('='), '>') => *self = Self::default(),
            (_, ',') if !self.in_parameters => {
                *self = Self { angles: self.angles, ..Self::default() }
            }
            (_, '&' | '*' | '!') => self.prefixes += 1,
            // The halves of `<<` cancel, and so do those of `<=`.
            (PreviousToken::Joint('<'), '<' | '=') => self.angles = self.angles.saturating_sub(1),
            (_, '<') => self.angles += 1,
            (PreviousToken::Joint('-'), '>') => {}
            (_, '>') => self.angles = self.angles.saturating_sub(1),
            (_, '|') if self.in_parameters => {
                (self.in_parameters, self.last) = (false, PreviousToken::Other)
            }
            (PreviousToken::Operand | PreviousToken::Block | PreviousToken::Joint('|'), '|') => {}
            (_, '|') => self.in_parameters = true,
            _ => {}
        }
    }
}
