//! Copies code within a function, as unrolling and coarsening do.

use std::collections::HashMap;

use trefoil_llvm::{Block, Builder, Opcode, Value};

/// What stands for each value and block in one copy. All others stand for themselves.
#[derive(Default)]
pub struct ValueMap(HashMap<Value, Value>);

impl ValueMap {
    pub fn get(&self, value: Value) -> Value {
        self.0.get(&value).copied().unwrap_or(value)
    }

    pub fn set(&mut self, value: Value, copy: Value) {
        self.0.insert(value, copy);
    }

    pub fn block(&self, block: Block) -> Block {
        self.get(block.value()).as_block()
    }

    pub fn set_block(&mut self, block: Block, copy: Block) {
        self.set(block.value(), copy.value());
    }

    /// Copies an instruction whose operands have been copied.
    pub fn clone_instruction(&mut self, b: &Builder, instruction: Value) {
        let copy = if instruction.is(Opcode::Phi) {
            let edge = |(value, from)| (self.get(value), self.block(from));
            b.phi(instruction.ty(), &Vec::from_iter(instruction.incoming().into_iter().map(edge)))
        } else {
            let operands = instruction.operands().into_iter().map(|operand| self.get(operand));
            b.copy(instruction, &Vec::from_iter(operands), instruction.ty())
        };
        self.set(instruction, copy);
    }

    /// Copies blocks that are in reverse post-order, the first of them into `first`. It leaves out
    /// the instructions that have a copy already, as the phis that a back edge feeds must.
    pub fn clone_blocks(&mut self, blocks: &[Block], first: Block) {
        self.set_block(blocks[0], first);
        for &block in &blocks[1..] {
            self.set_block(block, first.function().append_block());
        }
        for &block in blocks {
            let b = Builder::at_end(self.block(block));
            for instruction in block.instructions() {
                if !self.0.contains_key(&instruction) {
                    self.clone_instruction(&b, instruction);
                }
            }
        }
    }
}
