//! Reads, writes, copies and fills: their staging, and the choice of an engine.

use std::ops::Range;
use std::sync::Arc;

use trefoil_pipe::{Context, Extent, HostMemory, Layout, Result, Transfer};
use trefoil_winsys_amdgpu::Buffer;

use crate::batch::Readback;
use crate::context::AmdContext;
use crate::estimate::Probe;
use crate::footprint::Use;
use crate::shape::Shape;

/// A transfer is recorded in pieces of at most this many bytes and rows.
const PIECE_SIZE: usize = 4 << 20;
const PIECE_ROWS: usize = 4096;
/// The most bytes of a repeated pattern that are staged.
const PATTERN_RUN: usize = 64 << 10;

/// A round of a transfer is this many bytes, or this many rows.
const ROUND_SIZE: usize = 64 << 10;
const ROUND_ROWS: usize = 16;
/// The bytes that one lane of PCIe 1 moves in a second.
pub const SLOWEST_BUS: f32 = 250e6;
pub const ROUND_PRIOR: f32 = ROUND_SIZE as f32 / SLOWEST_BUS;

impl AmdContext {
    pub fn record_write(
        &mut self,
        to: &Arc<Buffer>,
        from: &HostMemory,
        transfer: Transfer,
    ) -> Result<()> {
        self.finish_uses_of(host_span(from, transfer.from, transfer.extent))?;
        if let Some(to) = to.host().filter(|_| self.is_idle()) {
            to.copy_from(from, transfer);
            return Ok(());
        }
        let by_sdma = self.chooses_sdma(to, transfer.extent);
        for piece in pieces(transfer) {
            let (packed, size) = packed(piece.extent);
            let staging = self.stage_transfer(size, by_sdma)?;
            staging.host.copy_from(from, Transfer { to: packed, ..piece });
            let piece = Transfer { from: Layout { offset: staging.offset(), ..packed }, ..piece };
            if by_sdma {
                self.copy_by_sdma(to, &staging.buffer, piece, None)?;
            } else {
                self.record_copy(to, &staging.buffer, piece)?;
            }
        }
        Ok(())
    }

    pub fn record_read(
        &mut self,
        to: &HostMemory,
        from: &Arc<Buffer>,
        transfer: Transfer,
    ) -> Result<()> {
        if let Some(from) = from.host().filter(|_| self.is_idle()) {
            to.copy_from(&from, transfer);
            return Ok(());
        }
        // SDMA's readbacks may overtake earlier commands.
        let by_sdma = self.chooses_sdma(from, transfer.extent);
        if by_sdma {
            self.finish_uses_of(host_span(to, transfer.to, transfer.extent))?;
        }
        for piece in pieces(transfer) {
            let (packed, size) = packed(piece.extent);
            let staging = self.stage_transfer(size, by_sdma)?;
            let (buffer, staged) =
                (staging.buffer.clone(), Layout { offset: staging.offset(), ..packed });
            let transfer = Transfer { from: packed, ..piece };
            let readback = Readback { to: to.clone(), from: staging, transfer };
            if by_sdma {
                self.copy_by_sdma(&buffer, from, Transfer { to: staged, ..piece }, Some(readback))?;
            } else {
                self.record_copy(&buffer, from, Transfer { to: staged, ..piece })?;
                self.batch.readbacks.push(readback);
            }
            self.awaiting_readback.insert(host_span(to, piece.to, piece.extent));
        }
        Ok(())
    }

    pub fn record_copy(
        &mut self,
        to: &Arc<Buffer>,
        from: &Arc<Buffer>,
        transfer: Transfer,
    ) -> Result<()> {
        let suits_sdma = |vram: &Buffer, other: &Buffer| {
            other.host_range().is_some() && self.chooses_sdma(vram, transfer.extent)
        };
        if suits_sdma(to, from) || suits_sdma(from, to) {
            return pieces(transfer).try_for_each(|piece| self.copy_by_sdma(to, from, piece, None));
        }
        if self.chooses_blit(Some(from), transfer.extent) {
            return self.blit_copy(to, from, transfer);
        }
        for piece in pieces(transfer) {
            let uses = copy_uses(to, from, piece);
            let probe = self.prepare_piece(&uses, piece)?;
            self.batch.add_command(&uses, [probe], |stream| {
                for (to_row, from_row) in piece.rows() {
                    let source = from.address() + from_row as u64;
                    stream.copy(to.address() + to_row as u64, source, piece.extent[0]);
                }
            })?;
        }
        Ok(())
    }

    pub fn record_fill(
        &mut self,
        to: &Arc<Buffer>,
        layout: Layout,
        extent: Extent,
        pattern: &[u8],
    ) -> Result<()> {
        if self.chooses_blit(None, extent) {
            return self.blit_fill(to, layout, extent, pattern);
        }
        let word: [u8; 4] = std::array::from_fn(|index| pattern[index % pattern.len()]);
        let is_one_word = pattern.chunks(4).all(|chunk| word.starts_with(chunk));
        for piece in pieces(Transfer { to: layout, from: layout, extent }) {
            let uses = [Use::written(to, span(piece.to, piece.extent))];
            let probe = self.prepare_piece(&uses, piece)?;
            let (Layout { offset, row_pitch, .. }, length) = (piece.to, piece.extent[0]);
            let rows = piece.to.rows(piece.extent).map(|row| to.address() + row as u64);
            if is_one_word
                && (to.address() as usize | offset | row_pitch | length).is_multiple_of(4)
            {
                self.batch.add_command(&uses, [probe], |stream| {
                    rows.for_each(|row| stream.fill(row, u32::from_le_bytes(word), length));
                })?;
                continue;
            }
            let run = length.min(PATTERN_RUN);
            let staging = self.batch.stage(run)?;
            staging.host.fill(Layout::linear(0, run), [run, 1, 1], pattern);
            self.batch.add_command(&uses, [probe], |stream| {
                for row in rows {
                    for done in (0..length).step_by(run) {
                        stream.copy(row + done as u64, staging.address, run.min(length - done));
                    }
                }
            })?;
        }
        Ok(())
    }

    /// Waits for all commands, if any unfinished one uses this memory of the process.
    fn finish_uses_of(&mut self, memory: Range<usize>) -> Result<()> {
        if self.awaiting_readback.overlaps(&memory) || self.shared_with_gpu.overlaps(&memory) {
            self.finish()?;
        }
        Ok(())
    }

    /// Makes sure that the batch has room and time for a piece.
    fn prepare_piece(&mut self, uses: &[Use<'_>], piece: Transfer) -> Result<Probe> {
        let [length, rows, _] = piece.extent;
        let rounds = (length * rows).div_ceil(ROUND_SIZE).max(rows.div_ceil(ROUND_ROWS)) as u64;
        let (estimator, shape) = (self.card.transfer_costs.clone(), Shape::default());
        let estimate = self.make_time(&estimator, &shape, rounds)?;
        self.prepare(uses)?;
        Ok(Probe { estimator, shape, estimate, rounds, is_first: true, is_last: true })
    }
}

pub fn copy_uses<'a>(to: &'a Arc<Buffer>, from: &'a Arc<Buffer>, box_: Transfer) -> [Use<'a>; 2] {
    [Use::written(to, span(box_.to, box_.extent)), Use::read(from, span(box_.from, box_.extent))]
}

/// Cuts a box into runs of whole rows, or parts of one row, each within a slice.
fn pieces(Transfer { to, from, extent }: Transfer) -> impl Iterator<Item = Transfer> {
    let [length, rows, slices] = extent;
    let rows_at_once = (PIECE_SIZE / length).clamp(1, PIECE_ROWS);
    let starts = (0..slices).flat_map(move |z| {
        (0..rows)
            .step_by(rows_at_once)
            .flat_map(move |y| (0..length).step_by(PIECE_SIZE).map(move |x| [x, y, z]))
    });
    starts.map(move |[x, y, z]| {
        let shift = |side: Layout| Layout {
            offset: side.offset + x + y * side.row_pitch + z * side.slice_pitch,
            ..side
        };
        let extent = [PIECE_SIZE.min(length - x), rows_at_once.min(rows - y), 1];
        Transfer { to: shift(to), from: shift(from), extent }
    })
}

/// The layout and size of a piece without gaps.
fn packed([length, rows, _]: Extent) -> (Layout, usize) {
    (Layout { offset: 0, row_pitch: length, slice_pitch: length * rows }, length * rows)
}

/// The offsets from a box's first byte to its last.
pub fn span(layout: Layout, [length, rows, slices]: Extent) -> Range<usize> {
    let last_row = (slices - 1) * layout.slice_pitch + (rows - 1) * layout.row_pitch;
    layout.offset..layout.offset + last_row + length
}

fn host_span(memory: &HostMemory, layout: Layout, extent: Extent) -> Range<usize> {
    span(Layout { offset: memory.address() + layout.offset, ..layout }, extent)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pieces_cover_a_box_once_and_keep_their_limits() {
        for extent in [[PIECE_SIZE * 2 + 5, 2, 1], [3, PIECE_ROWS + 1, 2], [PIECE_SIZE / 3, 7, 2]] {
            let row_pitch = extent[0] + 9;
            let to = Layout { offset: 11, row_pitch, slice_pitch: row_pitch * extent[1] + 1 };
            let whole = Transfer { to, from: to, extent };
            let bytes = |box_: Transfer| box_.rows().map(move |(row, _)| row..row + box_.extent[0]);
            let mut covered = rangemap::RangeSet::new();
            for piece in pieces(whole) {
                assert!(packed(piece.extent).1 <= PIECE_SIZE && piece.extent[1] <= PIECE_ROWS);
                for row in bytes(piece) {
                    assert!(!covered.overlaps(&row));
                    covered.insert(row);
                }
            }
            assert_eq!(covered, bytes(whole).collect());
        }
    }
}
