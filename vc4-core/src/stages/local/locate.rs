//! Works out which item of a group stores to an address of local memory.

use crate::analysis::affine::{Affine, Affines, Atom};
use crate::analysis::overlap::never_overlap;
use crate::ir::ScalarOp::*;
use crate::ir::{Builder, Expr, Function, Id, Rewrite, Rewriter, Value, polynomial, rewrite};

/// What a store's address is made of, besides what the whole group shares.
#[derive(Clone, Copy)]
pub struct AddressTerm {
    pub atom: Atom,
    pub pitch: Expr,
    /// How many values the atom takes.
    pub count: Expr,
}

/// A sum of multiples of ids and of other values of the function under construction.
pub fn form_of(b: &Builder, value: Value) -> Affine {
    Affines::new(&b.function).of(value)
}

/// Writes anew each sum whose quotients and remainders make up a whole again.
pub fn rejoin(function: &Function) -> Function {
    struct Rejoin<'a>(Affines<'a>);
    impl Rewrite for Rejoin<'_> {
        fn inst(&mut self, rewriter: &mut Rewriter, value: Value) -> Value {
            let (data, form) = (&rewriter.old[value], self.0.of(value));
            let is_plain =
                |form: &Affine| form.terms.iter().all(|term| matches!(term.0, Atom::Id(..)));
            let has_pieces = data.args.iter().any(|&arg| !is_plain(&self.0.of(arg)));
            if data.op == Add.into() && has_pieces && is_plain(&form) {
                return form.emit(&mut rewriter.new);
            }
            rewriter.copy_inst(value)
        }
    }
    rewrite(function, &mut Rejoin(Affines::new(function)))
}

/// The value of each term's atom that makes their sum `rest`, and whether there are such values.
/// `None` if there are plainly none. It assumes that each pitch spans the terms with smaller ones.
pub fn solve(
    b: &mut Builder,
    terms: &[AddressTerm],
    mut rest: Affine,
    bytes: u32,
) -> Option<(Vec<(Atom, Affine)>, Value)> {
    let e = &b.cpu().clone();
    let mut terms = terms.to_vec();
    // A pitch that only the launch knows is taken to be a row's, and a later axis to lie further out.
    terms.sort_by_key(|term| (e.known(term.pitch).map_or(u32::MAX, i32::unsigned_abs), term.atom));
    for pair in terms.windows(2) {
        let [inner, outer] = [pair[0], pair[1]].map(|term| magnitude(b, term.pitch));
        let is_local = matches!(pair[0].atom, Atom::Id(Id::Local, _));
        // In this form, range analysis learns how large a group can be.
        let bound = e.known(outer).zip(e.known(inner)).filter(|_| is_local);
        b.function.assume(match bound {
            Some((outer, inner)) => e.calc(ULe, pair[0].count, outer / inner),
            None => e.calc(SLe, e.calc(Mul, e.wide(inner), e.wide(pair[0].count)), e.wide(outer)),
        });
    }
    let levels: Vec<_> = terms.iter().map(|term| (term.pitch, term.count)).collect();
    b.function.assume(never_overlap(&levels[..levels.len().min(1)], bytes, e));

    // A term that runs backward is counted from its other end.
    for term in terms.iter().filter(|term| is_backward(b, term.pitch)) {
        let reach = polynomial::mul(e, term.pitch, polynomial::sub(e, term.count, 1));
        rest.constant = polynomial::sub(e, rest.constant, reach);
    }
    // Counted in the smallest pitch, a quotient and a remainder can later be joined again.
    let known: Option<Vec<_>> = terms.iter().map(|term| e.known(term.pitch)).collect();
    if let Some(pitches @ [unit, _, ..]) = known.as_deref()
        && *unit > 1
        && pitches.iter().all(|pitch| pitch % unit == 0)
        && let (scaled, spare) = divide(b, &rest, e.int(*unit))
        && spare == Affine::launch(e.int(0))
    {
        terms.iter_mut().zip(pitches).for_each(|(term, pitch)| term.pitch = e.int(pitch / unit));
        rest = scaled;
    }
    let (mut solution, mut exists) = (Vec::new(), b.bool(true));
    for term in terms.iter().rev() {
        let (pitch, quotient);
        pitch = magnitude(b, term.pitch);
        (quotient, rest) = divide(b, &rest, pitch);
        let (position, count) = (quotient.emit(b), b.launch(term.count));
        let is_inside = b.op(ULt, &[position, count]);
        exists = b.and(exists, is_inside);
        let last = Affine::launch(polynomial::sub(e, term.count, 1));
        solution.push((
            term.atom,
            if is_backward(b, term.pitch) { last.minus(&quotient, e) } else { quotient },
        ));
    }
    if rest.as_launch().and_then(|rest| e.known(rest)).is_some_and(|rest| rest != 0) {
        return None;
    }
    let rest = rest.emit(b);
    let is_exact = b.op_with(Eq, rest, 0);
    Some((solution, b.and(exists, is_exact)))
}

fn is_backward(b: &Builder, pitch: Expr) -> bool {
    b.cpu().known(pitch).is_some_and(|pitch| pitch < 0)
}

fn magnitude(b: &mut Builder, pitch: Expr) -> Expr {
    if is_backward(b, pitch) {
        return polynomial::sub(b.cpu(), 0, pitch);
    }
    b.function.assume(b.cpu().calc(SLt, 0, pitch));
    pitch
}

/// The quotient, rounded down, and the remainder. Terms that plainly divide stay terms.
fn divide(b: &mut Builder, dividend: &Affine, divisor: Expr) -> (Affine, Affine) {
    let e = &b.cpu().clone();
    let exactly = |factor| polynomial::cofactor(e, factor, divisor);
    let (launch, number) = polynomial::split_constant(e, dividend.constant);
    let (whole, spare) =
        e.known(divisor).map_or((0, number), |by| (number.div_euclid(by), number.rem_euclid(by)));
    let (mut quotient, mut rest) = (Affine::launch(e.int(whole)), Affine::launch(e.int(spare)));
    for &(atom, factor) in &dividend.terms {
        match exactly(factor) {
            Some(factor) => quotient.terms.push((atom, factor)),
            None => rest.terms.push((atom, factor)),
        }
    }
    match launch.map(|launch| (launch, exactly(launch))) {
        Some((_, Some(part))) => quotient.constant = polynomial::add(e, quotient.constant, part),
        Some((launch, None)) => rest.constant = polynomial::add(e, rest.constant, launch),
        None => {}
    }
    if rest
        .as_launch()
        .and_then(|rest| e.known(rest))
        .is_some_and(|rest| rest == 0 || e.known(divisor).is_some())
    {
        return (quotient, rest);
    }
    let (left, by) = (rest.emit(b), b.launch(divisor));
    let (more, remainder) = match e.known(divisor).filter(|divisor| divisor.count_ones() == 1) {
        Some(power) => {
            (b.op_with(SShr, left, power.ilog2().into()), b.op_with(And, left, (power - 1).into()))
        }
        None => {
            let (toward_zero, remainder) = (b.op(SDiv, &[left, by]), b.op(SRem, &[left, by]));
            let borrow = b.op_with(SShr, remainder, (i32::BITS - 1).into());
            let wrapped = b.and(borrow, by);
            (b.add(toward_zero, borrow), b.add(remainder, wrapped))
        }
    };
    (quotient.plus(&form_of(b, more), e), form_of(b, remainder))
}
