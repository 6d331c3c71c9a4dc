//! Vectorizes subroutines, once for each set of argument shapes that they are called with.

use std::cell::RefCell;
use std::collections::HashMap;

use trefoil_llvm::{Function, Type, Value};

use super::lanes::{Lanes, Mask, part_types};
use super::{Emitter, Vectorizer};
use crate::analysis::Analysis;
use crate::analysis::Shape;

/// LLVM's `fastcc`.
const CONVENTION: u32 = 8;

/// The vectorized subroutines of a module. All calls of them have one width.
#[derive(Default)]
pub struct Subroutines {
    known: RefCell<HashMap<(Function, Vec<Shape>), Function>>,
    pub made: RefCell<Vec<Function>>,
}

impl Vectorizer<'_> {
    /// The vectorized form of a subroutine. It takes the mask and then each argument's [`Lanes`],
    /// and returns a struct of parts.
    fn subroutine(
        &self,
        scalar: Function,
        shapes: &[Shape],
        arguments: &[Lanes],
        mask: Type,
    ) -> Function {
        let key = (scalar, shapes.to_vec());
        if let Some(&known) = self.subroutines.known.borrow().get(&key) {
            return known;
        }
        let width = mask.lanes();
        let parts: Vec<_> =
            part_types(scalar.ty().result()).into_iter().map(|part| part.vector(width)).collect();
        let types: Vec<_> = [mask]
            .into_iter()
            .chain(arguments.iter().flat_map(Lanes::values).map(Value::ty))
            .collect();
        let function =
            self.module.add_function("subroutine", Type::structure(&parts, false).function(&types));
        function.make_internal();
        function.set_calling_convention(CONVENTION);

        let analysis = Analysis::new(
            scalar,
            width,
            scalar.parameters().into_iter().zip(shapes.iter().copied()).collect(),
            None,
            self.cx,
        );
        let mut emitter = Emitter::new(self, &analysis, function);
        let parameters = RefCell::new(function.parameters().into_iter());
        let next = || parameters.borrow_mut().next().expect("there is a parameter for each value");
        emitter.mask = Mask::some(next());
        emitter.values.extend(
            scalar
                .parameters()
                .into_iter()
                .zip(arguments.iter().map(|lanes| lanes.map(|_| next()))),
        );
        // The second parameter is the lane.
        emitter.values.insert(scalar.parameters()[1], Lanes::scalar(Value::i64(0)));
        emitter.result = parts.iter().map(|&part| emitter.b.variable(part)).collect();
        emitter.emit_body();

        let b = &emitter.b;
        let gather =
            |whole, (field, &part): (u32, &Value)| b.insert_field(whole, b.read(part), field);
        b.ret(Some((0..).zip(&emitter.result).fold(function.ty().result().poison(), gather)));
        self.subroutines.known.borrow_mut().insert(key, function);
        self.subroutines.made.borrow_mut().push(function);
        function
    }
}

impl Emitter<'_> {
    pub(super) fn call_subroutine(&self, call: Value, callee: Function) -> Vec<Value> {
        let sure = |shape: Shape| if shape.is_sure() { shape } else { Shape::Varying };
        let shapes: Vec<_> = self.analysis.input_shapes(call).into_iter().map(sure).collect();
        let arguments: Vec<_> = call
            .arguments()
            .into_iter()
            .zip(&shapes)
            .map(|(argument, &shape)| self.lanes_as(argument, shape))
            .collect();
        let callee = self.vectorizer.subroutine(callee, &shapes, &arguments, self.mask.lanes.ty());
        let values: Vec<_> =
            [self.mask.lanes].into_iter().chain(arguments.iter().flat_map(Lanes::values)).collect();
        let result = self.b.call(callee, &values);
        (0..result.ty().fields().len() as u32)
            .map(|field| self.b.extract_field(result, field))
            .collect()
    }

    pub(super) fn emit_return(&self, ret: Value) {
        if !self.result.is_empty() {
            for (part, &variable) in self.parts(ret.operand(0)).into_iter().zip(&self.result) {
                self.b.store(self.mask.choose(&self.b, part, self.b.read(variable)), variable);
            }
        }
    }
}
