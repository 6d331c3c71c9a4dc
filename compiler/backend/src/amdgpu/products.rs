//! Takes both halves of a product from one instruction, as with `a * b` beside `mul_hi(a, b)`.

use std::collections::HashMap;

use trefoil_llvm::{Builder, Function, Module, Opcode, Type, Value};
use trefoil_passes::{Context, Pass, Result};

pub const PASS: Pass =
    Pass::optional("share-products", "Takes both halves of a product from one instruction", run);

fn run(module: &Module, cx: &Context<'_>) -> Result {
    for function in module.definitions() {
        if function.instructions().into_iter().any(is_of_vectors) {
            let split = "scalarizer<min-bits=32;no-variable-insert-extract>,early-cse";
            cx.optimizer.run_on(function, split)?;
        }
    }
    for block in module.definitions().flat_map(Function::blocks) {
        let products = block.instructions().into_iter().filter(|each| each.is(Opcode::Mul));
        let products: Vec<_> = products.collect();
        let wide = products.iter().enumerate().filter(|(_, it)| it.ty() == Type::int(64));
        let wide: HashMap<_, _> = wide
            .filter_map(|(place, it)| Some(([word(it.operand(0))?, word(it.operand(1))?], place)))
            .collect();
        // The product that gives both halves, by the place of the wide one.
        let mut shared = HashMap::new();
        for (place, &low) in products.iter().enumerate().filter(|it| it.1.ty() == Type::int(32)) {
            let [x, y] = [low.operand(0), low.operand(1)];
            let Some(&other) = wide.get(&[x, y]).or(wide.get(&[y, x])) else { continue };
            let b = Builder::before(low);
            let whole = *shared.entry(other).or_insert_with(|| {
                if other < place {
                    return products[other];
                }
                let whole = b.mul(b.resize(x, Type::int(64)), b.resize(y, Type::int(64)));
                products[other].replace_uses_with(whole);
                whole
            });
            low.replace_uses_with(b.resize(whole, low.ty()));
            cx.remark(block.function(), "a product gives both its halves");
        }
    }
    Ok(())
}

/// Whether it is a product of vectors, a component of which is in a wide product too.
fn is_of_vectors(product: Value) -> bool {
    let users = |value: Value, opcode| value.users().into_iter().filter(move |it| it.is(opcode));
    let is_in_wide_product = |factor: Value| {
        let wide = users(factor, Opcode::ExtractElement).flat_map(|it| users(it, Opcode::ZExt));
        wide.flat_map(|it| users(it, Opcode::Mul)).next().is_some()
    };
    product.is(Opcode::Mul)
        && product.ty().element() == Type::int(32)
        && product.operands().into_iter().filter(|it| !it.is_constant()).any(is_in_wide_product)
}

/// The unsigned word that a factor of 64 bits is.
fn word(factor: Value) -> Option<Value> {
    match factor.as_int() {
        Some(constant) => u32::try_from(constant).ok().map(|it| Value::i32(it as i32)),
        None => factor.is(Opcode::ZExt).then(|| factor.operand(0)),
    }
}
