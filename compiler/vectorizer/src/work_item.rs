//! The function of one work-item, whose parameters stand for the primitives.
//!
//! A gang's function has the same parameters, which then describe its first lane.

use trefoil_abi::cpu::MAX_GROUP_SIZE;
use trefoil_llvm::{Attribute, Builder, Function, Module, Place, Type, Value};
use trefoil_passes::property::Property;
use trefoil_passes::spir;

/// Whether a work-item may wait for another.
pub const MAY_WAIT: Property<bool> = Property::new("trefoil-may-wait");

#[derive(Clone, Copy)]
pub enum Parameter {
    Kernarg,
    Local,
    /// The gang's own arrays.
    Private,
    /// What the gang keeps across barriers. It lies after all local and private memory.
    State,
    GroupX,
    GroupY,
    GroupZ,
    GlobalX,
    GlobalY,
    GlobalZ,
    /// The low halves of those.
    NarrowGlobalX,
    NarrowGlobalY,
    NarrowGlobalZ,
    /// Where gangs are cut from the linear local id, this is that id.
    LocalX,
    LocalY,
    LocalZ,
    SizeX,
    SizeY,
    Lane,
    /// If gangs are sub-groups: this one's number, and how many the group has.
    Gang,
    Gangs,
    /// The work-items in the gang.
    Count,
    /// As in the [`Run`](trefoil_abi::cpu::Run).
    NonTemporal,
    Privatized,
    /// Where to go on: 0 for the start, or a number that an earlier call returned.
    Region,
}

use Parameter::*;

pub const GROUP: [Parameter; 3] = [GroupX, GroupY, GroupZ];
pub const GLOBAL: [Parameter; 3] = [GlobalX, GlobalY, GlobalZ];
pub const NARROW_GLOBAL: [Parameter; 3] = [NarrowGlobalX, NarrowGlobalY, NarrowGlobalZ];
pub const LOCAL: [Parameter; 3] = [LocalX, LocalY, LocalZ];

/// A function of the [`Parameter`]s, which returns the region to run next.
#[derive(Clone, Copy)]
pub struct WorkItem {
    pub function: Function,
}

impl WorkItem {
    /// Adds one with no body, and with the attributes and properties of `model`.
    pub fn declare(module: &Module, model: Function) -> Self {
        let mut types =
            [spir::CONSTANT, spir::LOCAL, spir::PRIVATE, spir::PRIVATE].map(Type::pointer).to_vec();
        types.resize(NarrowGlobalX as usize, Type::int(64));
        types.resize(Region as usize + 1, Type::int(32));
        let function = module.add_function("", Type::int(32).function(&types));
        function.copy_attributes(model);
        for id in [LocalX, LocalY, LocalZ, Lane, Gang] {
            function.add_attribute(
                Place::Parameter(id as u32),
                Attribute::range(Type::int(32), 0..MAX_GROUP_SIZE.into()),
            );
        }
        Self { function }
    }

    /// What is returned after the last region. It compares higher than any.
    pub fn finished() -> Value {
        Value::i32(-1)
    }

    pub fn parameter(self, parameter: Parameter) -> Value {
        self.function.parameters()[parameter as usize]
    }

    /// Whether work-items that differ only in a dimension can tell.
    pub fn varies_along(self, dimension: usize) -> bool {
        [GLOBAL, NARROW_GLOBAL, LOCAL].iter().any(|ids| self.parameter(ids[dimension]).is_used())
    }

    /// Exchanges the parameters of dimension 0 and another.
    pub fn interchange(self, dimension: usize) {
        for ids in [GROUP, GLOBAL, NARROW_GLOBAL, LOCAL] {
            let [x, y] = [ids[0], ids[dimension]].map(|parameter| self.parameter(parameter));
            let spare = Builder::at_start(self.function.entry()).freeze(x.ty().poison());
            x.replace_uses_with(spare);
            y.replace_uses_with(x);
            spare.replace_with(y);
        }
    }
}
