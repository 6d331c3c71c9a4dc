//! Calls of the built-in library.

use trefoil_llvm::{Type, Value};

use super::Result;
use super::site::Site;
use crate::mangling;
pub use crate::mangling::{Argument, Mangled, named, signed};

impl Site<'_> {
    pub fn call(&self, name: &str, result: Type, arguments: &[Argument]) -> Result<Value> {
        mangling::call(&self.reader.module, self.b, name, result, arguments)
    }

    pub fn call_plain(&self, symbol: &str, result: Type, arguments: &[Value]) -> Result<Value> {
        mangling::call_plain(&self.reader.module, self.b, symbol, result, arguments)
    }
}
