//! A kernel's code as assembly, beside its source.

use std::collections::HashSet;
use std::fmt::Write;

use super::{Code, Kernel, Location};
use crate::isa;

/// How much of a line of source is shown.
const SHOWN_BYTES: usize = 160;

impl Kernel {
    /// Scheduling mixes the lines, so each instruction names its own. A line's file, and its text
    /// if `source` knows that, come before the first instruction from it.
    pub fn listing<'s>(
        &self,
        code: &Code,
        source: &dyn Fn(&Location) -> Option<&'s str>,
    ) -> String {
        let (mut text, mut shown) = (String::new(), HashSet::new());
        for (index, (label, instruction)) in isa::disassemble_lines(&code.words).iter().enumerate()
        {
            if let Some(label) = label {
                _ = writeln!(text, ":{label}");
            }
            let Some(place) = code.spans.get(index).and_then(|&span| self.location(span)) else {
                _ = writeln!(text, "    {instruction}");
                continue;
            };
            if shown.insert((&place.file, place.line)) {
                _ = write!(text, "    # {}:{}", place.file.escape_debug(), place.line);
                _ = match source(place).map(str::trim) {
                    Some(line) => {
                        writeln!(text, ": {}", &line[..line.floor_char_boundary(SHOWN_BYTES)])
                    }
                    None => writeln!(text),
                };
            }
            _ = writeln!(text, "    {instruction:<60} # {}", place.line);
        }
        text
    }
}
