//! Turns machine code into LLVM's assembly text, for the simulator. It is a process of its own
//! because the simulated program may hold another LLVM.
//!
//! The arguments are the processor and its features. A request is a 32-bit length and that much
//! code. The answer has a line "SIZE TEXT" for each instruction, up to the first that never falls
//! through or is invalid, and then an empty line.

use std::ffi::{CStr, CString};
use std::io::{self, Read, Write};
use std::ptr::null_mut;

use llvm_sys::disassembler::{LLVMCreateDisasmCPUFeatures, LLVMDisasmInstruction};
use llvm_sys::target;

/// LLVM crashes on an instruction whose literal is cut off.
const PADDING: usize = 32;

// llvm-sys does not declare it.
unsafe extern "C" {
    fn LLVMInitializeAMDGPUDisassembler();
}

fn main() -> io::Result<()> {
    let arguments = std::env::args().skip(1).map(CString::new).collect::<Result<Vec<_>, _>>()?;
    let [processor, features] = &arguments[..] else {
        return Err(io::Error::other("expected a processor and its features"));
    };
    // SAFETY: the strings end in NUL, and the callbacks are optional.
    let context = unsafe {
        target::LLVMInitializeAMDGPUTargetInfo();
        target::LLVMInitializeAMDGPUTargetMC();
        LLVMInitializeAMDGPUDisassembler();
        let (triple, processor) = (c"amdgcn-amd-amdhsa".as_ptr(), processor.as_ptr());
        LLVMCreateDisasmCPUFeatures(triple, processor, features.as_ptr(), null_mut(), 0, None, None)
    };
    if context.is_null() {
        return Err(io::Error::other("this LLVM has no AMDGPU disassembler"));
    }

    let disassemble = |code: &mut [u8]| {
        let mut text = [0u8; 512];
        // SAFETY: the context is valid, and both buffers come with their lengths.
        let size = unsafe {
            let (bytes, length) = (code.as_mut_ptr(), code.len() as u64);
            LLVMDisasmInstruction(context, bytes, length, 0, text.as_mut_ptr().cast(), text.len())
        };
        let text = CStr::from_bytes_until_nul(&text).ok()?.to_string_lossy();
        (size > 0).then(|| (size, text.trim().to_owned()))
    };

    let (mut input, mut output) = (io::stdin().lock(), io::BufWriter::new(io::stdout().lock()));
    let mut length = [0; 4];
    while input.read_exact(&mut length).is_ok() {
        let length = u32::from_le_bytes(length) as usize;
        let mut code = vec![0; length + PADDING];
        input.read_exact(&mut code[..length])?;
        let mut rest = &mut code[..];
        while rest.len() > PADDING {
            let found = disassemble(rest).or_else(|| {
                // Hardware ignores a V_CMPX's destination. Older LLVMs leave it 0, and this one
                // takes only EXEC.
                (rest[0] == 0).then(|| rest[0] = 0x7e)?;
                disassemble(rest).filter(|(_, text)| text.starts_with("v_cmpx"))
            });
            let Some((size, text)) = found.filter(|(size, _)| *size <= rest.len() - PADDING) else {
                break;
            };
            writeln!(output, "{size} {text}")?;
            if ["s_endpgm", "s_branch", "s_setpc"].iter().any(|end| text.contains(end)) {
                break;
            }
            rest = &mut rest[size..];
        }
        writeln!(output)?;
        output.flush()?;
    }
    Ok(())
}
