//! A kernel's code as assembly, beside its source.

use std::collections::HashSet;
use std::fmt::Write;

use super::drm::{self, Step};
use super::{Choice, Code, Kernel, Location, Target};
use crate::isa;

/// How much of a line of source is shown.
const SHOWN_BYTES: usize = 160;

impl Kernel {
    /// Each variant for a target: who runs it, how it was compiled, and its programs.
    pub fn listing<'s>(
        &self,
        target: Target,
        source: &dyn Fn(&Location) -> Option<&'s str>,
    ) -> String {
        let variants: Vec<(&str, &[Choice], Vec<&Code>)> = match target {
            Target::Drm => (self.drm.variants().iter())
                .map(|it| (cpu_share(&it.plan), &it.choices[..], it.plan.codes().collect()))
                .collect(),
            Target::Firmware => (self.firmware.variants().iter())
                .map(|it| ("", &it.choices[..], it.plan.codes().collect()))
                .collect(),
        };
        let title = format!("# {} on {target}", self.signature.name);
        let (mut text, mut programs, count) = (String::new(), 1.., self.codes(target).len());
        for ((share, choices, codes), number) in variants.iter().zip(1..) {
            _ = writeln!(text, "{title}, variant {number} of {}{share}", variants.len());
            choices.iter().for_each(|choice| _ = writeln!(text, "#   {choice}"));
            text.push('\n');
            for (code, number) in codes.iter().zip(&mut programs) {
                let length = code.words.len();
                _ = writeln!(text, "{title}, program {number} of {count}: {length} instructions");
                _ = writeln!(text, "{}", self.annotated(code, source));
            }
        }
        text
    }

    /// Scheduling mixes the lines, so each instruction names its own. A line's file, and its text
    /// if `source` knows that, come before the first instruction from it.
    fn annotated<'s>(&self, code: &Code, source: &dyn Fn(&Location) -> Option<&'s str>) -> String {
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

fn cpu_share(plan: &drm::Plan) -> &'static str {
    let share = plan.steps.iter().find_map(|step| match step {
        Step::Scatter(_) => Some(": the CPU applies stores"),
        Step::Cpu(_) => Some(": runs on the CPU"),
        Step::Denied => Some(": fails, since the CPU is denied"),
        _ => None,
    });
    share.unwrap_or_default()
}
