//! Chooses the axis that the lanes run along.
//!
//! It is the first, unless the kernel takes that for the row of its matrices and the second for the
//! column. Each lane would then load from a cache line, and store to a memory row, of its own.

use crate::analysis::affine::{Affines, Atom};
use crate::analysis::sites::sites;
use crate::ir::{Function, Id};
use crate::stages::Domain;

/// Lanes that are at most this many bytes apart share their cache lines well.
const NEAR: u32 = 16;

pub fn choose_lanes(function: &Function, domain: &mut Domain) {
    let &[first, second, ..] = &domain.axes[..] else { return };
    let (e, mut affines, mut scatters) =
        (&function.expressions, Affines::new(function), [false; 2]);
    for site in sites(function).iter().filter(|site| !function.is_private(site.region)) {
        let address = affines.of(site.address);
        if address.terms.iter().any(|term| term.0.opaque().is_some()) {
            return;
        }
        let is_far = |step| e.known(step).is_none_or(|step| step.unsigned_abs() > NEAR);
        for (scatters, axis) in scatters.iter_mut().zip([first, second]) {
            *scatters |= address.coefficient(Atom::Id(Id::Global, axis)).is_some_and(is_far);
        }
    }
    if scatters == [true, false] {
        domain.axes.swap(0, 1);
    }
}
