//! Prints the machine IR, for dumps and tests. Nothing reads it back.
//!
//! ```text
//! block1:
//!     flags7 = sub %4, unif($2)
//!     %5 |= fadd %5, %3 if flags7.CarrySet       `|=` keeps the lanes that it does not write
//!     tmu0_s = add %1, 0x40
//!     branch block1 if flags7.AnyCarrySet
//! ```

use std::fmt::{Display, Formatter, Result};

use super::{Bundle, Dest, Exit, Inst, MachineFunction, Opcode, Operand, StreamWord, Word};
use crate::isa::Space;

/// A program's blocks as bundles, whose instructions `;` divides.
pub struct Scheduled<'a>(pub &'a MachineFunction, pub &'a [Vec<Bundle>]);

impl Display for MachineFunction {
    fn fmt(&self, f: &mut Formatter) -> Result {
        self.blocks
            .iter()
            .enumerate()
            .try_for_each(|(position, block)| write_block(f, position, &block.insts, block.exit))
    }
}

impl Display for Scheduled<'_> {
    fn fmt(&self, f: &mut Formatter) -> Result {
        let mut blocks = self.0.blocks.iter().zip(self.1).enumerate();
        blocks.try_for_each(|(position, (block, bundles))| {
            write_block(f, position, bundles, block.exit)
        })
    }
}

fn write_block(f: &mut Formatter, position: usize, lines: &[impl Display], exit: Exit) -> Result {
    writeln!(f, "block{position}:")?;
    lines.iter().try_for_each(|line| writeln!(f, "    {line}"))?;
    match exit {
        Exit::End => writeln!(f, "    end"),
        Exit::Next => Ok(()),
        Exit::Jump(target) => writeln!(f, "    jump block{target}"),
        Exit::Branch { flags, condition, target, .. } => {
            writeln!(f, "    branch block{target} if flags{}.{condition:?}", flags.0)
        }
        Exit::SwitchThreads { .. } => writeln!(f, "    switch threads"),
    }
}

impl Display for Bundle {
    fn fmt(&self, f: &mut Formatter) -> Result {
        let insts: Vec<_> = self.insts().map(Inst::to_string).collect();
        f.write_str(&if insts.is_empty() { "nop".into() } else { insts.join("; ") })
    }
}

impl Display for Inst {
    fn fmt(&self, f: &mut Formatter) -> Result {
        let dest = match self.dest {
            Dest::None => None,
            Dest::Reg(reg) | Dest::Merge(reg) => Some(reg.to_string()),
            Dest::Port(space, port) => port.name(space.unwrap_or(Space::A)).map(String::from),
            Dest::Quads(reg) => Some(format!("{reg} by quad")),
            Dest::Sfu(op, reg) => Some(format!("{reg} by {op:?}")),
        };
        let flags = self.sets.map(|flags| format!("flags{}", flags.0));
        let results: Vec<_> = dest.into_iter().chain(flags).collect();
        if !results.is_empty() {
            let assigns = if matches!(self.dest, Dest::Merge(_)) { "|=" } else { "=" };
            write!(f, "{} {assigns} ", results.join(", "))?;
        }
        match self.opcode {
            Opcode::MOVE => f.write_str("mov"),
            Opcode::Add(op) | Opcode::Either(op, _) => f.write_str(op.info().mnemonic),
            Opcode::Mul(op) => f.write_str(op.info().mnemonic),
            Opcode::LoadImmediate(bits) => write!(f, "ldi {bits:#x}"),
            other => write!(f, "{other:?}"),
        }?;
        let args = self.args.iter().filter(|&&arg| arg != Operand::None);
        args.zip([" ", ", "]).try_for_each(|(arg, before)| write!(f, "{before}{arg}"))?;
        self.guard.map_or(Ok(()), |(flags, test)| write!(f, " if flags{}.{test:?}", flags.0))
    }
}

impl Display for Operand {
    fn fmt(&self, f: &mut Formatter) -> Result {
        match *self {
            Self::None => Ok(()),
            Self::Reg(reg) => write!(f, "{reg}"),
            Self::Unpacked(reg, part) => write!(f, "{reg}.{part:?}"),
            Self::Small(small) => write!(f, "{}", small.value() as i32),
            Self::Constant(word) => write!(f, "{word}"),
            Self::Uniform(StreamWord::Value(word)) => write!(f, "unif({word})"),
            Self::Uniform(StreamWord::LoadBase(source, word)) => {
                write!(f, "unif(source{source} + {word})")
            }
            Self::Uniform(StreamWord::StreamAddress) => f.write_str("unif(address)"),
            Self::Uniform(StreamWord::Data) => f.write_str("unif(data)"),
            Self::Port(space, port) => {
                f.write_str(port.name(space.unwrap_or(Space::A)).unwrap_or_default())
            }
        }
    }
}

impl Display for Word {
    fn fmt(&self, f: &mut Formatter) -> Result {
        match self {
            Self::Bits(bits) => write!(f, "{bits:#x}"),
            Self::Launch(expr) | Self::Truth(expr) => write!(f, "${}", expr.0),
        }
    }
}
