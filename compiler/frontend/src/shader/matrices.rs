//! Matrices, as lists of their columns.

use naga::{BinaryOperator, Expression, Handle, MathFunction, TypeInner};
use trefoil_llvm::{Opcode, Value};

use super::kernel::Kernel;
use super::memory::Operand;
use super::statements::Frame;
use super::{Fault, Result};

type Id = Handle<Expression>;

impl Frame<'_> {
    /// A scalar or vector is its own one column.
    fn columns(&self, id: Id) -> Result<Vec<Value>> {
        let TypeInner::Matrix { columns, .. } = *self.ty(id) else {
            return Ok(vec![self.plain(id)?]);
        };
        let matrix = self.place(id)?;
        let column = |index| {
            let (place, ty) = self.kernel.part(matrix, self.ty(id), index)?;
            self.kernel.read(place, &ty)?.plain()
        };
        (0..columns.into()).map(column).collect()
    }

    fn join_columns(&self, id: Id, columns: Vec<Value>) -> Result<Operand> {
        let columns: Vec<_> = columns.into_iter().map(Operand::Plain).collect();
        if let [only] = columns[..] { Ok(only) } else { self.kernel.compose(self.ty(id), &columns) }
    }

    /// Computes each column of `id` from those of its operands.
    pub fn by_columns(
        &self,
        id: Id,
        operands: &[Id],
        compute: impl Fn(&[Value]) -> Result<Value>,
    ) -> Result<Operand> {
        let operands: Vec<_> =
            operands.iter().map(|&id| self.columns(id)).collect::<Result<_>>()?;
        let column = |index: usize| {
            compute(&operands.iter().map(|all| all[index % all.len()]).collect::<Vec<_>>())
        };
        let count = operands.iter().map(Vec::len).max().unwrap_or(0);
        self.join_columns(id, (0..count).map(column).collect::<Result<_>>()?)
    }

    pub fn binary(&self, id: Id, op: BinaryOperator, left: Id, right: Id) -> Result<Operand> {
        use {BinaryOperator::Multiply, TypeInner::*};
        let (kernel, scalar) = (self.kernel, self.scalar(left)?);
        let columns = match (op, self.ty(left), self.ty(right)) {
            (Multiply, Matrix { .. }, Vector { .. } | Matrix { .. }) => {
                let matrix = self.columns(left)?;
                self.columns(right)?
                    .into_iter()
                    .map(|each| kernel.transform(&matrix, each))
                    .collect()
            }
            (Multiply, Vector { .. }, Matrix { .. }) => {
                vec![kernel.transform(&kernel.transpose(&self.columns(right)?), self.plain(left)?)]
            }
            _ => {
                return self
                    .by_columns(id, &[left, right], |x| kernel.binary(op, scalar, x[0], x[1]));
            }
        };
        self.join_columns(id, columns)
    }

    /// `None` for a function that is not of matrices.
    pub fn matrix_function(
        &self,
        id: Id,
        function: MathFunction,
        operands: &[Id],
    ) -> Result<Option<Operand>> {
        let (kernel, first) = (self.kernel, || self.columns(operands[0]));
        let columns = match function {
            MathFunction::Transpose => kernel.transpose(&first()?),
            MathFunction::Determinant => vec![kernel.determinant(&kernel.entries(&first()?))],
            MathFunction::Inverse => kernel.inverse(&kernel.entries(&first()?)),
            MathFunction::Outer => {
                let (column, row) = (first()?[0], kernel.components(self.plain(operands[1])?));
                // naga would take the result for its transpose.
                if row.len() != column.ty().lanes() as usize {
                    return Err(Fault::unsupported("outer products that are not square"));
                }
                row.into_iter().map(|factor| kernel.float(Opcode::FMul, column, factor)).collect()
            }
            _ => return Ok(None),
        };
        self.join_columns(id, columns).map(Some)
    }
}

impl Kernel<'_> {
    fn entries(&self, columns: &[Value]) -> Vec<Vec<Value>> {
        columns.iter().map(|&column| self.components(column)).collect()
    }

    fn sum_of_products(&self, pairs: impl Iterator<Item = (Value, Value)>) -> Value {
        let products = pairs.map(|(x, y)| self.float(Opcode::FMul, x, y));
        products
            .reduce(|sum, each| self.float(Opcode::FAdd, sum, each))
            .expect("no matrix is empty")
    }

    fn transform(&self, columns: &[Value], vector: Value) -> Value {
        self.sum_of_products(columns.iter().copied().zip(self.components(vector)))
    }

    fn transpose(&self, columns: &[Value]) -> Vec<Value> {
        let entries = self.entries(columns);
        let row = |row: usize| entries.iter().map(|column| column[row]).collect::<Vec<_>>();
        (0..entries[0].len()).map(|index| self.vector(&row(index))).collect()
    }

    fn determinant(&self, entries: &[Vec<Value>]) -> Value {
        if entries.len() == 1 {
            return entries[0][0];
        }
        let terms = (0..entries.len()).map(|row| (entries[0][row], self.cofactor(entries, 0, row)));
        self.sum_of_products(terms)
    }

    fn cofactor(&self, entries: &[Vec<Value>], column: usize, row: usize) -> Value {
        let mut rest = entries.to_vec();
        rest.remove(column);
        rest.iter_mut().for_each(|column| _ = column.remove(row));
        let minor = self.determinant(&rest);
        if (column + row).is_multiple_of(2) { minor } else { self.b.fneg(minor) }
    }

    fn inverse(&self, entries: &[Vec<Value>]) -> Vec<Value> {
        let (size, determinant) = (entries.len(), self.determinant(entries));
        let column = |row| {
            let cofactors: Vec<_> =
                (0..size).map(|each| self.cofactor(entries, each, row)).collect();
            self.float(Opcode::FDiv, self.vector(&cofactors), determinant)
        };
        (0..size).map(column).collect()
    }
}
