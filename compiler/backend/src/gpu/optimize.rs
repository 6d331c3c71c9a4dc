//! LLVM's `-O3` in two halves, between which the variants part from the general code.

use trefoil_llvm::{Block, Function, Module};
use trefoil_passes::{Context, Pass, Result, kernel, outlining};

use super::{Gpu, searches, unroll};

pub const SIMPLIFY: Pass =
    Pass::required("simplify", "Runs the first half of LLVM's optimisations", simplify);

pub const fn finish<G: Gpu>() -> Pass {
    let parts: &[_] = if G::MASKS_LANES {
        &[unroll::DEEP, unroll::ARITHMETIC]
    } else {
        &[unroll::DEEP, unroll::ARITHMETIC, searches::UNROLL]
    };
    Pass::required("optimize", "Unrolls, and runs the rest of LLVM's optimisations", run_rest::<G>)
        .with(parts)
}

pub const COMBINE: &str = "instcombine<no-verify-fixpoint>";

fn simplify(module: &Module, cx: &Context<'_>) -> Result {
    if cx.settings.is_plain {
        // A pragma may ask for any number of copies.
        let ends = module.definitions().flat_map(Function::blocks).map(Block::terminator);
        ends.filter(|end| end.metadata("llvm.loop").is_some()).for_each(|end| end.ask_to_unroll(1));
    }
    // That is the part of the default pipeline which only makes code simpler.
    let pipeline = if cx.settings.is_plain { "default<O1>" } else { "thinlto-pre-link<O3>" };
    outlining::optimize(module, &kernel::entries(module), &cx.optimizer, || {
        cx.optimizer.run(module, pipeline)
    })
}

fn run_rest<G: Gpu>(module: &Module, cx: &Context<'_>) -> Result {
    if cx.settings.is_plain {
        return Ok(());
    }
    let before_unrolling = format!(
        "float2int,lower-constant-intrinsics,loop(loop-rotate,loop-deletion),loop-vectorize,\
         infer-alignment,loop-load-elim,{COMBINE},simplifycfg<forward-switch-cond;\
         switch-range-to-icmp;switch-to-lookup;no-keep-loops;hoist-common-insts;sink-common-insts>,\
         slp-vectorizer,vector-combine,{COMBINE}"
    );
    let after_unrolling = format!(
        "sroa<preserve-cfg>,simplifycfg,early-cse,{COMBINE},infer-alignment,loop-mssa(licm<allowspeculation>),loop-sink,\
         instsimplify,div-rem-pairs,simplifycfg<switch-range-to-icmp;speculate-unpredictables>"
    );
    outlining::optimize(module, &kernel::entries(module), &cx.optimizer, || {
        cx.optimizer.run(module, &format!("function({before_unrolling})"))?;
        if !G::MASKS_LANES {
            searches::prepare(module, cx);
        }
        unroll::run::<G>(module, cx)?;
        cx.optimizer.run(module, &format!("function({after_unrolling}),globaldce,constmerge"))
    })
}
