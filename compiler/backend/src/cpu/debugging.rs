//! What lets a debugger see a work-item's variables and ids, under `-g -cl-opt-disable`.

use trefoil_llvm::{Function, Module};
use trefoil_passes::{Context, Pass, Result};
use trefoil_vectorizer::work_item::{GLOBAL, GROUP, LOCAL};

use super::work_items;

pub const KEEP_VARIABLES: Pass = Pass::required(
    "keep-variables",
    "Keeps the variables of a kernel that is debugged in memory",
    keep_variables,
);

pub const SHOW_VARIABLES: Pass = Pass::required(
    "show-variables",
    "Tells a debugger where the variables and the ids are",
    show_variables,
);

fn keep_variables(module: &Module, cx: &Context<'_>) -> Result {
    let is_wanted = |function: &Function| cx.settings.is_debugged() && function.has_debug_info();
    for variable in module.definitions().filter(is_wanted).flat_map(Function::variables) {
        let accesses = variable.users().into_iter().filter(|it| it.address() == Some(variable));
        accesses.for_each(|access| access.set_volatile(true));
    }
    Ok(())
}

fn show_variables(module: &Module, cx: &Context<'_>) -> Result {
    for gang in work_items(module).filter(|_| cx.settings.is_debugged()) {
        gang.function.mend_debug_info();
        gang.function.anchor_variables();
        for (name, ids) in [("__global_id", GLOBAL), ("__local_id", LOCAL), ("__group_id", GROUP)] {
            gang.function.show_parameters(name, &ids.map(|id| gang.parameter(id)));
        }
    }
    Ok(())
}
