//! Optimises a function with countless loops in parts, since LLVM takes time by the square of
//! their number. Any other function is optimised as it is.

use trefoil_llvm::{Function, Module, Opcode, TypeKind};

use crate::target::Optimizer;

/// `run` must optimise `functions`, without replacing them, and all that the module has gained.
pub fn optimize(
    module: &Module,
    functions: &[Function],
    optimizer: &Optimizer,
    run: impl Fn() -> Result<(), String>,
) -> Result<(), String> {
    let round = || {
        let split: Vec<_> = functions.iter().copied().filter(|f| f.split_into_parts()).collect();
        run()?;
        module.join_parts();
        let arrays = || split.iter().copied().map(count_arrays).sum::<usize>();
        let before = arrays();
        for &function in &split {
            optimizer.run_on(function, "sroa<modify-cfg>,simplifycfg")?;
        }
        Ok::<_, String>(arrays() < before)
    };
    // An array that parts share becomes values only when they are joined, and then more can be done.
    if round()? {
        round()?;
    }
    Ok(())
}

/// Runs a pipeline of function passes.
pub fn run_on(
    module: &Module,
    function: Function,
    optimizer: &Optimizer,
    passes: &str,
) -> Result<(), String> {
    optimize(module, &[function], optimizer, || {
        let parts = module.functions().into_iter().filter(|each| each.is_part());
        parts.chain([function]).try_for_each(|each| optimizer.run_on(each, passes))
    })
}

fn count_arrays(function: Function) -> usize {
    let variables = function.entry().instructions().into_iter().filter(|v| v.is(Opcode::Alloca));
    variables
        .filter(|variable| {
            matches!(variable.allocated_type().kind(), TypeKind::Array(..) | TypeKind::Struct)
        })
        .count()
}
