//! LLVM's scalar optimisations, on the code of one work-item.

use trefoil_compiler::CodeOptions;
use trefoil_llvm::{Function, Module, gvn_without_joins};
use trefoil_passes::{Context, Optimization, Pass, Result, division, fast_math, kernel, outlining};

use super::properties::IS_SUBROUTINE;
use super::{pragmas, x86};

pub const PASS: Pass = Pass::required("optimize", "Runs LLVM's scalar optimisations", run)
    .with(&[UNROLL, pragmas::KEEP_LOOPS]);

pub const SETTLE_MATH: Pass = Pass::required(
    "settle-math",
    "Fuses products and drops the fast-math flags, so that all code of a kernel gives the same bits",
    settle_math,
);

const UNROLL: Optimization =
    Optimization { name: "unroll", summary: "Unrolls loops of a known length completely" };

/// Nothing here threads jumps or unswitches loops on a condition that may differ by lane.
const BEFORE_UNROLLING: &str = "sroa<modify-cfg>,lower-expect,early-cse<memssa>,instcombine<no-verify-fixpoint>,simplifycfg,\
    loop-mssa(loop-instsimplify,loop-simplifycfg,licm<no-allowspeculation>,loop-rotate,licm<allowspeculation>),\
    simplifycfg,loop(indvars,loop-deletion)";
const AFTER_NUMBERING: &str =
    "sccp,correlated-propagation,instcombine<no-verify-fixpoint>,dse,adce,simplifycfg";

/// What these say of one work-item need not hold for a gang.
const HINTS: [&str; 4] =
    ["llvm.assume", "llvm.lifetime.start", "llvm.lifetime.end", "llvm.prefetch"];

/// The entries and the subroutines.
pub fn work_item_code(module: &Module) -> Vec<Function> {
    module.definitions().filter(|&each| kernel::is_entry(each) || IS_SUBROUTINE.get(each)).collect()
}

/// LLVM must not take a denormal for more than zero where the processor will not.
pub fn describe_denormals(function: Function, cx: &Context<'_>) {
    if cx.has_option(CodeOptions::DENORMS_ARE_ZERO) {
        function.may_flush_denormals();
    }
}

fn run(module: &Module, cx: &Context<'_>) -> Result {
    for function in work_item_code(module) {
        describe_denormals(function, cx);
        x86::exponents::put_back(module, function, |call| call.operand(0).is_constant());
        division::expose_powers_of_two(function);
        let rest = format!("{},{AFTER_NUMBERING}", gvn_without_joins());
        outlining::for_each_region(module, function, &cx.optimizer, |region| {
            cx.optimizer.run_on(region, BEFORE_UNROLLING)?;
            unroll(region, function, cx)?;
            cx.optimizer.run_on(region, &rest)
        })?;
        for call in function.instructions() {
            let name = call.callee().and_then(Function::intrinsic_name);
            if name.is_some_and(|name| HINTS.contains(&name.as_str())) {
                call.erase();
            }
        }
    }
    Ok(())
}

/// Unrolls the loops of `function`, or of a `region` that is outlined from it.
fn unroll(region: Function, function: Function, cx: &Context<'_>) -> Result {
    let at = |level| {
        let passes =
            format!("loop-unroll<{level};no-partial;no-runtime;no-peeling>,sroa<modify-cfg>");
        cx.optimizer.run_on(region, &passes)
    };
    if !cx.allows(&UNROLL) {
        return cx.optimizer.run_on(region, "sroa<modify-cfg>");
    }
    pragmas::drop_needless(region, cx);
    at("O2")?;
    // Long code leaves no room for more lanes, so only arrays that may become registers are worth it.
    let has_arrays = [region, function].iter().any(|it| !it.variables().is_empty());
    if has_arrays { at("O3") } else { Ok(()) }
}

fn settle_math(module: &Module, cx: &Context<'_>) -> Result {
    for function in work_item_code(module) {
        x86::estimates::settle(module, function, cx);
        fast_math::settle(function, &cx.settings.target);
        x86::conversions::settle(function, cx);
    }
    Ok(())
}
