//! Replaces each pointer by a region's tag and a byte offset, and gives each access a region.
//!
//! An access that may touch several regions becomes `If`s on the tag. A pointer in
//! memory or in an integer is one word, with the tag in its top bits: only then must the launch's
//! buffers be short enough to leave room. Null has tag 0.
//!
//! Needs: the structured form, without vectors. Leaves: no `ptr`.

use std::collections::BTreeSet;

use cranelift_entity::{EntityRef, SecondaryMap};

use crate::analysis::uses::for_each_handover;
use crate::diagnostic::Diagnostic;
use crate::interface::{ParamKind, Requirement};
use crate::ir::{
    Builder, Carriers, Function, Node, Op, Region, RegionKind, ScalarOp, Spread, Type, Value,
    ValueData, for_each_node,
};

pub fn lower_pointers(old: &Function) -> Function {
    let targets = Targets::of(old);
    // A tag's top bit is spare, so that pointers order alike as signed and unsigned integers.
    let tag_bits = usize::BITS - targets.packed.len().leading_zeros();
    let mut lowering = Lowering {
        old,
        new: Builder::new(old.without_code()),
        offset_bits: i32::BITS - 1 - tag_bits,
        targets,
        values: SecondaryMap::new(),
    };
    lowering.require_room();
    lowering.nodes(old.nodes());
    lowering.new.finish()
}

/// Refuses a store that can only reach memory that is read-only.
pub fn check_stores(function: &Function) -> Result<(), Diagnostic> {
    let targets = Targets::of(function);
    for value in function.insts() {
        let data = &function[value];
        if !matches!(data.op, Op::Store(_) | Op::Atomic(..)) {
            continue;
        }
        let regions = targets.accessed(data);
        if let Some(&first) = regions.first()
            && regions.iter().all(|&region| function.is_read_only(region))
        {
            let region = &function.regions[first];
            let error =
                Diagnostic::error(format!("cannot store to `{}`, which is read-only", region.name))
                    .label(data.span, "this stores to it")
                    .label(region.span, "declared here");
            return Err(match function.param_kind(first) {
                Some(ParamKind::Read) => error.help("declare the parameter without `const`"),
                _ => error.help("copy the data to a private array first"),
            });
        }
    }
    Ok(())
}

/// The regions that some store or atomic may reach.
#[cfg(feature = "opencl")]
pub fn stored_regions(function: &Function) -> BTreeSet<Region> {
    let (targets, insts) = (Targets::of(function), function.insts());
    let accesses = insts.into_iter().map(|value| &function[value]);
    let stores = accesses.filter(|data| matches!(data.op, Op::Store(_) | Op::Atomic(..)));
    stores.flat_map(|data| targets.accessed(data)).collect()
}

/// Where each pointer may point, whatever the path.
#[derive(Default)]
pub(super) struct Targets {
    regions: SecondaryMap<Value, BTreeSet<Region>>,
    /// The regions to which a pointer in memory or in an integer may point.
    packed: BTreeSet<Region>,
}

impl Targets {
    /// The regions that a load, a store or an atomic may touch.
    pub(super) fn accessed(&self, access: &ValueData) -> Vec<Region> {
        match access.op.region() {
            Some(region) => vec![region],
            None => self.regions[access.args[0]].iter().copied().collect(),
        }
    }

    pub(super) fn of(function: &Function) -> Self {
        // `None` stands for all packed pointers.
        let mut flows: Vec<(Option<Value>, Option<Value>)> = Vec::new();
        let mut pending: Vec<(Option<Value>, Region)> = Vec::new();
        let is_pointer = |value: &Value| function.ty(*value) == Type::PTR;
        for_each_node(function.nodes(), &mut |node| {
            for_each_handover(node, |to, from| {
                flows.extend(is_pointer(&from).then_some((Some(from), Some(to))));
            });
            match node {
                Node::If(_) | Node::Loop(_) => {}
                &Node::Inst(value) => match (function[value].op, &function[value].args[..]) {
                    (Op::Address(region), _) => pending.push((Some(value), region)),
                    (Op::Store(_), [_, stored, ..]) | (Op::PointerToInt, [stored]) => {
                        flows.extend(is_pointer(stored).then_some((Some(*stored), None)));
                    }
                    _ if !is_pointer(&value) => {}
                    (Op::Load(_) | Op::IntToPointer, _) => flows.push((None, Some(value))),
                    (_, args) => {
                        let sources = args.iter().filter(|arg| is_pointer(arg));
                        flows.extend(sources.map(|&from| (Some(from), Some(value))));
                    }
                },
            }
        });
        flows.sort();
        let mut targets = Self::default();
        while let Some((pointer, region)) = pending.pop() {
            let known = pointer.map_or(&mut targets.packed, |value| &mut targets.regions[value]);
            if known.insert(region) {
                let onward = flows[flows.partition_point(|flow| flow.0 < pointer)..].iter();
                pending.extend(
                    onward.take_while(|flow| flow.0 == pointer).map(|flow| (flow.1, region)),
                );
            }
        }
        targets
    }
}

struct Lowering<'a> {
    old: &'a Function,
    new: Builder,
    targets: Targets,
    /// How many bits of a packed pointer are its offset.
    offset_bits: u32,
    /// A pointer's tag and offset, or any other value alone.
    values: SecondaryMap<Value, Vec<Value>>,
}

impl Lowering<'_> {
    fn require_room(&mut self) {
        // Half of the room is kept for pointers a little before a region's start.
        let most = (1 << (self.offset_bits - 1)) - 1;
        for &region in self.targets.packed.iter() {
            let (data, function) = (&self.old.regions[region], &mut self.new.function);
            if matches!(data.kind, RegionKind::Param(_)) {
                let (length, limit) =
                    (function.region_length(region), function.expressions.int(most));
                function.requirements.push(Requirement {
                    condition: function.expressions.calc(ScalarOp::ULe, length, limit),
                    message: format!(
                        "`{}` may have at most {most} bytes, because the kernel keeps pointers to it in memory or in integers",
                        data.name
                    ),
                    span: data.span.0,
                });
            }
        }
    }

    fn inst(&mut self, value: Value) -> Vec<Value> {
        let data = &self.old[value];
        let args = self.flatten(&data.args);
        match (data.op, &args[..]) {
            (Op::Address(region), _) => vec![self.tag(region), self.new.int(0)],
            (Op::PointerAdd, &[tag, offset, bytes]) => vec![tag, self.new.add(offset, bytes)],
            (Op::PointerOffset, &[_, offset]) => vec![offset],
            (Op::PointerEq, &[tag_a, a, tag_b, b]) => {
                let equal = [[tag_a, tag_b], [a, b]].map(|pair| self.new.op(ScalarOp::Eq, &pair));
                vec![self.new.and(equal[0], equal[1])]
            }
            (Op::PointerToInt, &[tag, offset]) => vec![self.pack(tag, offset)],
            (Op::IntToPointer, &[word]) => self.unpack(word),
            (Op::Scalar(ScalarOp::Select), &[condition, tag_a, a, tag_b, b]) => {
                vec![self.new.select(condition, tag_a, tag_b), self.new.select(condition, a, b)]
            }
            (Op::Load(_) | Op::Store(_) | Op::Atomic(..), _) => self.access(value, args),
            _ => vec![self.new.inst(data.op, data.ty, &args)],
        }
    }

    fn access(&mut self, value: Value, mut args: Vec<Value>) -> Vec<Value> {
        let data = &self.old[value];
        let tag = data.op.region().is_none().then(|| args.remove(0));
        if data.args.get(1).is_some_and(|&stored| self.old.ty(stored) == Type::PTR) {
            let stored_tag = args.remove(1);
            args[1] = self.pack(stored_tag, args[1]);
        }
        let ty = if data.ty == Type::PTR { Type::I32 } else { data.ty };
        let result = match tag {
            None => self.new.inst(data.op, ty, &args),
            Some(tag) => self.dispatch(value, ty, tag, &args),
        };
        if data.ty == Type::PTR { self.unpack(result) } else { vec![result] }
    }

    /// Makes an access in whichever region the tag names.
    fn dispatch(&mut self, value: Value, ty: Type, tag: Value, args: &[Value]) -> Value {
        let data = &self.old[value];
        let is_usable = |&region: &Region| !data.op.has_effect() || !self.old.is_read_only(region);
        let regions: Vec<_> =
            self.targets.regions[data.args[0]].iter().copied().filter(is_usable).collect();
        let is_certain = regions.len() == self.targets.regions[data.args[0]].len();
        let choices: Vec<_> =
            regions.iter().map(|&region| (self.tag(region), data.op.in_region(region))).collect();
        let results = choose(&mut self.new, tag, &choices, is_certain, ty, args);
        results.first().copied().unwrap_or(tag)
    }

    /// The packed regions have the smallest tags.
    fn tag(&mut self, region: Region) -> Value {
        let packed = &self.targets.packed;
        let place = packed.iter().position(|&each| each == region);
        self.new.int(1 + place.unwrap_or(packed.len() + region.index()) as i32)
    }

    fn pack(&mut self, tag: Value, offset: Value) -> Value {
        let base = self.new.op_with(ScalarOp::Shl, tag, self.offset_bits.into());
        self.new.add(base, offset)
    }

    /// The tag is that of the nearest base, so an offset may be negative.
    fn unpack(&mut self, word: Value) -> Vec<Value> {
        let rounded = self.new.op_with(ScalarOp::Add, word, 1 << (self.offset_bits - 1));
        let tag = self.new.op_with(ScalarOp::UShr, rounded, self.offset_bits.into());
        let base = self.new.op_with(ScalarOp::Shl, tag, self.offset_bits.into());
        vec![tag, self.new.sub(word, base)]
    }

    fn width(&self, value: Value) -> usize {
        if self.old.ty(value) == Type::PTR { 2 } else { 1 }
    }

    fn flatten(&mut self, values: &[Value]) -> Vec<Value> {
        let mut flat = Vec::with_capacity(values.len() + 1);
        for &value in values {
            let data = &self.old[value];
            if data.op.floats() && self.values[value].is_empty() {
                let ty = if data.ty == Type::PTR { Type::I32 } else { data.ty };
                self.values[value] =
                    vec![self.new.function.floating(data.op, ty); self.width(value)];
            }
            flat.extend_from_slice(&self.values[value]);
        }
        flat
    }
}

/// Runs the access that has this tag, by bisection. If one `is_certain` to, the last needs no test.
fn choose(
    b: &mut Builder,
    tag: Value,
    choices: &[(Value, Op)],
    is_certain: bool,
    ty: Type,
    args: &[Value],
) -> Vec<Value> {
    let result = match choices {
        [] if ty == Type::VOID => return Vec::new(),
        [] => b.constant(ty, 0),
        &[(_, op)] if is_certain => b.inst(op, ty, args),
        _ => {
            let (first, rest) = choices.split_at(choices.len().div_ceil(2));
            let tests: Vec<_> =
                first.iter().map(|choice| b.op(ScalarOp::Eq, &[tag, choice.0])).collect();
            let is_first = tests[1..].iter().fold(tests[0], |any, &test| b.or(any, test));
            return b.if_else(
                is_first,
                |b| choose(b, tag, first, true, ty, args),
                |b| choose(b, tag, rest, is_certain, ty, args),
            );
        }
    };
    if ty == Type::VOID { Vec::new() } else { vec![result] }
}

impl Spread for Lowering<'_> {
    fn builder(&mut self) -> &mut Builder {
        &mut self.new
    }

    fn nodes(&mut self, nodes: &[Node]) {
        for node in nodes {
            match node {
                Node::Inst(value) => {
                    self.new.span = self.old[*value].span;
                    self.values[*value] = self.inst(*value);
                }
                Node::If(branch) => self.branch(branch),
                Node::Loop(repeat) => self.repeat(repeat),
            }
        }
    }

    fn condition(&mut self, old: Value) -> Value {
        self.flatten(&[old])[0]
    }

    fn spread(&mut self, old: &[Value], _: Carriers) -> Vec<Value> {
        self.flatten(old)
    }

    fn bind(&mut self, old: &[Value], _: Carriers, mut new: &[Value]) {
        for &value in old {
            let parts;
            (parts, new) = new.split_at(self.width(value));
            self.values[value] = parts.to_vec();
        }
    }
}
