//! A kernel's assembly, and what can be counted in it without running it.

use std::fmt;

use vc4_core::binary::Code;
use vc4_core::isa::{self, AddOp, Instruction, MulOp};

use crate::program::LazyProgram;
use crate::{Error, ErrorKind, Result, Target};

/// A kernel's code for one target. It displays as assembly in vc4asm's syntax, with source lines.
/// Comments say how each variant was compiled, and which variants need the CPU.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Listing {
    /// How many QPU programs there are: one for each pass of each variant that a launch can pick.
    pub programs: usize,
    /// Instructions in all the programs.
    pub instructions: usize,
    /// Those that do nothing.
    pub nops: usize,
    /// Those that use both the add unit and the mul unit.
    pub paired: usize,
    /// Those that branch.
    pub branches: usize,
    text: String,
}

/// The listing of one of a launcher's kernels.
pub fn listing(program: &LazyProgram, name: &str, target: Target) -> Result<Listing> {
    let kernel = program.get()?.kernel(name)?;
    let mut listing = Listing { text: kernel.listing(target, &|_| None), ..Listing::default() };
    if listing.text.is_empty() {
        let message = format!("kernel `{name}` has no code for the {target} target");
        return Err(Error::new(ErrorKind::Unsupported, message));
    }
    kernel.codes(target).into_iter().for_each(|code| listing.count(code));
    Ok(listing)
}

impl Listing {
    fn count(&mut self, code: &Code) {
        self.programs += 1;
        self.instructions += code.words.len();
        for instruction in code.words.iter().filter_map(|&word| isa::decode(word).ok()) {
            match instruction {
                Instruction::NOP => self.nops += 1,
                Instruction::Branch(_) => self.branches += 1,
                Instruction::Alu(alu) if alu.op_add != AddOp::Nop && alu.op_mul != MulOp::Nop => {
                    self.paired += 1;
                }
                _ => {}
            }
        }
    }
}

impl fmt::Display for Listing {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}
