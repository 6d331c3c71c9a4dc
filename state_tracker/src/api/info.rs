//! The answer to any `clGet*Info`.

use std::ffi::c_void;
use std::sync::Arc;

use opencl_sys::*;
use smallvec::SmallVec;
use trefoil_compiler::features::Feature;

use super::argument::Out;
use crate::core::features;
use crate::error::{Error, Result};
use crate::object::Object;

/// The bytes of a value, as C lays it out.
pub struct Info(Bytes);

/// Most answers are a few words, and need no allocation.
type Bytes = SmallVec<[u8; 32]>;

impl Info {
    pub fn of(value: impl Value) -> Self {
        let mut bytes = Bytes::new();
        value.append_to(&mut bytes);
        Self(bytes)
    }

    /// A string, which need not be UTF-8.
    pub fn text(text: &[u8]) -> Self {
        Self([text, b"\0"].concat().into())
    }

    /// The bytes of all parts, which the heap may have no room for.
    pub fn large(parts: &[&[u8]]) -> Result<Self> {
        Ok(Self(trefoil_util::heap::concat(parts)?.into()))
    }

    /// The names, with spaces between them.
    pub fn names(features: &[Feature]) -> Self {
        Self::of(features.iter().map(|feature| feature.name).collect::<Vec<_>>().join(" "))
    }

    pub fn unknown(name: cl_uint) -> Error {
        error!(CL_INVALID_VALUE, "{name:#x} is not a query of this object")
    }

    pub fn answer(self, size: usize, value: Out<c_void>, size_ret: Out<usize>) -> Result<()> {
        Self::announce(self.0.len(), size, value, size_ret)?;
        value.cast().write_all(self.0.iter().copied());
        Ok(())
    }

    /// Checks that there is room for an answer of `needed` bytes, and gives that size.
    pub fn announce(
        needed: usize,
        size: usize,
        value: Out<c_void>,
        size_ret: Out<usize>,
    ) -> Result<()> {
        ensure!(
            value.is_null() || size >= needed,
            CL_INVALID_VALUE,
            "the answer needs {needed} bytes, not {size}"
        );
        size_ret.write(needed);
        Ok(())
    }
}

pub trait Value {
    fn append_to(&self, bytes: &mut Bytes);
}

macro_rules! numbers {
    ($($type:ty),*) => {$(
        impl Value for $type {
            fn append_to(&self, bytes: &mut Bytes) {
                bytes.extend_from_slice(&self.to_ne_bytes());
            }
        }
    )*};
}

numbers!(u8, i32, u32, u64, isize, usize);

impl Value for bool {
    fn append_to(&self, bytes: &mut Bytes) {
        cl_bool::from(*self).append_to(bytes);
    }
}

impl Value for str {
    fn append_to(&self, bytes: &mut Bytes) {
        bytes.extend_from_slice(self.as_bytes());
        bytes.push(0);
    }
}

impl Value for String {
    fn append_to(&self, bytes: &mut Bytes) {
        self.as_str().append_to(bytes);
    }
}

/// A `cl_name_version`.
impl Value for Feature {
    fn append_to(&self, bytes: &mut Bytes) {
        features::packed(self.version).append_to(bytes);
        bytes.extend(
            self.name.bytes().chain(std::iter::repeat(0)).take(CL_NAME_VERSION_MAX_NAME_SIZE),
        );
    }
}

impl<T: Object> Value for Arc<T> {
    fn append_to(&self, bytes: &mut Bytes) {
        (self.handle() as usize).append_to(bytes);
    }
}

impl<T: Object> Value for Option<&Arc<T>> {
    fn append_to(&self, bytes: &mut Bytes) {
        self.map_or(0, |object| object.handle() as usize).append_to(bytes);
    }
}

impl<T: Value> Value for Vec<T> {
    fn append_to(&self, bytes: &mut Bytes) {
        self.iter().for_each(|element| element.append_to(bytes));
    }
}

impl<T: Value, const N: usize> Value for [T; N] {
    fn append_to(&self, bytes: &mut Bytes) {
        self.iter().for_each(|element| element.append_to(bytes));
    }
}

impl<T: Value + ?Sized> Value for &T {
    fn append_to(&self, bytes: &mut Bytes) {
        T::append_to(self, bytes);
    }
}
