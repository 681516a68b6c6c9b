//! The set of work-items that a launch runs.

use crate::{Error, Result};

/// The work-items of a launch: a size in one to three dimensions, and optionally a group size and
/// an offset.
///
/// A launcher takes `n`, `[w, h]` or `[w, h, d]` in place of a `Range`. Values are checked at
/// launch: none may be negative, and there may be at most [`Range::MAX_ITEMS`] items.
///
/// ```
/// # use vc4_runtime::Range;
/// let range = Range::new([640, 480]).group([16, 16]).offset([0, 8]);
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Range {
    size: Axes,
    group: Option<Axes>,
    offset: Option<Axes>,
}

impl Range {
    /// The most items in a launch, and the highest position on any axis.
    pub const MAX_ITEMS: usize = i32::MAX as usize;
    /// The most items in a work-group.
    pub const MAX_GROUP_ITEMS: usize = vc4_core::binary::MAX_GROUP_ITEMS as usize;

    /// A range of this size, starting at zero, whose group size the runtime picks.
    pub fn new(size: impl Extent) -> Self {
        Self { size: size.axes(), group: None, offset: None }
    }

    /// Sets the size of a work-group, which must divide the range's on each axis.
    #[must_use]
    pub fn group(self, size: impl Extent) -> Self {
        Self { group: Some(size.axes()), ..self }
    }

    /// Sets the position of the first item.
    #[must_use]
    pub fn offset(self, position: impl Extent) -> Self {
        Self { offset: Some(position.axes()), ..self }
    }

    pub(crate) fn check(&self) -> Result<Grid> {
        let size = self.size.check("range", 1)?;
        if !size.contains(&0) && product(size) > Self::MAX_ITEMS as u128 {
            let limit = Self::MAX_ITEMS;
            return Err(Error::invalid(format!("the range {} has over {limit} items", self.size)));
        }
        let offset = match self.offset {
            Some(offset) => self.check_offset(offset, size)?,
            None => [0; 3],
        };
        let group = self.group.map(|group| self.check_group(group, size)).transpose()?;
        Ok(Grid { dimensions: self.size.count as u32, size, group, offset })
    }

    fn check_offset(&self, axes: Axes, size: [u32; 3]) -> Result<[u32; 3]> {
        self.check_dimensions("offset", axes)?;
        let offset = axes.check("offset", 0)?;
        if (0..3).any(|axis| (offset[axis] + size[axis]) as usize > Self::MAX_ITEMS) {
            return Err(Error::invalid(format!(
                "the range {} at offset {axes} ends past {}",
                self.size,
                Self::MAX_ITEMS
            )));
        }
        Ok(offset)
    }

    fn check_group(&self, axes: Axes, size: [u32; 3]) -> Result<[u32; 3]> {
        self.check_dimensions("group size", axes)?;
        let group = axes.check("group size", 1)?;
        if !(1..=Self::MAX_GROUP_ITEMS as u128).contains(&product(group)) {
            let limit = Self::MAX_GROUP_ITEMS;
            return Err(Error::invalid(format!("a group has 1 to {limit} items, not {axes}")));
        }
        if (0..3).any(|axis| !size[axis].is_multiple_of(group[axis])) {
            return Err(Error::invalid(format!(
                "the group size {axes} does not divide the range {}",
                self.size
            )));
        }
        Ok(group)
    }

    fn check_dimensions(&self, what: &str, axes: Axes) -> Result<()> {
        if axes.count > self.size.count {
            return Err(Error::invalid(format!(
                "the {what} {axes} has more dimensions than the range {}",
                self.size
            )));
        }
        Ok(())
    }
}

impl<E: Extent> From<E> for Range {
    fn from(size: E) -> Self {
        Self::new(size)
    }
}

fn product(size: [u32; 3]) -> u128 {
    size.into_iter().map(u128::from).product()
}

/// A [`Range`] whose values are within its limits. Unused axes have size 1 and offset 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Grid {
    pub dimensions: u32,
    pub size: [u32; 3],
    pub group: Option<[u32; 3]>,
    pub offset: [u32; 3],
}

impl Grid {
    pub fn items(&self) -> u32 {
        product(self.size) as u32
    }

    /// The position of the item with this index, where x runs fastest, as a message gives it.
    pub fn name(&self, index: u32) -> String {
        let [width, height, _] = self.size;
        let within = [index % width, index / width % height, index / width / height];
        let position: [u32; 3] = std::array::from_fn(|axis| self.offset[axis] + within[axis]);
        match &position[..self.dimensions as usize] {
            [x] => x.to_string(),
            axes => format!("{axes:?}"),
        }
    }
}

/// A size or a position: `n`, `[w, h]` or `[w, h, d]`, in `usize`, `u32` or `i32`.
/// It is sealed.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not the size of a range",
    note = "write `n`, `[w, h]` or `[w, h, d]`, in `usize`, `u32` or `i32`"
)]
pub trait Extent {
    #[doc(hidden)]
    fn axes(self) -> Axes;
}

macro_rules! extents {
    ($($number:ty),*) => {$(
        impl Extent for $number {
            fn axes(self) -> Axes {
                [self].axes()
            }
        }
        extents!(@arrays $number: 1 2 3);
    )*};
    (@arrays $number:ty: $($count:literal)*) => {$(
        impl Extent for [$number; $count] {
            fn axes(self) -> Axes {
                let mut values = [0; 3];
                values[..$count].copy_from_slice(&self.map(|value| value as i128));
                Axes { values, count: $count }
            }
        }
    )*};
}
extents!(usize, u32, i32);

/// One to three numbers as the user gave them. Unnameable outside, which seals [`Extent`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Axes {
    values: [i128; 3],
    count: usize,
}

impl Axes {
    fn check(&self, what: &str, unused: u32) -> Result<[u32; 3]> {
        let mut checked = [unused; 3];
        for (checked, &value) in checked.iter_mut().zip(&self.values[..self.count]) {
            if value < 0 {
                return Err(Error::invalid(format!("the {what} {self} is negative")));
            }
            if value > Range::MAX_ITEMS as i128 {
                let limit = Range::MAX_ITEMS;
                return Err(Error::invalid(format!("the {what} {self} is over {limit}")));
            }
            *checked = value as u32;
        }
        Ok(checked)
    }
}

impl std::fmt::Display for Axes {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match &self.values[..self.count] {
            [only] => only.fmt(f),
            several => write!(f, "{several:?}"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn unused_axes_are_filled_in() {
        let grid = Range::new([6u32, 4]).group(3usize).offset([1, 2]).check().unwrap();
        let expected =
            Grid { dimensions: 2, size: [6, 4, 1], group: Some([3, 1, 1]), offset: [1, 2, 0] };
        assert_eq!(grid, expected);
        assert_eq!(Range::new([i32::MAX, i32::MAX, 0]).check().unwrap().size[2], 0);
    }

    #[test]
    fn absurd_values_are_refused_by_name() {
        for (range, message) in [
            (Range::new([4, -1]), "the range [4, -1] is negative"),
            (Range::new(usize::MAX), "is over 2147483647"),
            (Range::new([i32::MAX; 3]), "has over 2147483647 items"),
            (Range::new([65536, 32768]), "has over 2147483647 items"),
            (Range::new(2).offset(i32::MAX), "ends past"),
            (Range::new(2).offset(-2), "the offset -2 is negative"),
            (Range::new(8).group(0), "1 to 256 items, not 0"),
            (Range::new([32, 32]).group([32, 16]), "1 to 256 items, not [32, 16]"),
            (Range::new(10).group(4), "does not divide"),
            (Range::new(8).group([2, 2]), "more dimensions"),
        ] {
            let error = range.check().unwrap_err().to_string();
            assert!(error.contains(message), "{range:?}: {error}");
        }
    }
}
