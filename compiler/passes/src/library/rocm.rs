//! Takes maths from ROCm's device libraries.
//!
//! They are AMD code, which cannot join a `spir64` module. So their functions stay undefined,
//! under names like those of primitives, until the module has been moved to the target.

use std::path::PathBuf;

use trefoil_llvm::{Attribute, Function, Machine, Module, Place};

use crate::Result;
use crate::kernel::source_name;

const PREFIX: &str = "__trefoil_rocm";

/// The functions of floats and doubles that are taken. `T` is the type's letter in mangled names.
/// The rest are a few instructions, or pass pointers, or expect ROCm's runtime.
/// Its `cospi`, `sinpi`, `expm1`, `log1p` and `tgamma` give some zeros the wrong sign.
const FUNCTIONS: [(&str, &str); 3] = [
    (
        "T",
        "acos acosh acospi asin asinh asinpi atan atanh atanpi cbrt cos cosh erf erfc exp exp10 exp2
         lgamma log log10 log2 rsqrt sin sinh tan tanh tanpi",
    ),
    ("TT", "atan2 atan2pi fmod hypot pow powr remainder"),
    ("Ti", "pown rootn"),
];

/// Each function's symbol, and the name that it waits under.
pub fn replacements() -> impl Iterator<Item = (String, String)> {
    let symbols = FUNCTIONS.into_iter().flat_map(|(parameters, names)| {
        names.split_whitespace().flat_map(move |name| {
            ["f", "d"].map(|t| format!("_Z{}{name}{}", name.len(), parameters.replace('T', t)))
        })
    });
    symbols.map(|symbol| (symbol.clone(), format!("{PREFIX}{symbol}")))
}

/// Defines the functions that wait, and inlines them. The error is a build log.
pub fn link(module: &Module, machine: &Machine, files: &[PathBuf]) -> Result {
    let names = module.functions().into_iter().map(Function::name);
    let waiting: Vec<_> = names.filter(|name| name.starts_with(PREFIX)).collect();
    if waiting.is_empty() {
        return Ok(());
    }
    // As with our own library, the program's names must not meet those of ROCm.
    let library = Module::new("rocm");
    machine.adopt(&library);
    for name in &waiting {
        let function = module.function(name).expect("it was just listed");
        library.declare(&name[PREFIX.len()..], function.ty());
        super::redirect(module, name, &name[PREFIX.len()..]);
    }
    for file in files {
        let linked = Module::from_file_lazily(file).and_then(|part| {
            machine.adopt(&part);
            library.link_needed(part)
        });
        linked.map_err(|cause| {
            format!("{}: {} (TREFOIL_ROCM_DISABLE=1 avoids ROCm)", file.display(), cause.trim_end())
        })?;
    }
    if let Some(missing) = super::undefined(&library).next() {
        return Err(format!("ROCm's device libraries lack {}", source_name(missing)));
    }

    let is_wanted = |name: &str| waiting.iter().any(|wanted| &wanted[PREFIX.len()..] == name);
    library
        .globals()
        .into_iter()
        .filter(|g| g.initializer().is_some())
        .for_each(|g| g.make_internal());
    for function in library.functions().into_iter().filter(|function| !function.is_declaration()) {
        function.remove_attribute(Place::Function, "noinline");
        function.add_attribute(Place::Function, Attribute::flag("alwaysinline"));
        if !is_wanted(&function.name()) {
            function.make_internal();
        }
    }
    module.link(library)?;
    module
        .functions()
        .into_iter()
        .filter(|f| is_wanted(&f.name()))
        .for_each(Function::make_internal);
    machine.run(module, "always-inline,globaldce")
}
