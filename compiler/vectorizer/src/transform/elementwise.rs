//! Keeps vectors in the order of memory, where a kernel treats all their elements alike.
//!
//! `out[i] = a[i] + b[i]` on `uchar16`s is then one long addition. Taking the vectors apart into
//! a register for each element, and putting them together again, would be most of the work.

use std::collections::{HashMap, HashSet};

use trefoil_llvm::{Block, Opcode, Value};

use trefoil_passes::Optimization;

use super::Emitter;
use super::arithmetic::{is_slow_division, scalar_bits};
use super::memory::Access;
use crate::analysis::Shape;
use crate::analysis::inputs;
use crate::cost::budget;

pub const MEMORY_ORDER: Optimization = Optimization {
    name: "memory-order",
    summary: "Keeps vector types in the order of memory where their elements are treated alike",
};

impl Emitter<'_> {
    /// Whether a gang's vectors fill one stretch of memory.
    fn is_dense(&self, access: Access) -> bool {
        let shape = access.original.address().map(|address| self.shape(address));
        let size = (access.size * u64::from(access.count)) as i64;
        matches!(shape, Some(Shape::Strided { stride, .. }) if stride == size)
            && access.count > 1
            && access.count.is_power_of_two()
            && self.mask.is_full()
            && !access.original.is_volatile()
            && self.allows(&MEMORY_ORDER)
    }

    /// Loads a gang's vectors in the order of memory too. Of this load and the one that is split
    /// into elements, usually only one is used.
    pub(super) fn load_in_order(&self, access: Access) {
        if self.is_dense(access) {
            let ty = access.element.vector(access.count * self.width);
            let whole = access.finish(self.b.load(ty, self.base(access.original.operand(0))));
            self.loads_in_order.borrow_mut().insert(access.original, whole);
        } else {
            self.loads_in_order.borrow_mut().remove(&access.original);
        }
    }

    /// What a store writes, if that can be computed in the order of memory and nothing else needs its steps.
    pub(super) fn value_in_order(&self, access: Access) -> Option<Value> {
        let store = self.is_dense(access).then_some(access.original)?;
        let mut formula = Formula {
            emitter: self,
            block: store.block(),
            joined: HashMap::new(),
            steps: HashSet::new(),
        };
        let (mut vector, mut elements) = (store.operand(0), vec![None; access.count as usize]);
        if vector.is(Opcode::Load) {
            return formula.loaded(vector);
        }
        while vector.is(Opcode::InsertElement) {
            formula.steps.insert(vector);
            elements
                .get_mut(vector.operand(2).as_int()? as usize)?
                .get_or_insert(vector.operand(1));
            vector = vector.operand(0);
        }
        let whole = formula.join(elements.into_iter().collect::<Option<_>>()?)?;
        let is_inside = |user: Value| user == store || formula.steps.contains(&user);
        formula.steps.iter().flat_map(|step| step.users()).all(is_inside).then_some(whole)
    }
}

/// An attempt to compute a stored value in the order of memory. One that fails leaves dead code.
struct Formula<'a> {
    emitter: &'a Emitter<'a>,
    block: Block,
    joined: HashMap<Vec<Value>, Value>,
    /// The instructions whose work it takes over.
    steps: HashSet<Value>,
}

impl Formula<'_> {
    /// The first lane's `elements`, then the second's, and so on.
    fn join(&mut self, elements: Vec<Value>) -> Option<Value> {
        if let Some(&known) = self.joined.get(&elements) {
            return Some(known);
        }
        let (v, first, count) = (self.emitter, elements[0], elements.len() as u32);
        let (b, places) = (&v.b, 0..count * v.width);
        let whole = if elements.iter().all(|&element| v.shape(element) == Shape::Uniform) {
            let insert = |own, (at, &element)| b.insert(own, v.base(element), Value::i32(at));
            let own = (0..).zip(&elements).fold(first.ty().vector(count).poison(), insert);
            b.permute(own, places.map(|at| at % count))
        } else if elements.iter().all(|&element| element == first) {
            b.permute(v.vector(first), places.map(|at| at / count))
        } else if first.is(Opcode::ExtractElement) {
            self.join_picks(&elements)?
        } else {
            self.join_operations(&elements)?
        };
        self.joined.insert(elements, whole);
        Some(whole)
    }

    fn loaded(&self, load: Value) -> Option<Value> {
        let whole = self.emitter.loads_in_order.borrow().get(&load).copied();
        whole.filter(|_| load.block() == self.block)
    }

    /// Joins elements of one load, which may be in any order.
    fn join_picks(&self, elements: &[Value]) -> Option<Value> {
        let (v, load) = (self.emitter, elements[0].operand(0));
        let length = load.ty().lanes();
        let index = |pick: &Value| {
            (pick.is(Opcode::ExtractElement) && pick.operand(0) == load).then_some(())?;
            u32::try_from(pick.operand(1).as_int()?).ok().filter(|&index| index < length)
        };
        let indices: Vec<_> = elements.iter().map(index).collect::<Option<_>>()?;
        let of_lane = |lane| indices.iter().map(move |index| lane * length + index);
        Some(v.b.permute(self.loaded(load)?, (0..v.width).flat_map(of_lane)))
    }

    fn join_operations(&mut self, elements: &[Value]) -> Option<Value> {
        let (v, first) = (self.emitter, elements[0]);
        let is_alike = |&other: &Value| {
            other.is_instruction()
                && other.block() == self.block
                && other.is_same_operation(first)
                && other.callee() == first.callee()
                && other.fast_math() == first.fast_math()
                && !is_slow_division(other)
        };
        let suits =
            works_on_numbers(first) && self.steps.len() < budget::OCCASIONAL_COPY * elements.len();
        (suits && elements.iter().all(is_alike)).then_some(())?;
        // Each order in which a step's elements are wanted would repeat all the work behind it.
        elements.iter().all(|&element| self.steps.insert(element)).then_some(())?;

        let inputs: Vec<_> = elements.iter().map(|&element| inputs(element)).collect();
        let join = |at: usize| self.join(inputs.iter().map(|inputs| inputs[at]).collect());
        let operands: Vec<_> = (0..inputs[0].len()).map(join).collect::<Option<_>>()?;
        let ty = first.ty().vector(elements.len() as u32 * v.width);
        if let Some(callee) = first.callee() {
            let is_shared = |at: usize| inputs.iter().all(|own| own[at] == inputs[0][at]);
            let mut scalars =
                (0..operands.len()).filter(|&at| callee.operand_stays_scalar(at as u32));
            return scalars
                .all(is_shared)
                .then(|| v.vector_call(first))
                .flatten()
                .map(|emit| emit(&operands, ty));
        }
        let whole = v.b.copy(first, &operands, ty);
        whole.drop_poison_flags();
        Some(whole)
    }
}

fn works_on_numbers(value: Value) -> bool {
    let is_number = |value: &Value| {
        let ty = value.ty();
        ty.is_scalar() && ty.address_space().is_none() && scalar_bits(ty) <= 64
    };
    value.is_instruction()
        && is_number(&value)
        && inputs(value).iter().all(is_number)
        && !value.is(Opcode::Phi)
}
