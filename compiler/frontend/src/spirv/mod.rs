//! SPIR-V to the `spir64` IR that Clang would have made: what OpenCL C has a built-in
//! function for becomes a call of it, by its mangled name.

mod arithmetic;
mod atomics;
mod composites;
mod constants;
mod enqueue;
mod function_pointers;
mod functions;
mod groups;
mod images;
mod instruction;
mod intel_subgroups;
mod kernels;
mod library;
mod memory;
mod opencl_std;
mod preamble;
mod site;
mod types;

use std::cell::RefCell;
use std::collections::HashMap;

use spirv::Op;
use trefoil_compiler::spirv::Spirv;
use trefoil_compiler::{CodeOptions, Language};
use trefoil_llvm::{Block, Module, Type, Value};

use self::function_pointers::FunctionPointers;
use self::instruction::Instruction;
pub use self::instruction::string;
use self::preamble::Preamble;
use trefoil_passes::spir;

type Id = u32;
type Result<T> = std::result::Result<T, String>;

struct Reader<'a> {
    input: &'a Spirv,
    options: CodeOptions,
    module: Module,
    preamble: Preamble<'a>,
    definitions: HashMap<Id, Instruction<'a>>,
    types: HashMap<Id, Type>,
    /// How many structs and arrays lie within one another in each of them.
    depths: HashMap<Type, u32>,
    /// Constants, variables and functions.
    globals: HashMap<Id, Value>,
    /// The values of the function that is being read.
    locals: RefCell<HashMap<Id, Value>>,
    blocks: HashMap<Id, Block>,
    function_pointers: FunctionPointers,
}

/// The error is a build log.
pub fn read(input: &Spirv, language: &Language, options: CodeOptions) -> Result<Module> {
    translate(input, language, options).map_err(|cause| format!("error: SPIR-V: {cause}\n"))
}

fn translate(input: &Spirv, language: &Language, options: CodeOptions) -> Result<Module> {
    let instructions = input.instructions().map(|(op, words)| Instruction::new(op, words));
    let instructions: Vec<_> = instructions.collect::<Result<_>>()?;
    let mut definitions = HashMap::new();
    for &instruction in instructions.iter().filter(|instruction| instruction.id != 0) {
        if definitions.insert(instruction.id, instruction).is_some() {
            return Err(format!("%{} is defined twice", instruction.id));
        }
    }
    let first_function = instructions.iter().take_while(|each| each.op != Op::Function).count();
    let (declarations, functions) = instructions.split_at(first_function);

    let mut reader = Reader {
        input,
        options,
        module: Module::new("spirv"),
        preamble: Preamble::new(declarations, language)?,
        definitions,
        types: HashMap::new(),
        depths: HashMap::new(),
        globals: HashMap::new(),
        locals: RefCell::default(),
        blocks: HashMap::new(),
        function_pointers: FunctionPointers::default(),
    };
    reader.module.set_target(spir::TRIPLE, spir::LAYOUT);
    reader.read_declarations(declarations)?;
    reader.read_functions(functions)?;
    reader.define_dispatchers()?;
    reader.module.verify().map_err(|cause| format!("the module is inconsistent: {cause}"))?;
    Ok(reader.module)
}

impl<'a> Reader<'a> {
    fn definition(&self, id: Id) -> Result<Instruction<'a>> {
        self.definitions.get(&id).copied().ok_or_else(|| format!("%{id} is not defined"))
    }

    /// The definition of `id`, which must be by an `op`.
    fn expect(&self, id: Id, op: Op) -> Result<Instruction<'a>> {
        let found = self.definition(id)?;
        if found.op == op { Ok(found) } else { Err(format!("%{id} is not an Op{op:?}")) }
    }

    fn ty(&self, id: Id) -> Result<Type> {
        self.types.get(&id).copied().ok_or_else(|| format!("%{id} is not an earlier type"))
    }

    /// The id of the type that a pointer type points to.
    fn pointee(&self, pointer_type: Id) -> Result<Id> {
        self.expect(pointer_type, Op::TypePointer)?.word(1)
    }

    fn value(&self, id: Id) -> Result<Value> {
        let local = self.locals.borrow().get(&id).copied();
        match local.or_else(|| self.globals.get(&id).copied()) {
            Some(value) => Ok(value),
            None => self.make_in_function(self.definition(id)?),
        }
    }

    /// An integer constant, zero-extended.
    fn number(&self, id: Id) -> Result<u64> {
        let value = self.value(id)?;
        let (number, bits) = (value.as_int().zip(value.ty().int_bits()))
            .ok_or_else(|| format!("%{id} is not an integer constant"))?;
        Ok(number as u64 & u64::MAX >> (64 - bits))
    }
}

fn require(condition: bool, fault: &str) -> Result<()> {
    if condition { Ok(()) } else { Err(fault.into()) }
}

fn check_type(value: Value, expected: Type) -> Result<Value> {
    match value.ty() {
        ty if ty == expected => Ok(value),
        ty => Err(format!("a value is of type {ty:?} where {expected:?} is needed")),
    }
}
