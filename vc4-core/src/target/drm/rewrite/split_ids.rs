//! Makes an index affine that takes an id apart with `/`, `%`, shifts or masks.
//!
//! ```text
//! store y + 2 * i - (i & (span - 1))    =>    high = coordinate 0..size / span
//!                                             low = coordinate 0..span
//!                                             store y + 2 * span * high + low
//! ```
//!
//! Leaves: a function that serves only for the passes of these stores, since only they can give the
//! coordinates their values. Its accesses keep their order.

use cranelift_entity::EntitySet;

use super::arithmetic::{SMALL_LAUNCH, as_arithmetic, may_be_arithmetic};
use super::item_if;
use crate::analysis::affine::{Affine, Affines, Atom};
use crate::analysis::sites::sites;
use crate::ir::ScalarOp::*;
use crate::ir::{
    Axis, Builder, Expr, Function, Id, Input, Lane, Op, Rewrite, Rewriter, Type, Value, polynomial,
};

/// An index is rewritten at most this often.
const MAX_STEPS: usize = 8;

/// A quotient or a remainder of an id, or of a coordinate.
#[derive(Clone, Copy)]
struct IdPiece {
    whole: Atom,
    divisor: Expr,
    part: Part,
    /// What a launch must satisfy for it to be that.
    condition: Expr,
}

#[derive(Clone, Copy, PartialEq)]
enum Part {
    Quotient,
    Remainder,
    /// The whole, less the remainder.
    RoundedDown,
}

/// `stores` are numbers of sites. `None` if none of their indices has such a piece.
pub fn split_ids(function: &Function, stores: &[usize]) -> Option<Function> {
    let first = split_once(function, stores);
    std::iter::successors(first, |split| split_once(split, stores)).take(MAX_STEPS).last()
}

fn split_once(function: &Function, stores: &[usize]) -> Option<Function> {
    let (e, sites, mut affines) = (&function.expressions, sites(function), Affines::new(function));
    let terms: Vec<_> =
        stores.iter().flat_map(|&store| affines.of(sites[store].address).terms).collect();
    let mut pending: Vec<_> = terms.iter().filter_map(|term| term.0.opaque()).collect();
    let mut pieces = Vec::new();
    let mut seen = EntitySet::new();
    while let Some(value) = pending.pop() {
        if !seen.insert(value) {
            continue;
        }
        if let Some(plain) = as_arithmetic(value, &mut affines) {
            return Some(plain);
        }
        match IdPiece::of(value, &mut affines) {
            Some(piece) => pieces.push(piece),
            // In `i / w % h`, the inner piece comes first.
            None if divides(function[value].op) => pending.push(function[value].args[0]),
            None if may_be_arithmetic(function[value].op) => {
                let terms = function[value].args.iter().flat_map(|&arg| affines.of(arg).terms);
                pending.extend(terms.filter_map(|term| term.0.opaque()));
            }
            None => {}
        }
    }
    let finest =
        pieces.into_iter().min_by_key(|piece| e.evaluate(piece.divisor, SMALL_LAUNCH.inputs()))?;

    let size = finest.whole.axis_size(function)?;
    let mut rewriter = Rewriter::new(function);
    let b = &mut rewriter.new;
    b.function.assume(e.calc(SLt, 0, finest.divisor));
    let counts = [e.div_ceil(size, finest.divisor), e.calc(SMin, finest.divisor, size)];
    let [high, low] = counts.map(|count| {
        let (zero, last) = (b.int(0), b.launch(polynomial::sub(e, count, 1)));
        b.lane(Lane::Coordinate, &[zero, zero, last])
    });
    let (divisor, end) = (b.launch(finest.divisor), b.launch(size));
    let whole = b.scaled(high, divisor, low);
    let exists = b.op(SLt, &[whole, end]);
    Some(item_if(rewriter, exists, &mut SplitIds { affines, finest, high, low, whole }))
}

fn divides(op: Op) -> bool {
    matches!(op, Op::Scalar(UDiv | SDiv | URem | SRem | UShr | SShr | And))
}

impl IdPiece {
    fn of(value: Value, affines: &mut Affines) -> Option<Self> {
        let (function, e) = (affines.function, &affines.function.expressions);
        let data = &function[value];
        let (Op::Scalar(op), &[left, right], true) =
            (data.op, &data.args[..], divides(data.op) && data.ty == Type::I32)
        else {
            return None;
        };
        let operand = affines.of(right).as_launch()?;
        let (whole, is_plain) = plain_id(&affines.of(left), function)?;
        let (part, divisor) = match op {
            UDiv | SDiv => (Part::Quotient, operand),
            URem | SRem => (Part::Remainder, operand),
            UShr | SShr => (Part::Quotient, e.calc(Shl, 1, operand)),
            _ if (e.evaluate(operand, SMALL_LAUNCH.inputs()) as i32) < 0 => {
                (Part::RoundedDown, polynomial::sub(e, 0, operand))
            }
            _ => (Part::Remainder, polynomial::add(e, operand, 1)),
        };
        let is_power = e.calc(Eq, e.calc(And, divisor, e.calc(Sub, divisor, 1)), 0);
        let condition = e.all([is_plain].into_iter().chain((op == And).then_some(is_power)));
        (e.constant(condition) != Some(0)).then_some(Self { whole, divisor, part, condition })
    }
}

/// The id or coordinate that a form is, under a condition: an item's linear index is its `x` if
/// the range is a line.
fn plain_id(form: &Affine, function: &Function) -> Option<(Atom, Expr)> {
    let e = &function.expressions;
    let (&(atom, factor), others) = form.terms.split_first()?;
    let is_axis = atom.axis_size(function).is_some();
    let is_flat = |term: &(Atom, Expr)| match term.0 {
        Atom::Id(Id::Global, axis @ (Axis::Y | Axis::Z)) => {
            Some(e.calc(Eq, Input::GlobalSize(axis), 1))
        }
        _ => None,
    };
    let flat: Vec<_> = others.iter().map(is_flat).collect::<Option<_>>()?;
    (is_axis && e.known(factor) == Some(1) && e.known(form.constant) == Some(0))
        .then(|| (atom, e.all(flat)))
}

struct SplitIds<'a> {
    affines: Affines<'a>,
    finest: IdPiece,
    high: Value,
    low: Value,
    whole: Value,
}

impl SplitIds<'_> {
    /// A piece of the same whole, whose divisor is a multiple of the finest.
    fn piece(&mut self, b: &mut Builder, value: Value) -> Option<Value> {
        let e = &self.affines.function.expressions;
        let piece =
            IdPiece::of(value, &mut self.affines).filter(|it| it.whole == self.finest.whole)?;
        let rest = polynomial::cofactor(e, piece.divisor, self.finest.divisor)?;
        let product = e.calc(Mul, e.wide(rest), e.wide(self.finest.divisor));
        let fits = [e.calc(SLt, 0, rest), e.calc(SLe, product, i32::MAX)];
        b.function.assume_all(fits.into_iter().chain([piece.condition]));
        let (finest, divisor) = (b.launch(self.finest.divisor), b.launch(piece.divisor));
        let (quotient, remainder) = if e.known(rest) == Some(1) {
            (self.high, self.low)
        } else {
            let rest = b.launch(rest);
            let middle = b.op(URem, &[self.high, rest]);
            (b.op(UDiv, &[self.high, rest]), b.scaled(middle, finest, self.low))
        };
        Some(match piece.part {
            Part::Quotient => quotient,
            Part::Remainder => remainder,
            Part::RoundedDown => b.mul(quotient, divisor),
        })
    }
}

impl Rewrite for SplitIds<'_> {
    fn inst(&mut self, rewriter: &mut Rewriter, value: Value) -> Value {
        let b = &mut rewriter.new;
        match (rewriter.old[value].op, self.finest.whole) {
            (_, Atom::Opaque(whole)) if whole == value => self.whole,
            (Op::Id(id, axis), Atom::Id(split, along)) if axis == along => {
                match split {
                    Id::Global => b.id_from_global(id, axis, self.whole),
                    _ => b.id_from_parts(id, axis, |b, id| {
                        if id == split { self.whole } else { b.id(id, axis) }
                    }),
                }
            }
            _ => self.piece(b, value).unwrap_or_else(|| rewriter.copy_inst(value)),
        }
    }
}
