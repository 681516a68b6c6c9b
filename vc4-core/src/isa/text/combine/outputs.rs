//! Where an instruction's results go, with their conditions, flags and pack.

use super::{suffixes, typed};
use crate::isa::names::{self, CONDITIONS, PACKS};
use crate::isa::text::expression::{AsmOperand, AsmValue, Register};
use crate::isa::text::{Parsed, mistake};
use crate::isa::{Condition, FILE_REGISTERS, Output, Pack, Space, Unit, WriteAddress};

/// An [`Output`] being put together.
#[derive(Clone, Copy)]
pub struct Outputs {
    pub output: Output,
    swap_is_fixed: bool,
}

impl Outputs {
    pub const NONE: Self = Self { output: Output::NONE, swap_is_fixed: false };

    /// Sends a unit's result to `destination`. `extra` holds the suffixes of the mnemonic.
    pub fn add<'a>(
        &mut self,
        unit: Unit,
        extra: &'a str,
        destination: &AsmOperand<'a>,
    ) -> Parsed<'a, ()> {
        let AsmValue::Register(register @ Register { rotation: None, .. }) = destination.value
        else {
            return mistake(destination.text, "expected a register to write, or `-`");
        };
        let Some((address, space)) = names::write_address(register.name) else {
            let hint = if register.name == "r5" { ": choose `r5quad` or `r5rep`" } else { "" };
            return mistake(
                destination.text,
                format!("`{}` cannot be written{hint}", register.name),
            );
        };

        // One bit picks the files of both results, so the first to name a file fixes it.
        let output = &mut self.output;
        if let Some(space) = space {
            let swap = (space == Space::A) == (unit == Unit::Mul);
            if self.swap_is_fixed && output.write_swap != swap {
                return mistake(
                    destination.text,
                    "both results would go to the same register file",
                );
            }
            (output.write_swap, self.swap_is_fixed) = (swap, true);
        }

        // The suffixes give the condition, the flags and the pack.
        let mut condition = Condition::Always;
        for suffix in suffixes(extra).chain(suffixes(register.suffixes)) {
            if let (Some(named), Condition::Always) = (CONDITIONS.find(suffix), condition) {
                condition = named;
            } else if matches!(suffix, "setf" | "sf") {
                output.set_flags = true;
            } else if let (Some(pack), Pack::None) =
                (typed(&PACKS, suffix.strip_prefix("pack").unwrap_or(suffix)), output.pack)
            {
                output.pm = is_color(pack, register);
                // A colour always saturates, but has the code of the pack that does not.
                output.pack = if output.pm { Pack::ALL[pack.0 as usize % 8] } else { pack.0 };
                if output.pm && (unit != Unit::Mul || !is_byte(pack.0) || pack.1 == Some(false)) {
                    return mistake(
                        suffix,
                        "a pack needs a register of file A, unless the mul ALU packs a colour",
                    );
                }
            } else {
                return mistake(
                    suffix,
                    "expected at most one condition, such as `.ifz`, one pack, and `.setf`",
                );
            }
        }
        match unit {
            Unit::Add => (output.waddr_add, output.cond_add) = (address, condition),
            Unit::Mul => (output.waddr_mul, output.cond_mul) = (address, condition),
        }
        Ok(())
    }

    pub fn finish(self, flags_unit: Unit) -> Output {
        let mut output = self.output;
        let is_unused = |unit| {
            self.output.write(unit).address == WriteAddress::NONE
                && !(self.output.set_flags && unit == flags_unit)
        };
        for (unit, condition) in
            [(Unit::Add, &mut output.cond_add), (Unit::Mul, &mut output.cond_mul)]
        {
            if is_unused(unit) {
                *condition = Condition::Never;
            }
        }
        output
    }
}

/// Whether a pack can only be the mul ALU's colour pack: it says "float to byte", or misses file A.
pub fn is_color((pack, float): (Pack, Option<bool>), destination: Register) -> bool {
    (is_byte(pack) && float == Some(true))
        || !matches!(names::numbered(destination.name), Some((..FILE_REGISTERS, Space::A)))
}

fn is_byte(pack: Pack) -> bool {
    pack.code() % 8 >= Pack::AllBytes.code()
}
