//! Settles the size of a launch's work-groups.

use vc4_core::binary::{MAX_GROUP_ITEMS, Signature};
use vc4_core::isa::LANES;

use crate::gpu::firmware::MAX_PROGRAMS;
use crate::range::Grid;
use crate::{Error, Result};

/// The kernel's required size, else the caller's, else one that keeps lanes and QPUs busy.
pub(super) fn size(signature: &Signature, grid: &Grid) -> Result<[u32; 3]> {
    let Some(required) = signature.group_size else {
        return Ok(grid.group.unwrap_or_else(|| pick(grid)));
    };
    if let Some(given) = grid.group.filter(|&given| given != required) {
        return Err(Error::invalid(format!("it needs groups of {required:?}, not {given:?}")));
    }
    if (0..3).any(|axis| !grid.size[axis].is_multiple_of(required[axis])) {
        return Err(Error::invalid(format!(
            "it needs groups of {required:?}, which do not divide the range {:?}",
            grid.size
        )));
    }
    Ok(required)
}

/// Takes from each axis in turn the divisor that fills batches best, and of those the largest.
fn pick(grid: &Grid) -> [u32; 3] {
    let lanes = LANES as u32;
    let most = (grid.items() / MAX_PROGRAMS as u32).clamp(lanes, MAX_GROUP_ITEMS);
    let mut items = 1;
    grid.size.map(|length| {
        let percent_busy = |side: u32| 100 * items * side / (items * side).next_multiple_of(lanes);
        let divisors = (1..=most / items).filter(|&side| length.is_multiple_of(side));
        let side = divisors.max_by_key(|&side| percent_busy(side)).unwrap_or(1);
        items *= side;
        side
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Range;

    #[test]
    fn picked_groups_divide_the_range_and_fill_batches() {
        let pick = |range: Range| pick(&range.check().unwrap());
        assert_eq!(pick(Range::new(1 << 20)), [256, 1, 1]);
        assert_eq!(pick(Range::new(192)), [16, 1, 1]);
        assert_eq!(pick(Range::new(17 * 241)), [241, 1, 1]);
        assert_eq!(pick(Range::new(65537)), [1, 1, 1]);
        assert_eq!(pick(Range::new([2, 4096])), [2, 128, 1]);
    }

    #[test]
    fn a_required_size_is_enforced() {
        let signature = Signature { group_size: Some([8, 1, 1]), ..Signature::default() };
        let size = |range: Range| size(&signature, &range.check().unwrap());
        assert_eq!(size(Range::new(64)).unwrap(), [8, 1, 1]);
        assert!(size(Range::new(64).group(16)).unwrap_err().to_string().contains("not [16, 1, 1]"));
        assert!(size(Range::new(60)).unwrap_err().to_string().contains("do not divide"));
    }
}
