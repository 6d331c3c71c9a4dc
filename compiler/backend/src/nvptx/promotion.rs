//! Promotes products of `short` and `char`, and the sums around them, to 32 bits.
//!
//! The card multiplies only whole registers. Its assembler extends both operands of each narrow
//! product anew, and packs each pair of results, although the upper bits never matter.

use std::collections::{HashMap, HashSet};

use trefoil_llvm::{Builder, Function, Module, Opcode, Type, Value};
use trefoil_passes::analysis::flow::Flow;
use trefoil_passes::{Context, Pass, Result};

pub const PASS: Pass = Pass::optional(
    "promote-products",
    "Computes narrow products, and the sums around them, in whole registers",
    run,
);

fn run(module: &Module, cx: &Context<'_>) -> Result {
    for function in module.definitions() {
        let web = find_web(function);
        if !web.is_empty() {
            cx.remark(function, &format!("{} narrow operations are promoted", web.len()));
            promote(&web);
            cx.optimizer.run_on(function, "early-cse,adce")?;
        }
    }
    Ok(())
}

/// The narrow products and all that is joined to them, each after what dominates it.
/// The low bits of each result depend only on those of its operands.
fn find_web(function: Function) -> Vec<Value> {
    let is_narrow = |value: &Value| matches!(value.ty().element().int_bits(), Some(8 | 16));
    let is_product = |value: &Value| value.is(Opcode::Mul) && is_narrow(value);
    let mut pending: Vec<_> = function.instructions().into_iter().filter(is_product).collect();
    if pending.is_empty() {
        return pending;
    }
    let mut web = HashSet::new();
    while let Some(value) = pending.pop() {
        let joins = [Opcode::Mul, Opcode::Add, Opcode::Sub, Opcode::Phi].map(|it| value.is(it));
        if joins.contains(&true) && web.insert(value) {
            pending.extend(value.operands().into_iter().chain(value.users()));
        }
    }
    let code = Flow::new(function).blocks.into_iter().flat_map(|block| block.instructions());
    code.filter(|each| web.contains(each)).collect()
}

fn promote(web: &[Value]) {
    let mut words = Words::default();
    for &value in web {
        let b = Builder::before(value);
        let lanes = if value.is(Opcode::Phi) {
            (0..value.ty().lanes()).map(|_| b.phi(Type::int(32), &[])).collect()
        } else {
            let [left, right] = [0, 1].map(|side| words.of(&b, value.operand(side)));
            let opcode = value.opcode().expect("it is an instruction");
            left.into_iter().zip(right).map(|(x, y)| b.binary(opcode, x, y)).collect()
        };
        words.0.insert(value, lanes);
    }
    for &phi in web.iter().filter(|each| each.is(Opcode::Phi)) {
        // Two edges from one block must bring the same values.
        let mut edges = HashMap::new();
        for (value, from) in phi.incoming() {
            let extend = || words.of(&Builder::before(from.terminator()), value);
            for (word, &lane) in
                words.0[&phi].iter().zip(&*edges.entry(from).or_insert_with(extend))
            {
                word.add_incoming(lane, from);
            }
        }
    }
    for &value in web {
        let (ty, b) = (value.ty(), Builder::after(value));
        let lanes = words.0[&value].iter().map(|&word| b.resize(word, ty.element()));
        let join = |all, (lane, part)| match ty.is_scalar() {
            true => part,
            false => b.insert(all, part, Value::i32(lane)),
        };
        value.replace_with((0..).zip(lanes).fold(ty.poison(), join));
    }
}

/// For each promoted value, a word for each of its components.
#[derive(Default)]
struct Words(HashMap<Value, Vec<Value>>);

impl Words {
    /// A value that is not promoted is extended at the builder.
    fn of(&self, b: &Builder, value: Value) -> Vec<Value> {
        let extend = |lane| {
            let part =
                if value.ty().is_scalar() { value } else { b.extract(value, Value::i32(lane)) };
            b.resize(part, Type::int(32))
        };
        let known = self.0.get(&value).cloned();
        known.unwrap_or_else(|| (0..value.ty().lanes() as i32).map(extend).collect())
    }
}
