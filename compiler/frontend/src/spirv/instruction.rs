//! One instruction, split by the grammar into its result and its operands.

use rspirv::grammar::{INSTRUCTION_TABLE, OperandKind};
use spirv::Op;

use super::{Id, Result};

#[derive(Clone, Copy)]
pub struct Instruction<'a> {
    pub op: Op,
    /// Zero if it has none.
    pub result_type: Id,
    /// Zero if it has none.
    pub id: Id,
    pub operands: &'a [u32],
}

impl<'a> Instruction<'a> {
    pub fn new(opcode: u32, mut words: &'a [u32]) -> Result<Self> {
        let grammar = INSTRUCTION_TABLE.lookup_opcode(opcode);
        let grammar = grammar.ok_or_else(|| format!("{opcode} is no opcode"))?;
        let mut take = |kind| match grammar.operands.iter().any(|operand| operand.kind == kind) {
            true => (words.split_off_first().copied().filter(|&id| id != 0))
                .ok_or_else(|| format!("an Op{} lacks its result", grammar.opname)),
            false => Ok(0),
        };
        let (result_type, id) = (take(OperandKind::IdResultType)?, take(OperandKind::IdResult)?);
        Ok(Self { op: grammar.opcode, result_type, id, operands: words })
    }

    pub fn word(self, index: usize) -> Result<u32> {
        self.operands.get(index).copied().ok_or_else(|| "an operand is missing".into())
    }

    pub fn words_from(self, index: usize) -> &'a [u32] {
        self.operands.get(index..).unwrap_or_default()
    }

    /// An operand that is of one of SPIR-V's enumerations.
    pub fn choice<T>(self, index: usize, from_word: fn(u32) -> Option<T>) -> Result<T> {
        choice(self.word(index)?, from_word)
    }

    /// Adds to an error which instruction it is about.
    pub fn blame<T>(self, result: Result<T>) -> Result<T> {
        result.map_err(|cause| match self.id {
            0 => format!("Op{:?}: {cause}", self.op),
            id => format!("%{id} = Op{:?}: {cause}", self.op),
        })
    }
}

pub fn choice<T>(word: u32, from_word: fn(u32) -> Option<T>) -> Result<T> {
    let name = std::any::type_name::<T>().rsplit("::").next().unwrap_or_default();
    from_word(word).ok_or_else(|| format!("{word} is no {name}"))
}

/// The string that `words` start with, and the words after it.
pub fn string(words: &[u32]) -> Result<(String, &[u32])> {
    let bytes: &[u8] = bytemuck::cast_slice(words);
    let length = bytes.iter().position(|&byte| byte == 0).ok_or("a string has no end")?;
    Ok((String::from_utf8_lossy(&bytes[..length]).into_owned(), &words[length / 4 + 1..]))
}

/// The bits of a literal number of one or two words.
pub fn literal(words: &[u32]) -> u64 {
    words.iter().rev().fold(0, |high, &word| high << 32 | u64::from(word))
}
