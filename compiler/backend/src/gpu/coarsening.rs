//! Thread coarsening: each hardware group runs several adjacent work-groups, so that a thread is the
//! work-item with one local id in each of them.
//!
//! The copies run in lockstep. So their loads are in flight together, what they have in common is
//! computed or loaded once, one barrier serves them all, and the card starts fewer groups.

use trefoil_abi::{Assumption, Coarsening};
use trefoil_llvm::{Builder, Function, IntPredicate, Module, Opcode, Type, Value};
use trefoil_passes::analysis::waits::{self, Dialect};
use trefoil_passes::analysis::{local, reducible};
use trefoil_passes::{Context, Pass, Result, kernel, spir};

use super::optimize::COMBINE;
use super::{AXES, DYNAMIC_LOCAL_NAME, Gpu, grid, is_convergent};
use crate::coarsening::{Body, Copies, Variance, jam};

pub const fn pass<G: Gpu>() -> Pass {
    Pass::optional(
        "coarsen",
        "Has a thread run as many work-items as a specialization says",
        run::<G>,
    )
}

/// The instructions of all copies together.
const LARGEST_KERNEL: usize = 8000;

/// The bytes that all copies may have together: in a group's local memory, and in a thread's arrays.
const MOST_LOCAL_MEMORY: u64 = 16 << 10;
const MOST_PRIVATE_MEMORY: u64 = 1 << 10;

fn run<G: Gpu>(module: &Module, cx: &Context<'_>) -> Result {
    let factors = cx.settings.specialization.coarsening;
    for entry in kernel::entries(module).into_iter().filter(|_| factors != Coarsening::NONE) {
        let is_template = kernel::SCALARS.find(entry).is_some();
        if !is_template || entry.size() * factors.copies() > LARGEST_KERNEL {
            continue;
        }
        let Some((body, local_size)) = prepare::<G>(module, entry, cx)? else { continue };
        if let Some(variance) =
            Variance::of(&body, factors).filter(|_| has_room(&body, local_size, factors))
        {
            jam(module, &body, &variance, factors, |b| Groups::new::<G>(b, &body, factors));
            cx.remark(entry, &format!("a thread runs {factors} work-items"));
            kernel::COARSENING.set(entry, factors);
            kernel::assume(entry, body.cooperates.then_some(Assumption::DivisibleGrid));
        }
        cx.optimizer.run_on(entry, &format!("sroa,early-cse,simplifycfg,{COMBINE},simplifycfg"))?;
    }
    Ok(())
}

/// Gives the bytes of its local variables too, or `None` for an entry whose groups cannot run in lockstep.
fn prepare<G: Gpu>(
    module: &Module,
    entry: Function,
    cx: &Context<'_>,
) -> Result<Option<(Body, u64)>> {
    let dialect =
        Dialect { private_space: G::MAPPING.spaces[spir::PRIVATE as usize], is_convergent };
    cx.optimizer.run_on(entry, &reducible::normalization(entry))?;
    let code = entry.instructions();
    let is_opaque = |each: &Value| match each.opcode() {
        Some(Opcode::Call) => !each.callee().is_some_and(Function::is_intrinsic),
        Some(Opcode::Alloca) => each.block() != entry.entry(),
        other => other.is_none(),
    };
    let mut dynamic = module.globals().into_iter().map(|global| global.value());
    let has_local_arguments = dynamic
        .any(|each| each.name() == DYNAMIC_LOCAL_NAME && !local::users(each, entry).is_empty());
    // A group might wait for another one that the same threads run.
    if code.iter().any(is_opaque) || has_local_arguments || !waits::find(entry, dialect).is_empty()
    {
        return Ok(None);
    }
    let (variables, local_size) = local::lay_out(module, entry);
    let cooperates = local_size > 0 || code.iter().copied().any(is_convergent);
    let group_id = |&call: &Value| {
        let name = call.callee()?.name();
        Some((
            call,
            AXES[..2].iter().position(|&axis| name.strip_prefix(G::GROUP_ID) == Some(axis))?,
        ))
    };
    let group_ids = code.iter().filter_map(group_id).collect();
    let variables = variables.iter().map(|variable| variable.address).collect();
    Ok(Some((Body::new(entry, group_ids, variables, cooperates, is_convergent, cx)?, local_size)))
}

fn has_room(body: &Body, local_size: u64, factors: Coarsening) -> bool {
    let size = |array: &Value| body.entry.layout().size(array.allocated_type());
    let (copies, private_size) = (factors.copies() as u64, body.private_arrays.iter().map(size));
    copies * local_size <= MOST_LOCAL_MEMORY
        && copies * private_size.sum::<u64>() <= MOST_PRIVATE_MEMORY
}

/// The work-groups that a hardware group runs.
struct Groups {
    factors: Coarsening,
    /// The dimension of each id that the body reads.
    dimensions: Vec<usize>,
    first: [Value; 2],
    count: [Value; 2],
}

impl Groups {
    fn new<G: Gpu>(b: &Builder, body: &Body, factors: Coarsening) -> Self {
        let first = [0, 1].map(|dimension| {
            let name = format!("{}{}", G::GROUP_ID, AXES[dimension]);
            let id = b.intrinsic(&name, Type::int(32), &[]);
            let first = b.mul(id, Value::i32(factors.0[dimension] as i32));
            first.without_signed_wrap().without_unsigned_wrap()
        });
        let dimensions = body.ids.iter().map(|id| id.1).collect();
        Self {
            factors,
            dimensions,
            first,
            count: [0, 1].map(|dimension| grid::group_count(b, dimension)),
        }
    }

    /// The ids of a copy's group.
    fn group(&self, b: &Builder, copy: Value) -> [Value; 2] {
        let width = Value::i32(self.factors.0[0] as i32);
        let places = [b.urem(copy, width), b.udiv(copy, width)];
        [0, 1].map(|dimension| b.or(self.first[dimension], places[dimension]))
    }
}

impl Copies for Groups {
    fn ids(&self, b: &Builder, copy: Value) -> Vec<Value> {
        let group = self.group(b, copy);
        self.dimensions.iter().map(|&dimension| group[dimension]).collect()
    }

    fn exists(&self, b: &Builder, copy: Value) -> Value {
        let ids = self.group(b, copy);
        let dimensions = (0..2).filter(|&dimension| self.factors.0[dimension] > 1);
        let tests = dimensions.map(|at| b.icmp(IntPredicate::Ult, ids[at], self.count[at]));
        tests.fold(Value::bool(true), |all, test| b.and(all, test))
    }
}
