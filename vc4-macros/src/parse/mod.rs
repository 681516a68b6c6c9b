//! Reads the attribute and its item.

pub mod items;
pub mod macros;
pub mod options;

use proc_macro2::{Delimiter, TokenStream, TokenTree};

use crate::error::{Result, refuse};

/// How deep brackets may nest.
const MAX_BRACKETS: usize = 64;
/// How many operators may enclose one token.
const MAX_OPERATORS: usize = 600;

/// Refuses input that is nested deeply enough to overflow the stack of a recursive parser.
pub fn check_nesting(tokens: &TokenStream) -> Result<()> {
    let mut pending = vec![(tokens.clone(), 0, 0)];
    while let Some((tokens, brackets, enclosing)) = pending.pop() {
        let (mut operators, mut follows_block) = (enclosing, false);
        for token in tokens {
            match &token {
                TokenTree::Punct(punct) if matches!(punct.as_char(), ';' | ',') => {
                    operators = enclosing
                }
                TokenTree::Ident(word) if follows_block && word != "else" => operators = enclosing,
                TokenTree::Ident(word) if word != "else" && word != "as" && word != "return" => {}
                TokenTree::Literal(_) => {}
                TokenTree::Group(group) => {
                    pending.push((group.stream(), brackets + 1, operators));
                    operators += 1;
                }
                _ => operators += 1,
            }
            follows_block =
                matches!(&token, TokenTree::Group(g) if g.delimiter() == Delimiter::Brace);
            // The brackets of attributes, such as a long comment's, follow one another.
            if matches!(&token, TokenTree::Punct(punct) if punct.as_char() == '#') {
                operators = enclosing;
            }
            if brackets > MAX_BRACKETS || operators > MAX_OPERATORS {
                let limit = format!("{MAX_BRACKETS} brackets or {MAX_OPERATORS} operators");
                return refuse(
                    token.span(),
                    format!("this nests over {limit} deep; split it up with `let`"),
                );
            }
        }
    }
    Ok(())
}
