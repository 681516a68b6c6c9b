//! Runs one item until it ends or meets a barrier.

use super::memory::{Pointer, Regions, little_endian};
use super::program::{FlatFunction, FlatStep, Slot};
use super::{InterpretError, Launch, Outcome};
use crate::ir::words::element_mask;
use crate::ir::{Access, AtomicOp, Id, Op, Scalar, ScalarOp, Type};
use crate::isa::{AddOp, SfuOp, alu};

pub struct RunningItem<'a> {
    program: &'a FlatFunction,
    slots: Vec<u64>,
    next_step: usize,
    local_id: [u32; 3],
    group_id: [u32; 3],
    index_in_group: usize,
}

#[derive(PartialEq)]
pub enum Stop {
    End,
    Barrier { next_step: usize },
}

impl<'a> RunningItem<'a> {
    pub fn new(program: &'a FlatFunction, local_id: [u32; 3], index_in_group: usize) -> Self {
        let slots = program.slots.clone();
        Self { program, slots, next_step: 0, local_id, group_id: [0; 3], index_in_group }
    }

    pub fn restart(&mut self, group_id: [u32; 3]) {
        let variables = ..self.program.variable_slots;
        self.slots[variables].copy_from_slice(&self.program.slots[variables]);
        (self.next_step, self.group_id) = (0, group_id);
    }

    fn global_id(&self, launch: &Launch) -> [u32; 3] {
        std::array::from_fn(|axis| self.group_id[axis] * launch.group[axis] + self.local_id[axis])
    }
}

/// What the items of a run share.
pub struct Machine<'a> {
    pub program: &'a FlatFunction,
    pub launch: &'a Launch,
    pub regions: Regions<'a>,
    pub outcome: Outcome,
}

impl Machine<'_> {
    pub fn run(&mut self, item: &mut RunningItem) -> Result<Stop, InterpretError> {
        let program = self.program;
        let mut copied = Vec::new();
        while self.outcome.steps < self.launch.step_limit {
            self.outcome.steps += 1;
            item.next_step += 1;
            let slots = &mut item.slots[..];
            match program.steps[item.next_step - 1] {
                // A pointer's bits are wider than `evaluate` takes them to be.
                FlatStep::Scalar { op: ScalarOp::Select, to, from: [condition, a, b], .. } => {
                    slots[to] = slots[if slots[condition] != 0 { a } else { b }];
                }
                FlatStep::Scalar { op, operand, result, to, from: [a, b, c] } => {
                    let ideal = op.evaluate(operand, result, [slots[a], slots[b], slots[c]]);
                    slots[to] = match self.launch.sfu_seed {
                        Some(seed) => perturb(op, slots[a] as u32, seed, ideal),
                        None => ideal,
                    };
                }
                FlatStep::Copy(ref pairs) => {
                    copied.extend(pairs.iter().map(|&(to, from)| (to, slots[from])));
                    copied.drain(..).for_each(|(to, bits)| slots[to] = bits);
                }
                FlatStep::Jump(label) => item.next_step = program.labels[label],
                FlatStep::Branch { condition, then, otherwise } => {
                    item.next_step =
                        program.labels[if slots[condition] != 0 { then } else { otherwise }];
                }
                FlatStep::End => return Ok(Stop::End),
                FlatStep::Inst { op: Op::Barrier, .. } => {
                    return Ok(Stop::Barrier { next_step: item.next_step });
                }
                FlatStep::Inst { op, ty, to, ref from } => self.inst(item, op, ty, to, from)?,
            }
        }
        Err(InterpretError::StepLimit)
    }

    fn inst(
        &mut self,
        item: &mut RunningItem,
        op: Op,
        ty: Type,
        to: Slot,
        from: &[Slot],
    ) -> Result<(), InterpretError> {
        let [a, b, c] = std::array::from_fn(|k| from.get(k).map_or(0, |&slot| item.slots[slot]));
        let pointer = match op.region() {
            Some(region) => Pointer::into_region(region, a as u32),
            None => Pointer::from_bits(a),
        };
        let owner = item.index_in_group;
        item.slots[to] = match op {
            Op::Scalar(ScalarOp::Bitcast) if ty == Type::I64 => a | item.slots[from[0] + 1] << 32,
            Op::Scalar(ScalarOp::Bitcast) => {
                item.slots[to + 1] = a >> 32;
                a & Scalar::I32.mask()
            }
            Op::Id(Id::Global, axis) => item.global_id(self.launch)[axis as usize].into(),
            Op::Id(Id::Local, axis) => item.local_id[axis as usize].into(),
            Op::Id(Id::Group, axis) => item.group_id[axis as usize].into(),
            Op::Address(region) => Pointer::into_region(region, 0).bits(),
            Op::PointerAdd => pointer.plus(b as u32).bits(),
            Op::Element(access) => {
                let bits = b >> (a % 4 * 8) & u64::from(element_mask(access.bytes(ty)));
                self.in_slot(bits, access, ty.scalar)
            }
            Op::PointerOffset => pointer.offset.into(),
            Op::PointerEq => (a == b).into(),
            Op::PointerToInt => self.regions.integer(pointer).into(),
            Op::IntToPointer => self.regions.pointer(a as u32).bits(),
            Op::Load(memory) | Op::Store(memory) => {
                let size = memory.access.bytes(ty);
                for k in 0..usize::from(ty.components) {
                    let at = pointer.plus(k as u32 * size);
                    if op == Op::Load(memory) {
                        let bits = self.load(owner, at, size);
                        item.slots[to + k] = self.in_slot(bits, memory.access, ty.scalar);
                    } else {
                        let bits = self.in_memory(item.slots[from[1] + k], ty.scalar);
                        self.store(owner, at, size, bits);
                    }
                }
                return Ok(());
            }
            Op::Atomic(atomic, _) if atomic != AtomicOp::Report => {
                let old = self.load(owner, pointer, 4);
                let new = match atomic.combiner() {
                    Some(combiner) => combiner.evaluate(Scalar::I32, Scalar::I32, [old, b, 0]),
                    None if atomic == AtomicOp::Exchange => b,
                    None if old == b => c,
                    None => old,
                };
                self.store(owner, pointer, 4, new);
                old
            }
            Op::Check(check) => {
                self.outcome
                    .failures
                    .extend((a == 0).then(|| (check, item.global_id(self.launch))));
                return Ok(());
            }
            _ => return Err(InterpretError::Unsupported(op)),
        };
        Ok(())
    }

    fn in_slot(&self, bits: u64, access: Access, scalar: Scalar) -> u64 {
        match access {
            _ if scalar == Scalar::Ptr => self.regions.pointer(bits as u32).bits(),
            Access::I8 => (bits as i8 as u32).into(),
            Access::I16 => (bits as i16 as u32).into(),
            _ => bits,
        }
    }

    fn in_memory(&self, bits: u64, scalar: Scalar) -> u64 {
        if scalar == Scalar::Ptr {
            self.regions.integer(Pointer::from_bits(bits)).into()
        } else {
            bits
        }
    }

    /// Outside the region, gives its nearest element.
    fn load(&mut self, item: usize, at: Pointer, size: u32) -> u64 {
        let (bytes, size) = (self.regions.bytes(at.region, item), size as usize);
        let found = bytes.get(at.offset as usize..).and_then(|rest| rest.get(..size));
        self.outcome.stray_accesses += u64::from(found.is_none());
        let mut elements = bytes.chunks_exact(size);
        let nearest =
            || if (at.offset as i32) < 0 { elements.next() } else { elements.next_back() };
        little_endian(found.or_else(nearest).unwrap_or_default())
    }

    fn store(&mut self, item: usize, at: Pointer, size: u32, bits: u64) {
        let (bytes, size) = (self.regions.bytes(at.region, item), size as usize);
        match bytes.get_mut(at.offset as usize..).and_then(|rest| rest.get_mut(..size)) {
            Some(place) => place.copy_from_slice(&bits.to_le_bytes()[..size]),
            None => self.outcome.stray_accesses += 1,
        }
    }
}

/// A result that the chip might give where it is not exactly known.
fn perturb(op: ScalarOp, operand: u32, seed: u64, ideal: u64) -> u64 {
    let function = match op {
        ScalarOp::SfuRecip => SfuOp::Recip,
        ScalarOp::SfuRsqrt => SfuOp::Rsqrt,
        ScalarOp::SfuExp2 => SfuOp::Exp2,
        ScalarOp::SfuLog2 => SfuOp::Log2,
        ScalarOp::FToS if !alu::add_is_defined(AddOp::FToI, operand) => {
            return noise(seed, operand) >> 32;
        }
        ScalarOp::FToS => return alu::add(AddOp::FToI, operand, operand).into(),
        _ => return ideal,
    };
    let (band, exact) = (alu::sfu_error(function), f64::from(f32::from_bits(ideal as u32)));
    // Half of all results lie at an edge of the band, where mistakes show.
    let position =
        ((noise(seed, operand) >> 32) as i32 as f64 / f64::from(1 << 30)).clamp(-1.0, 1.0);
    let width = f64::from(band.relative) * exact.abs() + f64::from(band.absolute);
    let strayed = (exact + position * width) as f32;
    if strayed.is_normal() { strayed.to_bits().into() } else { ideal }
}

fn noise(seed: u64, operand: u32) -> u64 {
    const GOLDEN_RATIO: u64 = 0x9e37_79b9_7f4a_7c15;
    let mix = |bits: u64| (bits ^ bits >> 29).wrapping_mul(GOLDEN_RATIO);
    mix(mix(mix(seed.wrapping_add(GOLDEN_RATIO)) ^ u64::from(operand)))
}
