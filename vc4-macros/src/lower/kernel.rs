//! A kernel's parameters, and its entry and exit.

use std::collections::BTreeSet;

use proc_macro2::Span;
use syn::Ident;
use vc4_core::binary::{Param, ParamKind, Reporting, Signature};
use vc4_core::builtins::Folding;
use vc4_core::ir::{Builder, Function, Input, Op, RegionKind, Scalar, ScalarOp, Value};

use super::layout::{LeafKind, size_of};
use super::place::RustPlace;
use super::{CallFrame, Flow, Leaves, Lowerer, LoweringStop, val};
use crate::infer::ModuleFacts;
use crate::methods::ItemMethod;
use crate::parse::items::name_of;
use crate::tree::FunctionInstance;
use crate::types::{Head, Int, Ty};

pub struct KernelDeclaration {
    pub name: Ident,
    pub instance: FunctionInstance,
    pub params: Vec<KernelParam>,
    pub reporting: Option<Reporting>,
    pub floats: vc4_core::ir::Floats,
    pub group_size: Option<[u32; 3]>,
}

pub struct KernelParam {
    pub name: Ident,
    pub span: Span,
    /// As the function declares it.
    pub ty: Ty,
    pub role: ParamRole,
}

#[derive(Clone, Copy, PartialEq)]
pub enum ParamRole {
    /// `Item` or `Group`.
    Position,
    GroupMemory,
    /// An argument of the launch.
    Passed(ParamKind),
}

impl KernelParam {
    /// The type of the value or of one element.
    pub fn element(&self) -> &Ty {
        match self.role {
            ParamRole::Passed(ParamKind::Value) | ParamRole::Position => &self.ty,
            ParamRole::Passed(ParamKind::Element) => self.ty.inner(),
            _ => self.ty.inner().inner(),
        }
    }

    /// Whether the launcher turns the argument into 32 bits.
    pub fn is_word(&self) -> bool {
        matches!(self.ty.head(), Head::Bool | Head::Int(Int { is_size: true, .. }))
    }

    fn describe(&self) -> Option<Param> {
        let ParamRole::Passed(kind) = self.role else { return None };
        let size = if self.is_word() { 4 } else { size_of(self.element()) };
        Some(Param { name: name_of(&self.name), type_name: self.element().to_string(), size, kind })
    }
}

/// An item's own element. It works on a copy and stores that once, at its end, so that the back
/// end sees the simplest of stores.
struct OwnElement {
    pointer: Value,
    copy: RustPlace,
    ty: Ty,
    span: Span,
}

impl<'p, 'a> Lowerer<'p, 'a> {
    pub(super) fn new(
        program: &'p mut ModuleFacts<'a>,
        kernel: &KernelDeclaration,
        addressed: BTreeSet<usize>,
    ) -> Self {
        let params: Vec<_> = kernel.params.iter().filter_map(KernelParam::describe).collect();
        let signature =
            Signature { name: name_of(&kernel.name), params, group_size: kernel.group_size };
        let mut b = Builder::new(Function::new(signature, vc4_core::diagnostic::Span(0)));
        b.function.strict_barriers = true;
        b.function.floats = kernel.floats;
        Self {
            exit: b.new_block(),
            program,
            b,
            spans: vec![kernel.name.span()],
            frame: CallFrame::default(),
            depth: 0,
            steps: 0,
            joins: Vec::new(),
            origins: 0,
            addressed,
            assigned: BTreeSet::new(),
            tabled: Vec::new(),
            table_bytes: 0,
            passed: Vec::new(),
            private_bytes: 0,
            tables: Default::default(),
            scratch: Default::default(),
        }
    }

    pub(super) fn kernel(&mut self, kernel: &KernelDeclaration) -> Flow<()> {
        let (mut args, mut own_elements, mut passed) = (Vec::new(), Vec::new(), 0);
        for param in &kernel.params {
            self.at(param.span);
            args.push(self.parameter(param, passed, &mut own_elements)?);
            passed += u16::from(matches!(param.role, ParamRole::Passed(_)));
        }
        self.at(kernel.name.span());
        if kernel.params.iter().any(|param| param.role == ParamRole::GroupMemory) {
            self.b.effect(Op::Barrier, &[]);
        }
        self.b.function.reporting = kernel.reporting;
        match self.inline_function(&kernel.instance, args) {
            Ok(_) => self.b.jump(self.exit),
            Err(LoweringStop::Diverged) => {}
            Err(error) => return Err(error),
        }
        self.b.switch_to(self.exit);
        own_elements.iter().try_for_each(|element| self.write_back(element))
    }

    fn parameter(&mut self, param: &KernelParam, index: u16, own: &mut Vec<OwnElement>) -> Flow {
        let (name, element) = (name_of(&param.name), param.element());
        let (kind, bytes) = match param.role {
            ParamRole::Position => return Ok(Vec::new()),
            ParamRole::Passed(ParamKind::Value) => return self.argument(element, index),
            ParamRole::Passed(_) => {
                (RegionKind::Param(index), self.b.input(Input::Length { param: index }))
            }
            ParamRole::GroupMemory => {
                let bytes = size_of(&Ty::new(Head::Array, param.ty.inner().args().to_vec()));
                (RegionKind::Local { bytes }, self.b.int(bytes as i32))
            }
        };
        let region = self.b.region(name, kind);
        let pointer = self.b.address(region);
        if param.role == ParamRole::Passed(ParamKind::Element) {
            let index = self.item_method(ItemMethod::Index);
            let pointer = self.element_pointer(pointer, element, index);
            let copy = self.working_copy(pointer, element)?;
            own.push(OwnElement {
                pointer,
                copy: copy.clone(),
                ty: element.clone(),
                span: param.span,
            });
            return Ok(copy.borrow());
        }
        let length = self.b.fold_with(ScalarOp::UDiv, bytes, size_of(element).into());
        let slice = RustPlace::Slice { pointer, length };
        if param.role == ParamRole::GroupMemory {
            self.clear_group_memory(&slice, param.ty.inner())?;
        }
        Ok(slice.borrow())
    }

    fn working_copy(&mut self, element: Value, ty: &Ty) -> Flow<RustPlace> {
        let (origin, is_addressed) = self.new_origin();
        if is_addressed {
            let copy = self.private_memory(ty)?;
            self.copy(copy, element, ty)?;
            return Ok(RustPlace::memory(copy));
        }
        let value = self.load(&RustPlace::memory(element), ty)?;
        Ok(RustPlace::Variables { variables: self.variables(&value)?.into(), start: 0, origin })
    }

    fn write_back(&mut self, element: &OwnElement) -> Flow<()> {
        self.at(element.span);
        let RustPlace::Variables { variables, .. } = &element.copy else {
            let copy = self.address(&element.copy);
            return self.copy(element.pointer, copy, &element.ty);
        };
        for (&variable, (kind, offset)) in variables.iter().zip(self.leaves(&element.ty)?) {
            // A word is stored whole, if any part of it is: that is cheaper than keeping the rest.
            if self.assigned.contains(&variable) || kind.bytes() < 4 {
                let (pointer, value) = (self.offset(element.pointer, offset), self.b.get(variable));
                self.store_leaf(kind, pointer, value);
            }
        }
        Ok(())
    }

    /// Takes a value parameter out of its words.
    pub(super) fn argument(&mut self, ty: &Ty, param: u16) -> Flow<Leaves> {
        let leaves = self.leaves(ty)?;
        Ok(val(leaves.into_iter().map(|(kind, offset)| {
            let index = (offset / 4) as u16;
            let word = self.b.input(Input::Argument { param, word: index });
            match kind {
                LeafKind::Bool => self.b.fold_with(ScalarOp::Ne, word, 0),
                LeafKind::Float => self.b.bitcast(Scalar::F32, word),
                LeafKind::Int(Int { bits: 64, .. }) => {
                    let high = self.b.input(Input::Argument { param, word: index + 1 });
                    let [low, high] =
                        [word, high].map(|half| self.b.resize(half, Scalar::I64, false));
                    let high = self.b.fold_with(ScalarOp::Shl, high, 32);
                    self.b.or(low, high)
                }
                LeafKind::Int(int) if int.bits < 32 => {
                    let shifted = self.b.fold_with(ScalarOp::UShr, word, (offset % 4 * 8).into());
                    int.ty().wrap(&mut self.b, shifted)
                }
                _ => word,
            }
        })))
    }
}
