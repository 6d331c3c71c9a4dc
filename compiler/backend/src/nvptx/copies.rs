//! Copies and fills memory in wide accesses.
//!
//! LLVM's NVPTX back end turns a `memcpy` or `memset` of more than a few words into a loop over
//! bytes. They come from assigning a structure, and from initialising a private array. It drops a
//! `memmove` between two address spaces, which its own inference may make of any other.

use trefoil_llvm::{Builder, Layout, Module, Opcode, Type, Value};
use trefoil_passes::{Context, Pass, Result};

use crate::copies::{self, BlockCopy, Steps, common_size};

pub const PASS: Pass =
    Pass::optional("widen-copies", "Copies and fills memory in accesses of up to 16 bytes", run);

pub const EXPAND_MOVES: Pass =
    Pass::required("expand-moves", "Spells out memmove as loads and stores", expand_moves);

const GENERIC: u32 = 0;

const WIDEST_ACCESS: u32 = 16;
const MOST_STEPS: usize = 64;
/// The registers that hold loads in flight.
const BATCH_WORDS: u32 = 16;

fn run(module: &Module, cx: &Context<'_>) -> Result {
    for function in module.definitions() {
        let copies = copies::find(function).into_iter().filter(|copy| !copy.is_volatile());
        let widened = copies.filter_map(|copy| widen(copy, module.layout())).count();
        if widened > 0 {
            cx.remark(function, &format!("{widened} copies are widened"));
            cx.optimizer.run_on(function, "instsimplify,early-cse")?;
        }
    }
    Ok(())
}

fn widen(copy: BlockCopy, layout: Layout) -> Option<()> {
    let length = copy.length();
    let alignments = copy.pointers().map(|(pointer, known)| align(pointer, layout).max(known));
    // A move's last bytes cannot be left for later, as the others may overwrite them.
    let whole = copy.may_overlap().then(|| length.as_int().unwrap_or(1) as u64);
    let size = common_size(alignments.chain(whole).chain([WIDEST_ACCESS.into()]));
    (size > 1).then_some(())?;
    copy.truncate(Builder::before(copy.call).and(length, length.ty().constant(-i64::from(size))));
    expand(copy, size);
    Some(())
}

fn expand_moves(module: &Module, _: &Context<'_>) -> Result {
    let moves = module.definitions().flat_map(copies::find).filter(|copy| copy.may_overlap());
    moves.for_each(|copy| expand(copy, 1));
    Ok(())
}

fn expand(copy: BlockCopy, size: u32) {
    // A move compares its addresses, and a byte has another one in each space.
    if copy.may_overlap() && copy.call.operand(0).ty() != copy.call.operand(1).ty() {
        for side in 0..2 {
            let (b, pointer) = (Builder::before(copy.call), copy.call.operand(side));
            copy.call
                .set_operand(side, b.cast(Opcode::AddrSpaceCast, pointer, Type::pointer(GENERIC)));
        }
    }
    let batch = (BATCH_WORDS / size.div_ceil(4)) as usize;
    copy.expand(Steps { size, most: MOST_STEPS, batch });
}

/// Raises the alignment of a private variable or a table, and gives that of a pointer into it.
fn align(pointer: Value, layout: Layout) -> u64 {
    let (base, offset) = pointer.base_and_offset(layout);
    let is_table =
        base.as_global().is_some_and(|it| it.is_constant() && it.initializer().is_some());
    if !base.is(Opcode::Alloca) && !is_table {
        return 1;
    }
    base.set_alignment(base.alignment().max(WIDEST_ACCESS));
    common_size([offset as u64, WIDEST_ACCESS.into()]).into()
}
