//! The launch ABI in OpenCL C, from which the built-in library's build makes `abi.h`.

/// A Rust type that OpenCL C has too.
pub trait Type {
    /// The declaration of a member of this type.
    fn declare(name: &str) -> String;
}

macro_rules! scalars {
    ($($rust:ty = $c:literal),*) => {$(
        impl Type for $rust {
            fn declare(name: &str) -> String {
                format!("{} {name}", $c)
            }
        }
    )*};
}
scalars!(i32 = "int", u32 = "uint", u64 = "ulong");

impl<T: Type, const LENGTH: usize> Type for [T; LENGTH] {
    fn declare(name: &str) -> String {
        T::declare(&format!("{name}[{LENGTH}]"))
    }
}

/// Defines plain `repr(C)` structures, and a function `structures` that gives them in OpenCL C.
macro_rules! shared {
    ($(
        $(#[$meta:meta])*
        pub struct $name:ident { $($(#[$field_meta:meta])* pub $field:ident: $ty:ty,)* }
    )*) => {
        $(
            $(#[$meta])*
            #[repr(C)]
            #[derive(Clone, Copy, Debug, Default, bytemuck::Pod, bytemuck::Zeroable)]
            pub struct $name { $($(#[$field_meta])* pub $field: $ty,)* }
        )*

        pub(crate) fn structures() -> String {
            use crate::c::{Type, structure};
            [$(structure(stringify!($name), &[$(<$ty>::declare(stringify!($field))),*])),*].concat()
        }
    };
}
pub(crate) use shared;

/// The C definition of a structure, in which `LaunchHeader` becomes `struct launch_header`.
pub(crate) fn structure(name: &str, members: &[String]) -> String {
    let words = name.chars().flat_map(|letter| {
        letter.is_ascii_uppercase().then_some('_').into_iter().chain([letter.to_ascii_lowercase()])
    });
    format!("struct {} {{ {}; }};\n", words.skip(1).collect::<String>(), members.join("; "))
}

/// The text of `abi.h`.
pub fn header() -> String {
    let packets = crate::launch::HOSTCALL_PACKETS;
    let limits = format!(
        "#define HOSTCALL_PACKETS {packets}\n#define MAX_CPU_WIDTH {}",
        crate::cpu::MAX_WIDTH
    );
    format!("#pragma once\n{limits}\n{}", crate::launch::structures())
}
