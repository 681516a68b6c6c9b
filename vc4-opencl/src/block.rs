//! The bytes that a transfer touches: rows of one length, in slices.

use std::ops::Range;

use opencl_sys::CL_INVALID_VALUE;

use crate::error::{Result, ensure};

#[derive(Clone, Copy, Debug)]
pub struct Block {
    start: usize,
    /// One past its last byte.
    end: usize,
    /// Bytes in a row, rows in a slice, and slices.
    size: [usize; 3],
    /// From one row to the next, and from one slice to the next.
    pub pitches: [usize; 2],
}

impl Block {
    /// One row.
    pub fn line(offset: usize, bytes: usize) -> Result<Self> {
        Self::new([offset, 0, 0], [bytes, 1, 1], [0, 0])
    }

    /// A pitch of zero leaves no gaps.
    pub fn new(origin: [usize; 3], size: [usize; 3], pitches: [usize; 2]) -> Result<Self> {
        ensure(!size.contains(&0), CL_INVALID_VALUE)?;
        let pitch = |given, least: Option<usize>| match given {
            0 => least,
            _ => least.filter(|&least| given >= least).and(Some(given)),
        };
        let checked = || {
            let row = pitch(pitches[0], Some(size[0]))?;
            let slice = pitch(pitches[1], row.checked_mul(size[1]))?;
            let offset = |[x, y, z]: [usize; 3]| {
                y.checked_mul(row)?.checked_add(z.checked_mul(slice)?)?.checked_add(x)
            };
            let start = offset(origin).filter(|_| slice.is_multiple_of(row))?;
            let end = start.checked_add(offset([size[0], size[1] - 1, size[2] - 1])?)?;
            Some(Self { start, end, size, pitches: [row, slice] })
        };
        checked().ok_or(CL_INVALID_VALUE)
    }

    /// From its first byte to its last.
    pub fn span(&self) -> Range<usize> {
        self.start..self.end
    }

    /// The same bytes, counted from `origin` bytes earlier.
    pub fn shifted(self, origin: usize) -> Self {
        Self { start: origin + self.start, end: origin + self.end, ..self }
    }

    pub fn has_gaps(&self) -> bool {
        self.span().len() != self.size.iter().product()
    }

    /// In rising order.
    pub fn rows(self) -> impl Iterator<Item = Range<usize>> {
        let ([bytes, rows, slices], [row_pitch, slice_pitch]) = (self.size, self.pitches);
        (0..slices * rows).map(move |row| {
            let start = self.start + row / rows * slice_pitch + row % rows * row_pitch;
            start..start + bytes
        })
    }

    pub fn overlaps(self, other: Self) -> bool {
        let mut others = other.rows().peekable();
        self.rows().any(|row| {
            while others.next_if(|other| other.end <= row.start).is_some() {}
            others.peek().is_some_and(|other| other.start < row.end)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rows_follow_the_pitches() {
        let block = Block::new([1, 1, 1], [2, 2, 2], [10, 100]).unwrap();
        assert_eq!(block.rows().collect::<Vec<_>>(), [111..113, 121..123, 211..213, 221..223]);
        assert_eq!(block.span(), 111..223);
    }

    #[test]
    fn columns_side_by_side_do_not_overlap() {
        let column = |x| Block::new([x, 0, 0], [4, 5, 1], [10, 0]).unwrap();
        let overlaps = [0, 3, 4, 6, 7, 43, 44].map(|x| column(0).overlaps(column(x)));
        assert_eq!(overlaps, [true, true, false, false, true, true, false]);
    }

    #[test]
    fn empty_crowded_and_vast_blocks_are_refused() {
        for (origin, size, pitches) in [
            ([0; 3], [4, 0, 1], [0, 0]),
            ([0; 3], [4, 2, 2], [3, 0]),
            ([0; 3], [4, 2, 2], [4, 4]),
            ([0; 3], [4, 2, 2], [4, 9]),
            ([usize::MAX, 0, 0], [1, 1, 1], [0, 0]),
            ([0; 3], [2, 2, usize::MAX], [0, 0]),
        ] {
            assert_eq!(Block::new(origin, size, pitches).unwrap_err(), CL_INVALID_VALUE);
        }
    }
}
