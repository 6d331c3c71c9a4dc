//! Reads GLSL, by way of SPIR-V.
//!
//! naga's own reader has no atomics, and gets `&&`, `do` loops and `std140` wrong without a word.

use std::ffi::{CString, c_char};

use trefoil_compiler::Options;
use trefoil_compiler::spirv::Spirv;

use super::text::{Text, definitions};
use super::vulkan::Prepared;
use super::{Fault, Result};

type Sink = unsafe extern "C" fn(&mut Vec<u8>, *const u8, usize);

unsafe extern "C" {
    #[expect(improper_ctypes, reason = "the context is only passed back")]
    fn TrefoilCompileGlsl(
        source: *const c_char,
        preamble: *const c_char,
        sink: Sink,
        context: &mut Vec<u8>,
    ) -> bool;
}

unsafe extern "C" fn append(output: &mut Vec<u8>, bytes: *const u8, size: usize) {
    // SAFETY: the shim passes that many bytes.
    output.extend(unsafe { std::slice::from_raw_parts(bytes, size) });
}

pub fn compile(text: &Text, options: &Options) -> Result<Spirv> {
    let macros = definitions(options).into_iter();
    let preamble: String =
        macros.map(|(name, value)| format!("#define {name} {value}\n")).collect();
    let terminated = |text: &str| CString::new(text).map_err(|error| error.to_string());
    let (source, preamble, mut output) =
        (terminated(&text.program)?, terminated(&preamble)?, Vec::new());
    // SAFETY: both texts end in NUL, and outlive the call.
    if unsafe { TrefoilCompileGlsl(source.as_ptr(), preamble.as_ptr(), append, &mut output) } {
        Ok(Spirv::new(&output).map_err(|error| error.to_string())?)
    } else {
        Err(first_error(text, &String::from_utf8_lossy(&output)))
    }
}

/// Later errors mostly follow from the first, which reads `ERROR: 0:LINE: MESSAGE`.
fn first_error(text: &Text, log: &str) -> Fault {
    let error = log.lines().find_map(|line| line.strip_prefix("ERROR: ")).unwrap_or(log).trim();
    let place = error.strip_prefix("0:").and_then(|rest| rest.split_once(": "));
    match place.and_then(|(line, message)| Some((line.parse().ok()?, message))) {
        Some((line, message)) => Fault { message: message.into(), span: text.line(line) },
        None => error.to_owned().into(),
    }
}

/// Moves a fault from the module to the source. A declaration has no line there, only a name.
pub fn blame(text: &Text, module: &Prepared, fault: Fault) -> Fault {
    let place = module.locate(fault.span).unwrap_or_default();
    let by_name = || place.name.map(|name| text.first_use(&name));
    let span = place.line.map(|(_, line)| text.line(line as usize)).or_else(by_name);
    Fault { span: span.unwrap_or_default(), ..fault }
}
