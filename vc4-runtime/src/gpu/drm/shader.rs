//! A shader that Linux has accepted, and what a job must supply for it.
//!
//! Linux does not notice a uniform stream that is too short, or some branches past the program's
//! end. So these are worked out here from the words themselves, not taken from the launch plan.

use std::sync::Arc;

use vc4_core::isa::{self, Instruction, ReadAddress, Space, Unit, WriteAddress};

use super::bo::{Bo, Node};
use crate::{Error, ErrorKind, Result};

pub(crate) struct Shader {
    pub(super) bo: Bo,
    pub(super) code: Box<[u64]>,
    pub(super) layout: Layout,
}

impl Shader {
    pub(super) fn new(node: &Arc<Node>, code: &[u64]) -> Result<Self> {
        let layout = Layout::of(code).map_err(|fault| {
            Error::new(ErrorKind::InvalidProgram, format!("a shader cannot be run: {fault}"))
        })?;
        let bo =
            Bo::with_code(node, code).map_err(|error| Error::driver("load a shader", error))?;
        Ok(Self { bo, code: code.into(), layout })
    }
}

/// A shader's needs, counted as Linux counts them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Layout {
    pub loads: usize,
    pub uniforms: usize,
    pub threaded: bool,
}

impl Layout {
    fn of(code: &[u64]) -> Result<Self, String> {
        let end = code.len().checked_sub(1 + isa::THREAD_DELAY_SLOTS).ok_or("it is too short")?;
        let mut layout = Self::default();
        // A loop that reads uniforms restarts their stream with a read of one past its own.
        let mut has_reset = false;
        let mut loop_overreads = false;
        for (index, &word) in code.iter().enumerate() {
            let instruction =
                isa::decode(word).map_err(|fault| format!("instruction {index}: {fault}"))?;
            if instruction.signal().ends_thread() != (index == end) {
                return Err("it must end once, at its third instruction from last".into());
            }
            layout.threaded |= instruction.signal().switches_thread();
            match instruction {
                Instruction::Alu(alu) => {
                    let ports = [Space::A, Space::B].map(|port| alu.read(port));
                    layout.uniforms += usize::from(ports.contains(&ReadAddress::UNIFORM));
                }
                Instruction::Branch(branch) => {
                    let target = branch.target(index).filter(|&target| target <= end);
                    let target =
                        target.ok_or(format!("instruction {index} branches outside it"))?;
                    loop_overreads |= target <= index && has_reset;
                }
                _ => {}
            }
            for unit in [Unit::Add, Unit::Mul] {
                let address = instruction.output().write(unit).address;
                layout.loads += usize::from(address.tmu().is_some());
                if address == WriteAddress::UNIFORMS_ADDRESS {
                    (has_reset, loop_overreads) = (true, false);
                }
            }
        }
        layout.uniforms += usize::from(loop_overreads);
        Ok(layout)
    }
}
