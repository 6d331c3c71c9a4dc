//! Optimises a function with too many loops by outlining them, a few at a time, since LLVM takes
//! time by the square of their number. Any other function is optimised as it is.

use trefoil_llvm::{Function, Module, TypeKind};

use crate::{Optimizer, Result};

/// `run` must optimise `functions`, without replacing them, and all that the module has gained.
pub fn optimize(
    module: &Module,
    functions: &[Function],
    optimizer: &Optimizer,
    run: impl Fn() -> Result,
) -> Result {
    let round = || {
        let split: Vec<_> = functions.iter().copied().filter(|f| f.outline_loops()).collect();
        run()?;
        module.inline_outlined();
        let arrays = || split.iter().copied().map(count_arrays).sum::<usize>();
        let before = arrays();
        for &function in &split {
            optimizer.run_on(function, "sroa<modify-cfg>,simplifycfg")?;
        }
        Result::Ok(arrays() < before)
    };
    // An array that regions share becomes values only when they are joined, and then more can be done.
    if round()? {
        round()?;
    }
    Ok(())
}

/// Runs a pipeline of function passes.
pub fn run_on(module: &Module, function: Function, optimizer: &Optimizer, passes: &str) -> Result {
    for_each_region(module, function, optimizer, |region| optimizer.run_on(region, passes))
}

/// Has `run` optimise a function and each region that is outlined from it.
pub fn for_each_region(
    module: &Module,
    function: Function,
    optimizer: &Optimizer,
    run: impl Fn(Function) -> Result,
) -> Result {
    optimize(module, &[function], optimizer, || {
        let regions = module.functions().into_iter().filter(|each| each.is_outlined());
        regions.chain([function]).try_for_each(&run)
    })
}

fn count_arrays(function: Function) -> usize {
    function
        .variables()
        .into_iter()
        .filter(|variable| {
            matches!(variable.allocated_type().kind(), TypeKind::Array(..) | TypeKind::Struct)
        })
        .count()
}
