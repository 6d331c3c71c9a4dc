//! Compiles image functions for the formats and samplers that a launch binds.
//!
//! The library's code decodes every format, and a kernel would hold all of it for each read. So
//! before anything is inlined, each function gets a copy for the images that it is handed.

use std::collections::HashMap;

use trefoil_abi::Assumption;
use trefoil_llvm::{Builder, Function, Module, Opcode, Type, Value};
use trefoil_passes::property::Property;
use trefoil_passes::{Context, Optimization, Pass, Result, kernel};

use super::target;
use super::templates::STRIDES;

pub const PASS: Pass = Pass::optional(
    "fix-formats",
    "Compiles image functions for the launch's formats and samplers",
    run,
)
.with(&[SCALAR_STAND_INS]);

const SCALAR_STAND_INS: Optimization = Optimization {
    name: "scalar-stand-ins",
    summary: "Leaves a binary's code for all formats scalar, since a launch of any length gets its own",
};

/// Whether an entry's code is only to stand in until its formats are known.
pub const AWAITS_FORMATS: Property<bool> = Property::new("trefoil-awaits-formats");

/// Takes the module of one kernel that has images, and a template.
pub fn await_formats(module: &Module, cx: &Context<'_>) {
    let is_free = target(cx).width.is_none() && !cx.settings.is_plain;
    for entry in kernel::entries(module) {
        AWAITS_FORMATS.set(entry, is_free && cx.applies(&SCALAR_STAND_INS, entry));
    }
}

/// How the names begin of the library's functions that decode or encode pixels.
const CONVERTERS: [&str; 3] = ["__image_read", "__image_filter", "__image_write"];

/// Those functions, which serve all formats, if the module's kernel awaits its own. They are most of
/// such a kernel's code, and had better not be copied for each read and write.
pub fn converters(module: &Module) -> Vec<Function> {
    let awaits = kernel::entries(module).into_iter().any(|entry| AWAITS_FORMATS.get(entry));
    let converts = |it: &Function| CONVERTERS.iter().any(|start| it.name().starts_with(start));
    module.definitions().filter(|it| awaits && converts(it)).collect()
}

const FOLDING: &str = "sccp,simplifycfg,instsimplify,simplifycfg,adce";

/// For each parameter, where in the kernarg segment it points, if that is known.
type Places = Vec<Option<u32>>;

struct Folder<'a> {
    cx: &'a Context<'a>,
    constants: HashMap<u32, u32>,
    copies: HashMap<(Function, Places), Function>,
}

fn run(module: &Module, cx: &Context<'_>) -> Result {
    for entry in kernel::entries(module) {
        let mut constants = cx.settings.specialization.constants.clone();
        constants.retain(|(offset, _)| !STRIDES.get(entry).contains(offset));
        if constants.is_empty() {
            continue;
        }
        cx.remark(entry, &format!("the offsets and values are {constants:?}"));
        kernel::assume(entry, constants.iter().map(|&(at, value)| Assumption::Equals(at, value)));
        let constants = constants.into_iter().collect();
        Folder { cx, constants, copies: HashMap::new() }.fold(entry, &[Some(0)])?;
        cx.optimizer.run(module, "globaldce")?;
    }
    Ok(())
}

impl Folder<'_> {
    fn fold(&mut self, function: Function, places: &[Option<u32>]) -> Result {
        let parameters = function.parameters();
        let place = |pointer: Value| {
            parameters.iter().zip(places).find_map(|(&start, &place)| {
                place?.checked_add(kernel::offset_from(start, pointer, function.layout())?)
            })
        };
        for load in function.instructions() {
            let is_word = load.is(Opcode::Load) && load.ty() == Type::int(32);
            let offset = is_word.then(|| place(load.operand(0))).flatten();
            if let Some(&value) = offset.and_then(|offset| self.constants.get(&offset)) {
                load.replace_with(Value::i32(value as i32));
            }
        }
        self.cx.optimizer.run_on(function, FOLDING)?;
        for call in function.instructions() {
            let Some(callee) = call.callee().filter(|it| !it.is_declaration()) else { continue };
            let places: Places = call.arguments().into_iter().map(place).collect();
            if places.iter().any(Option::is_some) {
                let copy = self.copy(callee, places)?;
                let operands = [call.arguments(), vec![copy.value()]].concat();
                call.replace_with(Builder::before(call).copy(call, &operands, call.ty()));
            }
        }
        Ok(())
    }

    fn copy(&mut self, function: Function, places: Places) -> Result<Function> {
        let key = (function, places);
        if let Some(&known) = self.copies.get(&key) {
            return Ok(known);
        }
        let copy = function.duplicate();
        copy.make_internal();
        self.fold(copy, &key.1)?;
        self.copies.insert(key, copy);
        Ok(copy)
    }
}
