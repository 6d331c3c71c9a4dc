//! The address spaces, layout, calling conventions and type names of `spir64`.

use trefoil_llvm::sys::LLVMCallConv;
use trefoil_llvm::{Type, TypeKind};

pub const PRIVATE: u32 = 0;
pub const GLOBAL: u32 = 1;
pub const CONSTANT: u32 = 2;
pub const LOCAL: u32 = 3;
pub const GENERIC: u32 = 4;

pub const TRIPLE: &str = "spir64";
pub const LAYOUT: &str =
    "e-i64:64-v16:16-v24:32-v32:32-v48:64-v96:128-v192:256-v256:256-v512:512-v1024:1024-G1";

pub const FUNCTION_CONVENTION: u32 = LLVMCallConv::LLVMSPIRFUNCCallConv as u32;
pub const KERNEL_CONVENTION: u32 = LLVMCallConv::LLVMSPIRKERNELCallConv as u32;

/// How OpenCL C spells a scalar or vector type.
pub fn type_name(ty: Type, is_signed: bool) -> Option<String> {
    let element = match ty.element().kind() {
        TypeKind::Int(8) => "char",
        TypeKind::Int(16) => "short",
        TypeKind::Int(32) => "int",
        TypeKind::Int(64) => "long",
        TypeKind::Float(16) => "half",
        TypeKind::Float(32) => "float",
        TypeKind::Float(64) => "double",
        _ => return None,
    };
    let sign = if ty.element().int_bits().is_some() && !is_signed { "u" } else { "" };
    Some(format!("{sign}{element}{}", length_suffix(ty)))
}

/// The 4 of `float4`.
pub fn length_suffix(ty: Type) -> String {
    if ty.lanes() > 1 { ty.lanes().to_string() } else { String::new() }
}
