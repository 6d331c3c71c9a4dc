//! A box of bytes in linear memory, whose arithmetic is known not to overflow.

use std::ops::Range;

use opencl_sys::*;
use trefoil_pipe::{Extent, Layout};

use crate::error::Result;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Region {
    pub layout: Layout,
    pub extent: Extent,
}

impl Region {
    /// Makes a run of `size` bytes, which may be empty.
    pub fn linear(offset: usize, size: usize) -> Result<Self> {
        Self { layout: Layout::linear(offset, size), extent: [size, 1, 1] }.checked()
    }

    /// Makes a box that is not empty. A pitch of zero means that there is no gap.
    pub fn new(
        origin: [usize; 3],
        extent: Extent,
        row_pitch: usize,
        slice_pitch: usize,
    ) -> Result<Self> {
        ensure!(!extent.contains(&0), CL_INVALID_VALUE, "the region {extent:?} is empty");
        let row_pitch = if row_pitch == 0 { extent[0] } else { row_pitch };
        ensure!(
            row_pitch >= extent[0],
            CL_INVALID_VALUE,
            "a row pitch of {row_pitch} is less than a row of {} bytes",
            extent[0]
        );
        let slice = row_pitch.saturating_mul(extent[1]);
        let slice_pitch = if slice_pitch == 0 { slice } else { slice_pitch };
        ensure!(
            slice_pitch >= slice,
            CL_INVALID_VALUE,
            "a slice pitch of {slice_pitch} is less than a slice of {slice} bytes"
        );
        let offset = offset_of(origin, row_pitch, slice_pitch);
        Self { layout: Layout { offset, row_pitch, slice_pitch }, extent }.checked()
    }

    fn checked(self) -> Result<Self> {
        ensure!(
            isize::try_from(self.span().end).is_ok(),
            CL_INVALID_VALUE,
            "the end of the region {:?} at offset {} overflows",
            self.extent,
            self.layout.offset
        );
        Ok(self)
    }

    pub fn is_empty(self) -> bool {
        self.extent[0] == 0
    }

    /// The range from the first byte to the last, with the gaps.
    pub fn span(self) -> Range<usize> {
        let ([width, rows, slices], layout) = (self.extent, self.layout);
        let len = offset_of([width, rows - 1, slices - 1], layout.row_pitch, layout.slice_pitch);
        layout.offset..layout.offset.saturating_add(len)
    }

    pub fn has_gaps(self) -> bool {
        self.span().len() != self.extent.iter().product::<usize>()
    }

    /// The same box in memory that starts `offset` bytes earlier.
    pub fn shifted(mut self, offset: usize) -> Self {
        self.layout.offset += offset;
        self
    }

    /// The box's runs of bytes, in rising order.
    pub fn runs(self) -> impl Iterator<Item = Range<usize>> + Clone {
        let [len, rows, slices] =
            if self.has_gaps() { self.extent } else { [self.span().len(), 1, 1] };
        let layout = self.layout;
        (0..rows * slices).map(move |index| {
            let start =
                layout.offset + index / rows * layout.slice_pitch + index % rows * layout.row_pitch;
            start..start + len
        })
    }

    /// Whether any byte is in both.
    pub fn overlaps(self, other: Self) -> bool {
        let (span, other_span) = (self.span(), other.span());
        if span.start.max(other_span.start) >= span.end.min(other_span.end) {
            return false;
        }
        let mut others = other.runs().peekable();
        self.runs().any(|run| {
            while others.next_if(|other| other.end <= run.start).is_some() {}
            others.peek().is_some_and(|other| other.start < run.end)
        })
    }
}

/// The offset of a point in a box. The result saturates if it is too large.
fn offset_of([x, y, z]: [usize; 3], row_pitch: usize, slice_pitch: usize) -> usize {
    x.saturating_add(y.saturating_mul(row_pitch)).saturating_add(z.saturating_mul(slice_pitch))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn boxes_overlap_only_if_they_share_a_byte() {
        let at = |origin| Region::new(origin, [4, 2, 2], 8, 32).unwrap();
        let first = at([0, 0, 0]);
        assert!(!first.overlaps(at([4, 0, 0])), "side by side");
        assert!(!first.overlaps(at([0, 2, 0])), "between the slices");
        assert!(first.overlaps(at([3, 1, 1])));
        assert!(first.overlaps(at([5, 0, 0])), "a row runs on into the next");
        assert!(!Region::linear(2, 0).unwrap().overlaps(first), "nothing overlaps nothing");
    }

    #[test]
    fn overflow_is_an_error() {
        assert!(Region::linear(usize::MAX, 2).is_err());
        assert!(Region::new([0, 1 << 61, 0], [1, 1, 1], 8, 0).is_err());
        assert!(Region::new([0; 3], [1 << 32, 1 << 32, 1], 0, 0).is_err());
    }
}
