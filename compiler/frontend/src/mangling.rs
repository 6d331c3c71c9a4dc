//! Calls of the built-in library, and the Itanium mangling of their names.

use trefoil_llvm::{Builder, Module, Type, TypeKind, Value};

use trefoil_passes::spir;

type Result<T> = std::result::Result<T, String>;

/// A type of OpenCL C, as the parts that its mangled name is made of, from the outside in.
/// Each part and those after it are a type too.
#[derive(Clone)]
pub struct Mangled(Vec<String>);

#[derive(Clone)]
pub struct Argument(pub Value, pub Mangled);

impl Mangled {
    /// An enumeration or an opaque type.
    pub fn named(name: &str) -> Self {
        Self(vec![format!("{}{name}", name.len())])
    }

    pub fn void() -> Self {
        Self(vec!["v".into()])
    }

    pub fn number(ty: Type, is_signed: bool) -> Result<Self> {
        let sign = |signed, unsigned| if is_signed { signed } else { unsigned };
        let element = match ty.element().kind() {
            TypeKind::Int(8) => sign("c", "h"),
            TypeKind::Int(16) => sign("s", "t"),
            TypeKind::Int(32) => sign("i", "j"),
            TypeKind::Int(64) => sign("l", "m"),
            TypeKind::Float(16) => "Dh",
            TypeKind::Float(32) => "f",
            TypeKind::Float(64) => "d",
            _ => return Err(format!("{ty:?} is not a type of numbers")),
        };
        let vector = (ty.lanes() > 1).then(|| format!("Dv{}_", ty.lanes()));
        Ok(Self(vector.into_iter().chain([element.into()]).collect()))
    }

    pub fn atomic(self) -> Self {
        self.within("U7_Atomic")
    }

    fn within(mut self, prefix: &str) -> Self {
        self.0.insert(0, prefix.into());
        self
    }

    /// `pointer`, as one to this type. `qualifiers` is `K` for const and `V` for volatile.
    /// The private space has no name, yet it makes another type.
    pub fn behind(self, pointer: Value, qualifiers: &str) -> Argument {
        let space = pointer.ty().address_space().filter(|&space| space != spir::PRIVATE);
        let space = space.map(|space| format!("U3AS{space}")).unwrap_or_default();
        Argument(pointer, self.within(&(space + qualifiers)).within("P"))
    }
}

/// A scalar or vector. The sign only matters for integers.
pub fn signed(value: Value, is_signed: bool) -> Result<Argument> {
    Ok(Argument(value, Mangled::number(value.ty(), is_signed)?))
}

pub fn named(value: Value, name: &str) -> Argument {
    Argument(value, Mangled::named(name))
}

fn mangle(name: &str, arguments: &[Argument]) -> String {
    let mut text = format!("_Z{}{name}", name.len());
    let mut seen: Vec<&[String]> = Vec::new();
    for Argument(_, Mangled(parts)) in arguments {
        let find = |start: usize| Some((start, seen.iter().position(|ty| **ty == parts[start..])?));
        let repeat = (0..parts.len()).find_map(find);
        let new = repeat.map_or(parts.len(), |(start, _)| start);
        text += &parts[..new].concat();
        match repeat {
            Some((_, 0)) => text += "S_",
            Some((_, index)) => text += &format!("S{}_", index - 1),
            None => {}
        }
        // Scalars, whose names are this short, are always written out.
        let types = (0..new).rev().map(|start| &parts[start..]);
        seen.extend(types.filter(|ty| ty.concat().len() > 2 || ty.len() > 1));
    }
    if arguments.is_empty() { text + "v" } else { text }
}

/// Calls an overloaded function.
pub fn call(
    module: &Module,
    b: &Builder,
    name: &str,
    result: Type,
    arguments: &[Argument],
) -> Result<Value> {
    let values: Vec<_> = arguments.iter().map(|argument| argument.0).collect();
    call_plain(module, b, &mangle(name, arguments), result, &values)
}

/// Calls a function whose name is not mangled.
pub fn call_plain(
    module: &Module,
    b: &Builder,
    symbol: &str,
    result: Type,
    arguments: &[Value],
) -> Result<Value> {
    let types: Vec<_> = arguments.iter().map(|argument| argument.ty()).collect();
    let function = module.declare(symbol, result.function(&types));
    if function.ty() != result.function(&types) {
        return Err(format!("{} is used with several types", trefoil_llvm::demangle(symbol)));
    }
    function.set_calling_convention(spir::FUNCTION_CONVENTION);
    Ok(b.call(function, arguments))
}
