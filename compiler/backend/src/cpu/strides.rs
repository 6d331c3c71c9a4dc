//! Makes constants of the small strides that arrive as arguments, as `n` does in `a[n * id + c]`.
//!
//! The vectorizer needs to know a stride to move adjacent elements together. Only the products get
//! the constant, so nothing is folded that could come out differently at run time.

use std::collections::HashSet;

use trefoil_abi::Assumption;
use trefoil_abi::launch::LaunchHeader;
use trefoil_llvm::{Builder, Function, Module, Opcode, Value};
use trefoil_passes::{Context, Pass, Result, kernel, primitives};

use super::templates::STRIDES;

pub const PASS: Pass =
    Pass::optional("fix-strides", "Makes constants of the launch's small strides", run);

/// All that is computed from `seeds` by instructions that pass the test, in any function.
pub fn spread(mut pending: Vec<Value>, passes: impl Fn(Value) -> bool) -> HashSet<Value> {
    let mut found = HashSet::new();
    while let Some(value) = pending.pop() {
        if !found.insert(value) {
            continue;
        }
        for user in value.users() {
            match user.callee().filter(|callee| !callee.is_declaration()) {
                Some(callee) => {
                    let pairs = user.arguments().into_iter().zip(callee.parameters());
                    pending.extend(pairs.filter(|pair| pair.0 == value).map(|pair| pair.1));
                }
                None if user.is(Opcode::Ret) => pending.extend(user.block().function().calls()),
                None => pending.extend(passes(user).then_some(user)),
            }
        }
    }
    found
}

/// The integers that are computed from a work-item's ids.
pub fn values_from_ids(module: &Module) -> HashSet<Value> {
    let names = [primitives::GLOBAL_ID, primitives::LOCAL_ID, primitives::GROUP_ID].concat();
    let ids = names.into_iter().flat_map(|name| module.calls(name)).collect();
    spread(ids, |user| user.ty().element().int_bits().is_some_and(|bits| bits > 1))
}

fn is_resize(value: Value) -> bool {
    matches!(value.opcode(), Some(Opcode::SExt | Opcode::ZExt | Opcode::Trunc))
}

/// The loads of an entry's integer arguments, each with the offsets of its 32-bit words.
fn integer_arguments(entry: Function) -> impl Iterator<Item = (Value, Vec<u32>)> {
    entry.instructions().into_iter().filter_map(|load| {
        let bits = load.ty().int_bits().filter(|bits| matches!(bits, 32 | 64))?;
        let offset = kernel::loaded_offset(load)?;
        let words = (offset..offset + bits / 8).step_by(4).collect();
        (offset as usize >= size_of::<LaunchHeader>()).then_some((load, words))
    })
}

/// The products that an argument is a factor of, each with that operand's place.
fn products(argument: Value) -> Vec<(Value, u32)> {
    let factors = spread(vec![argument], is_resize);
    let products = factors.iter().flat_map(|it| it.users()).filter(|user| user.is(Opcode::Mul));
    let sides = products.flat_map(|product| [(product, 0), (product, 1)]);
    sides.filter(|&(product, side)| factors.contains(&product.operand(side))).collect()
}

/// The offsets of the words of those arguments that multiply an id. The entry need not be inlined.
pub fn find(entry: Function, from_ids: &HashSet<Value>) -> Vec<u32> {
    let is_stride = |(load, _): &(Value, _)| {
        products(*load).iter().any(|(product, side)| from_ids.contains(&product.operand(1 - side)))
    };
    integer_arguments(entry).filter(is_stride).flat_map(|(_, words)| words).collect()
}

fn run(module: &Module, cx: &Context<'_>) -> Result {
    let constants = &cx.settings.specialization.constants;
    for entry in kernel::entries(module) {
        let (strides, mut facts) = (STRIDES.get(entry), Vec::new());
        let known = |at: &u32| constants.iter().find(|it| it.0 == *at && strides.contains(at));
        for (load, words) in integer_arguments(entry) {
            let Some(words) = words.iter().map(known).collect::<Option<Vec<_>>>() else { continue };
            let value = words.iter().rev().fold(0, |high, word| high << 32 | i64::from(word.1));
            for (product, side) in products(load) {
                if product.block().function() == entry {
                    let factor = product.operand(side);
                    let constant = resized_like(factor, load, value, &Builder::before(product));
                    product.set_operand(side, constant);
                    facts.extend(words.iter().map(|word| Assumption::Equals(word.0, word.1)));
                }
            }
        }
        if !facts.is_empty() {
            facts.sort();
            facts.dedup();
            cx.remark(entry, &format!("it assumes {facts:?}"));
            kernel::assume(entry, facts);
            cx.optimizer.run_on(entry, "instcombine<no-verify-fixpoint>,early-cse")?;
        }
    }
    Ok(())
}

/// What `factor` is if the `argument` that it is resized from has a value.
fn resized_like(factor: Value, argument: Value, value: i64, b: &Builder) -> Value {
    match factor.opcode() {
        _ if factor == argument => argument.ty().constant(value),
        Some(opcode) if is_resize(factor) => {
            b.cast(opcode, resized_like(factor.operand(0), argument, value, b), factor.ty())
        }
        _ => factor,
    }
}
