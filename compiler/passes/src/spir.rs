//! The address spaces, layout, calling conventions, metadata and type names of `spir64`.

use trefoil_compiler::CodeOptions;
use trefoil_llvm::sys::{self, LLVMCallConv};
use trefoil_llvm::{Function, Opcode, Type, TypeKind, Value};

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

pub const ARGUMENT_METADATA: [&str; 5] = [
    "kernel_arg_name",
    "kernel_arg_type",
    "kernel_arg_base_type",
    "kernel_arg_type_qual",
    "kernel_arg_access_qual",
];

/// An attribute of a kernel's parameter: the bytes that its buffer must have.
pub const LEAST_SIZE: &str = "trefoil-least-size";

const FAST_MATH: [(CodeOptions, u32); 4] = [
    (CodeOptions::MAD_ENABLE, sys::LLVMFastMathAllowContract),
    (CodeOptions::NO_SIGNED_ZEROS, sys::LLVMFastMathNoSignedZeros),
    (CodeOptions::FINITE_MATH_ONLY, sys::LLVMFastMathNoNaNs | sys::LLVMFastMathNoInfs),
    (
        CodeOptions::UNSAFE_MATH,
        sys::LLVMFastMathAllowReassoc
            | sys::LLVMFastMathAllowReciprocal
            | sys::LLVMFastMathApproxFunc,
    ),
];

/// Takes a row for each argument, in the order of [`ARGUMENT_METADATA`].
pub fn describe_arguments(kernel: Function, rows: &[[String; 5]]) {
    for (column, kind) in ARGUMENT_METADATA.into_iter().enumerate() {
        let texts: Vec<_> = rows.iter().map(|row| Value::node_text(&row[column])).collect();
        kernel.set_metadata(kind, &texts);
    }
}

/// Lets a floating-point operation be as inexact as Clang would.
pub fn relax(operation: Value, options: CodeOptions) -> Value {
    let is_exact = options.contains(CodeOptions::CORRECTLY_ROUNDED_DIVIDE_SQRT);
    if operation.is(Opcode::FDiv) && operation.ty().element() == Type::float(32) && !is_exact {
        operation.set_metadata("fpmath", Value::node(&[Type::float(32).real(2.5)]));
    }
    let allowed = FAST_MATH.iter().filter(|(option, _)| options.contains(*option));
    operation.set_fast_math(allowed.map(|(_, flags)| flags).sum())
}

/// A kernel's metadata for what only SPIR-V can ask.
pub const REQUIRED_SUB_GROUP_SIZE: &str = "required_sub_group_size";
pub const REQUIRED_SUB_GROUPS: &str = "required_sub_groups";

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

// OpenCL C's `memory_order`s.
pub const RELAXED: i32 = 0;
pub const ACQUIRE_RELEASE: i32 = 4;
pub const SEQUENTIAL: i32 = 5;
