//! Before AVX-512, a mask is a vector of 32-bit lanes. LLVM's code generator sees one
//! block at a time, and would pack and unpack each vector of bools that leaves one.

use std::collections::HashMap;

use trefoil_llvm::{Builder, Function, IntPredicate, Opcode, Type, Value};

pub fn widen_between_blocks(function: Function) {
    let is_mask = |value: &Value| value.ty().element() == Type::bool() && value.ty().lanes() > 1;
    let wide_type = |mask: Value| mask.ty().with_element(Type::int(32));
    let masks: Vec<_> = function.instructions().into_iter().filter(is_mask).collect();
    let (phis, others): (Vec<_>, Vec<_>) = masks.iter().partition(|mask| mask.is(Opcode::Phi));
    let users: Vec<_> = masks.iter().map(|mask| mask.users()).collect();

    let mut wide: HashMap<_, _> =
        phis.iter().map(|&phi| (phi, Builder::before(phi).phi(wide_type(phi), &[]))).collect();
    wide.extend(
        others
            .iter()
            .map(|&mask| (mask, Builder::after(mask).cast(Opcode::SExt, mask, wide_type(mask)))),
    );
    for phi in &phis {
        for (mask, from) in phi.incoming() {
            let constant =
                || Builder::before(from.terminator()).cast(Opcode::SExt, mask, wide_type(mask));
            wide[phi].add_incoming(wide.get(&mask).copied().unwrap_or_else(constant), from);
        }
    }

    for (mask, users) in masks.iter().zip(users) {
        let is_far = |user: &Value| {
            !user.is(Opcode::Phi) && (mask.is(Opcode::Phi) || user.block() != mask.block())
        };
        for user in users.into_iter().filter(is_far) {
            user.replace_operand(*mask, |b| {
                Some(b.icmp(IntPredicate::Slt, wide[mask], wide_type(*mask).zero()))
            });
        }
    }
    for phi in phis {
        phi.replace_with(phi.ty().poison());
    }
}
