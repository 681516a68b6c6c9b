//! Indexing, subslices, and the methods of arrays and slices.

use vc4_core::binary::Format;
use vc4_core::builtins::Folding;
use vc4_core::ir::{ScalarOp, Value};

use super::call::MethodCall;
use super::iterator::{ItemSource, Sequence};
use super::layout::leaf_count;
use super::place::RustPlace;
use super::{Flow, Leaf, Lowerer, val};
use crate::methods::{ArrayMethod, SliceMethod, SortKey};
use crate::tree::{Comparison, Expr, RangeEnds};
use crate::types::{Head, Ty};

fn with_places(message: &'static str) -> Format {
    message.parse().expect("our own messages are well formed")
}

fn bad_range() -> Format {
    with_places("slice range out of range: the length is {u32} but the range is {u32}..{u32}")
}

impl Lowerer<'_, '_> {
    /// The length of an array or a slice.
    pub(super) fn length(&mut self, place: &RustPlace, ty: &Ty) -> Value {
        match place {
            RustPlace::Slice { length, .. } => *length,
            _ => self.b.int(ty.length().unwrap_or(0) as i32),
        }
    }

    pub(super) fn element(&mut self, whole: &RustPlace, ty: &Ty, index: Value) -> Flow<RustPlace> {
        if let (Head::Array, Some(position)) = (ty.head(), self.known(index))
            && Some(position as usize) < ty.length()
        {
            return self.part(whole, ty, position as usize);
        }
        let first = self.address(whole);
        let pointer = self.element_pointer(first, ty.inner(), index);
        Ok(RustPlace::Memory { pointer, is_frozen: whole.is_frozen() })
    }

    pub(super) fn checked_element(
        &mut self,
        whole: &RustPlace,
        ty: &Ty,
        index: Value,
    ) -> Flow<RustPlace> {
        let length = self.length(whole, ty);
        let message =
            || with_places("index out of range: the length is {u32} but the index is {u32}");
        self.check_with(message, &[length, index], |this| {
            this.b.fold(ScalarOp::ULt, index, length)
        });
        self.element(whole, ty, index)
    }

    /// The elements of `slice` from `start` to `end`.
    fn cut(&mut self, slice: &RustPlace, element: &Ty, start: Value, end: Value) -> RustPlace {
        let first = self.address(slice);
        let pointer = self.element_pointer(first, element, start);
        RustPlace::Slice { pointer, length: self.b.fold(ScalarOp::Sub, end, start) }
    }

    /// The subslice, whether its bounds are valid, and the length with those bounds.
    fn bounded(
        &mut self,
        base: &Expr,
        bounds: &RangeEnds,
        mutable: bool,
    ) -> Flow<(RustPlace, Value, [Value; 3])> {
        let slice = self.place(base, mutable)?;
        let (zero, length) = (self.b.int(0), self.length(&slice, &base.ty));
        let start = bounds.start.as_ref().map_or(Ok(zero), |start| self.scalar_expr(start))?;
        let written = bounds.end.as_ref().map_or(Ok(length), |end| self.scalar_expr(end))?;
        let end = self.b.fold_with(ScalarOp::Add, written, bounds.inclusive.into());
        let is_inside = self.b.fold(
            if bounds.inclusive { ScalarOp::ULt } else { ScalarOp::ULe },
            written,
            length,
        );
        let is_ordered = self.b.fold(ScalarOp::ULe, start, end);
        Ok((
            self.cut(&slice, base.ty.inner(), start, end),
            self.b.fold(ScalarOp::And, is_inside, is_ordered),
            [length, start, end],
        ))
    }

    pub(super) fn subslice(
        &mut self,
        base: &Expr,
        bounds: &RangeEnds,
        mutable: bool,
        whole: &Expr,
    ) -> Flow<RustPlace> {
        let (slice, is_valid, words) = self.bounded(base, bounds, mutable)?;
        self.at(whole.span);
        self.check_with(bad_range, &words, |_| is_valid);
        Ok(slice)
    }

    pub(super) fn try_subslice(&mut self, base: &Expr, bounds: &RangeEnds) -> Flow {
        let (slice, is_valid, _) = self.bounded(base, bounds, false)?;
        Ok([val([is_valid]), slice.borrow()].concat())
    }

    pub(super) fn swap(&mut self, a: &RustPlace, b: &RustPlace, ty: &Ty) -> Flow<()> {
        let (first, second) = (self.load(a, ty)?, self.load(b, ty)?);
        self.store(a, ty, second)?;
        self.store(b, ty, first)
    }

    pub(super) fn array_method(&mut self, method: ArrayMethod, call: &MethodCall) -> Flow {
        let length = call.ty().peeled().length().unwrap_or(0);
        if method == ArrayMethod::Len {
            return Ok(val([self.b.int(length as i32)]));
        }
        let size = leaf_count(call.ty().inner());
        self.build_array(call.result, &call.args[1], |_, at| {
            call.args[0][at * size..][..size].to_vec()
        })
    }

    pub(super) fn array_from_fn(&mut self, call: &MethodCall) -> Flow {
        self.build_array(call.result, &call.args[0], |this, at| val([this.b.int(at as i32)]))
    }

    /// Calls the closure once for each element, with no loop.
    fn build_array(
        &mut self,
        ty: &Ty,
        closure: &[Leaf],
        argument: impl Fn(&mut Self, usize) -> Vec<Leaf>,
    ) -> Flow {
        let mut array = Vec::with_capacity(self.leaves(ty)?.len());
        for position in 0..ty.length().unwrap_or(0) {
            let argument = argument(self, position);
            array.extend(self.call_closure(closure, vec![argument])?);
        }
        Ok(array)
    }

    pub(super) fn slice_method(&mut self, method: SliceMethod, call: &MethodCall) -> Flow {
        use SliceMethod::*;
        let (slice, ty) = (self.dereference(&call.args[0])?, call.ty().inner());
        let (length, zero) = (self.length(&slice, ty), self.b.int(0));
        let operand = |this: &Self, position: usize| this.scalar(&call.args[position]);
        match method {
            Len => Ok(val([length])),
            IsEmpty => Ok(val([self.b.fold(ScalarOp::Eq, length, zero)])),
            AsSlice => Ok(slice.borrow()),
            Get | GetMut | First | Last => {
                let index = match method {
                    First => zero,
                    Last => self.b.fold_with(ScalarOp::Sub, length, 1),
                    _ => operand(self, 1)?,
                };
                let is_inside = self.b.fold(ScalarOp::ULt, index, length);
                Ok([val([is_inside]), self.element(&slice, ty, index)?.borrow()].concat())
            }
            SplitAt | SplitAtMut => {
                let middle = operand(self, 1)?;
                self.check_with(bad_range, &[length, zero, middle], |this| {
                    this.b.fold(ScalarOp::ULe, middle, length)
                });
                let halves = [(zero, middle), (middle, length)];
                Ok(halves
                    .map(|(start, end)| self.cut(&slice, ty.inner(), start, end).borrow())
                    .concat())
            }
            Contains => self.contains(&slice, ty, &call.args[1]),
            Swap => {
                let a = self.checked_element(&slice, ty, operand(self, 1)?)?;
                let b = self.checked_element(&slice, ty, operand(self, 2)?)?;
                self.swap(&a, &b, ty.inner()).map(|()| Vec::new())
            }
            Fill | Reverse | CopyFromSlice => {
                self.rewrite(method, &slice, ty, call).map(|()| Vec::new())
            }
            Iter | IterMut => self.iterate(call),
            Sort => self.sort(SortKey::Itself, &slice, call).map(|()| Vec::new()),
            SortBy => self.sort(SortKey::Comparison, &slice, call).map(|()| Vec::new()),
            SortByKey => self.sort(SortKey::Function, &slice, call).map(|()| Vec::new()),
            Windows | Chunks | ChunksMut | ChunksExact | ChunksExactMut => {
                self.pieces(method, &slice, ty, operand(self, 1)?)
            }
        }
    }

    /// `try_into` an array, or a reference to one.
    pub(super) fn slice_as_array(&mut self, call: &MethodCall) -> Flow {
        let (slice, ty) = (self.dereference(&call.args[0])?, call.result.inner());
        let Some(wanted) = ty.peeled().length().filter(|_| ty.peeled().head() == Head::Array)
        else {
            return self.refuse("in a kernel a slice converts only to an array");
        };
        let (array, length) =
            (RustPlace::memory(self.address(&slice)), self.length(&slice, call.ty().inner()));
        let fits = self.b.fold_with(ScalarOp::Eq, length, wanted as i128);
        if ty.is_ref() {
            return Ok([val([fits]), array.borrow()].concat());
        }
        let loaded = |this: &mut Self| this.load(&array, ty).map(|value| this.some(value));
        self.choose(fits, loaded, |this| this.zero(call.result))
    }

    fn contains(&mut self, slice: &RustPlace, ty: &Ty, wanted: &[Leaf]) -> Flow {
        let (length, wanted) =
            (self.length(slice, ty), self.load(&self.dereference(wanted)?, ty.inner())?);
        let no = self.b.bool(false);
        let found = self.variable(no);
        self.count_to(length, |this, index| {
            let element = this.element(slice, ty, index)?;
            let element = this.load(&element, ty.inner())?;
            let equal = this.compare_values(Comparison::Equal, ty.inner(), &element, &wanted)?;
            let earlier = this.b.get(found);
            let either = this.b.or(earlier, equal);
            this.b.set(found, either);
            Ok(())
        })?;
        Ok(val([self.b.get(found)]))
    }

    /// The methods that change every element.
    fn rewrite(
        &mut self,
        method: SliceMethod,
        slice: &RustPlace,
        ty: &Ty,
        call: &MethodCall,
    ) -> Flow<()> {
        let length = self.length(slice, ty);
        match method {
            SliceMethod::Fill => self.count_to(length, |this, index| {
                let element = this.element(slice, ty, index)?;
                this.store(&element, ty.inner(), call.args[1].clone())
            }),
            SliceMethod::Reverse => {
                let (half, last) = (
                    self.b.fold_with(ScalarOp::UShr, length, 1),
                    self.b.fold_with(ScalarOp::Sub, length, 1),
                );
                self.count_to(half, |this, index| {
                    let mirrored = this.b.fold(ScalarOp::Sub, last, index);
                    let (a, b) =
                        (this.element(slice, ty, index)?, this.element(slice, ty, mirrored)?);
                    this.swap(&a, &b, ty.inner())
                })
            }
            _ => {
                let source = self.dereference(&call.args[1])?;
                let given = self.length(&source, ty);
                let message = || with_places("the slices' lengths differ: {u32} and {u32}");
                self.check_with(message, &[length, given], |this| {
                    this.b.fold(ScalarOp::Eq, length, given)
                });
                let [to, from] = [slice, &source].map(|place| self.address(place));
                self.copy_elements(to, from, ty.inner(), length)
            }
        }
    }

    fn pieces(&mut self, method: SliceMethod, slice: &RustPlace, ty: &Ty, size: Value) -> Flow {
        self.check("the size must not be zero", |this| this.b.fold_with(ScalarOp::Ne, size, 0));
        let (first, length) = (self.address(slice), self.length(slice, ty));
        let (count, stride, limit) = match method {
            SliceMethod::Windows => {
                let overlap = self.b.fold_with(ScalarOp::Sub, size, 1);
                let overlap = self.b.fold(ScalarOp::UMin, overlap, length);
                (self.b.fold(ScalarOp::Sub, length, overlap), self.b.int(1), None)
            }
            SliceMethod::Chunks | SliceMethod::ChunksMut => {
                (self.div_ceil(length, size), size, Some(length))
            }
            _ => (self.b.fold(ScalarOp::UDiv, length, size), size, None),
        };
        let source = ItemSource::Pieces { first, element: ty.inner().clone(), stride, size, limit };
        Ok(Sequence::of(self.extent(count), source).into_value())
    }
}
