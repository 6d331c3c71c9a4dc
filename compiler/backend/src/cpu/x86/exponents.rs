//! AVX-512 takes a number apart, or scales it, in one instruction.
//!
//! The library's functions for that stay calls until a kernel has been vectorized. Those that
//! have not become instructions by then are inlined.

use std::f64::consts::SQRT_2;

use trefoil_builtins::Signature;
use trefoil_llvm::{Attribute, Builder, FloatPredicate, Function, Module, Place, Type, Value};

use trefoil_passes::{Context, Pass, Result, inline};
use trefoil_vectorizer::transform::transpose::{concatenate, slice};

pub const SET_ASIDE: Pass = Pass::optional(
    "exponent-instructions",
    "Keeps the library's steps on exponents apart, for AVX-512's instructions",
    set_aside,
);

pub const PUT_BACK: Pass = Pass::required(
    "inline-exponents",
    "Inlines the exponent functions that have not become instructions",
    put_all_back,
);

/// What a call's target has before the name of the library's function.
const STAND_IN: &str = "avx512.";

/// For each class of x, from the lowest digit: two NaNs, 0, 1, -∞, ∞, negative and positive.
/// 0 keeps the result, 3 is a NaN, 4 is -∞ and 5 is ∞.
const LOG_EDGES: i64 = 0x0353_0433;

/// As the rounding mode of an instruction.
const CURRENT_DIRECTION: i32 = 4;

/// A function of `exponents.cl`.
#[derive(Clone, Copy)]
pub enum Step {
    Scale,
    FactorExponent,
    FactorRest,
    WithLogEdges,
}

/// Gives the calls of these functions to stand-ins.
fn set_aside(module: &Module, cx: &Context<'_>) -> Result {
    if !super::has_avx512(cx) || crate::cpu::target(cx).native_width() == 1 {
        return Ok(());
    }
    let mut functions = module.functions();
    functions.retain(|function| Step::named(&function.name()).is_some());
    for &function in &functions {
        let stand_in = module.declare(&format!("{STAND_IN}{}", function.name()), function.ty());
        stand_in.set_calling_convention(function.calling_convention());
        for flag in ["memory", "nounwind", "willreturn", "speculatable"] {
            stand_in.add_attribute(Place::Function, Attribute::flag(flag));
        }
        for call in function.calls() {
            call.replace_with(Builder::before(call).call(stand_in, &call.arguments()));
        }
        function.value().share_between_objects();
        inline::IS_PINNED.set(function, true);
        cx.remark(function, "it may become an instruction");
    }
    Ok(())
}

fn put_all_back(module: &Module, _: &Context<'_>) -> Result {
    let pinned: Vec<_> = module.definitions().filter(|&each| inline::IS_PINNED.get(each)).collect();
    if !pinned.is_empty() {
        module.definitions().for_each(|function| put_back(module, function, |_| true));
        pinned.into_iter().for_each(Function::erase);
    }
    Ok(())
}

/// Inlines the library's code for those calls in `function` that `is_due` chooses.
pub fn put_back(module: &Module, function: Function, is_due: fn(call: Value) -> bool) {
    for call in function.instructions() {
        let name = call.callee().map(Function::name);
        let original = name.and_then(|name| module.function(name.strip_prefix(STAND_IN)?));
        if let Some(original) = original.filter(|_| is_due(call)) {
            let new = Builder::before(call).call(original, &call.arguments());
            call.replace_with(new);
            assert!(new.inline(), "the library's functions can be inlined");
        }
    }
}

impl Step {
    fn named(symbol: &str) -> Option<Self> {
        Some(match Signature::parse(symbol)?.name.as_str() {
            "__scale_by_exponent" => Self::Scale,
            "__factor_exponent" => Self::FactorExponent,
            "__factor_rest" => Self::FactorRest,
            "__with_log_edges" => Self::WithLogEdges,
            _ => return None,
        })
    }

    pub fn of(callee: Function) -> Option<Self> {
        Self::named(callee.name().strip_prefix(STAND_IN)?)
    }

    /// For vectors of any length.
    pub fn emit(self, b: &Builder, arguments: &[Value]) -> Value {
        let ty = arguments[0].ty();
        let length = if ty.element() == Type::float(32) { 16 } else { 8 };
        let register = |start| {
            let cut = |&argument: &Value| slice(b, argument, start, length);
            self.emit_for_register(b, &arguments.iter().map(cut).collect::<Vec<_>>())
        };
        let registers: Vec<_> = (0..ty.lanes()).step_by(length as usize).map(register).collect();
        slice(b, concatenate(b, &registers), 0, ty.lanes())
    }

    fn emit_for_register(self, b: &Builder, arguments: &[Value]) -> Value {
        let (x, ty) = (arguments[0], arguments[0].ty());
        let instruction = |name: &str, operands: &[Value]| {
            let kind = if ty.lanes() == 16 { "ps" } else { "pd" };
            let last = [Type::int(ty.lanes()).constant(-1), Value::i32(CURRENT_DIRECTION)];
            let name = format!("llvm.x86.avx512.mask.{name}.{kind}.512");
            b.intrinsic(&name, ty, &[operands, &last].concat())
        };
        // From 1 to 2.
        let significand = || instruction("getmant", &[x, Value::i32(0), ty.zero()]);
        let is_high =
            |significand| b.fcmp(FloatPredicate::LLVMRealOGE, significand, ty.real(SQRT_2));
        match self {
            Self::Scale => instruction("scalef", &[x, arguments[2], ty.zero()]),
            Self::FactorExponent => {
                let exponent = instruction("getexp", &[x, ty.zero()]);
                b.select(is_high(significand()), b.fadd(exponent, ty.real(1.0)), exponent)
            }
            Self::FactorRest => {
                let significand = significand();
                let half = b.fmul(significand, ty.real(0.5));
                b.fadd(b.select(is_high(significand), half, significand), ty.real(-1.0))
            }
            Self::WithLogEdges => {
                let table = Type::int(512 / ty.lanes()).vector(ty.lanes()).constant(LOG_EDGES);
                instruction("fixupimm", &[arguments[1], x, table, Value::i32(0)])
            }
        }
    }
}
