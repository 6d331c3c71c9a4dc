//! Making vectors, arrays and structs, and taking them apart.

use spirv::Op;
use trefoil_llvm::{Type, TypeKind, Value};

use super::site::{Emitted, Site};
use super::types::{part, part_count};
use super::{Result, check_type, require};

impl Site<'_> {
    pub fn composite(&self) -> Emitted {
        let Self { reader, b, instruction } = *self;
        Ok(Some(match self.op() {
            Op::Undef => reader.sized_type(instruction.result_type)?.undef(),
            // Types with the same members are one type here.
            Op::CopyObject | Op::CopyLogical | Op::ExpectKHR => self.operand(0)?,
            Op::Select => {
                let ty = self.result()?;
                let condition = self.operand_of(0, Type::bool());
                let condition =
                    condition.or_else(|_| self.operand_of(0, ty.with_element(Type::bool())))?;
                self.select(condition, self.operand_of(1, ty)?, self.operand_of(2, ty)?)
            }
            Op::CompositeConstruct => {
                let (ty, parts) =
                    (reader.sized_type(instruction.result_type)?, self.operands_from(0)?);
                if ty.lanes() > 1 {
                    let components = parts.into_iter().flat_map(|part| self.components(part));
                    self.assemble(ty, &components.collect::<Vec<_>>())?
                } else {
                    self.construct(ty, &parts)?
                }
            }
            Op::CompositeExtract => {
                let mut path = instruction.words_from(1).iter();
                path.try_fold(self.operand(0)?, |whole, &index| self.extract(whole, index))?
            }
            Op::CompositeInsert => {
                self.insert(self.operand(1)?, self.operand(0)?, instruction.words_from(2))?
            }
            Op::VectorExtractDynamic => b.extract(self.vector(0)?, self.index(1)?),
            Op::VectorInsertDynamic => {
                let vector = self.vector(0)?;
                b.insert(vector, self.operand_of(1, vector.ty().element())?, self.index(2)?)
            }
            Op::VectorShuffle => self.shuffle()?,
            _ => return Ok(None),
        }))
    }

    /// Member by member, so that no array or struct outlives the first passes.
    fn select(&self, condition: Value, then: Value, otherwise: Value) -> Value {
        let (b, ty) = (self.b, then.ty());
        if !matches!(ty.kind(), TypeKind::Array(..) | TypeKind::Struct) {
            return b.select(condition, then, otherwise);
        }
        (0..part_count(ty) as u32).fold(ty.poison(), |whole, index| {
            let [then, otherwise] = [then, otherwise].map(|side| b.extract_field(side, index));
            b.insert_field(whole, self.select(condition, then, otherwise), index)
        })
    }

    /// An array or a struct.
    pub fn construct(&self, ty: Type, parts: &[Value]) -> Result<Value> {
        require(parts.len() as u64 == part_count(ty), "its type has other parts")?;
        (0..)
            .zip(parts)
            .try_fold(ty.poison(), |whole, (index, &part)| self.insert(whole, part, &[index]))
    }

    pub fn extract(&self, whole: Value, index: u32) -> Result<Value> {
        part(whole.ty(), index.into())?;
        Ok(match whole.ty().lanes() {
            1 => self.b.extract_field(whole, index),
            _ => self.b.extract(whole, Value::i32(index as i32)),
        })
    }

    fn insert(&self, whole: Value, new: Value, path: &[u32]) -> Result<Value> {
        let (&index, rest) = path.split_first().ok_or("it has no index")?;
        let new = match rest {
            [] => check_type(new, part(whole.ty(), index.into())?)?,
            _ => self.insert(self.extract(whole, index)?, new, rest)?,
        };
        Ok(match whole.ty().lanes() {
            1 => self.b.insert_field(whole, new, index),
            _ => self.b.insert(whole, new, Value::i32(index as i32)),
        })
    }

    /// LLVM's shuffle needs two vectors of one length.
    fn shuffle(&self) -> Result<Value> {
        let (left, right) = (self.vector(0)?, self.vector(1)?);
        require(left.ty().element() == right.ty().element(), "its vectors' components differ")?;
        let (first, second) = (left.ty().lanes(), right.ty().lanes());
        let width = first.max(second);
        let widen = |vector: Value| match vector.ty().lanes() {
            count if count == width => vector,
            count => self.b.permute(vector, (0..width).map(|lane| lane.min(count - 1))),
        };
        let lane = |&lane: &u32| match lane {
            u32::MAX => Ok(None),
            _ if lane < first => Ok(Some(lane)),
            _ if lane < first + second => Ok(Some(lane - first + width)),
            _ => Err(format!("its vectors have no component {lane}")),
        };
        let lanes: Vec<_> =
            self.instruction.words_from(2).iter().map(lane).collect::<Result<_>>()?;
        require(lanes.len() > 1, "it picks too few components")?;
        Ok(self.b.shuffle(widen(left), widen(right), lanes))
    }
}
