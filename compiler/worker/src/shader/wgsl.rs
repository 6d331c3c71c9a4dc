//! Reads WGSL.

use naga::Span;
use naga::back::PipelineConstants;
use trefoil_compiler::Options;

use super::text::{Text, definitions};
use super::{Fault, Result};

pub fn read(text: &Text) -> Result<naga::Module> {
    naga::front::wgsl::parse_str(&text.program).map_err(|error| {
        let span = error.labels().next().map_or(Span::UNDEFINED, |(span, _)| span);
        let notes = error.notes().map(|note| format!("; {note}"));
        Fault { message: error.message().to_owned() + &notes.collect::<String>(), span }
    })
}

/// WGSL has no macros, so `-D` gives values to its `override` declarations.
pub fn overrides(
    shader: &naga::Module,
    options: &Options,
    log: &mut String,
) -> Result<PipelineConstants> {
    let (mut given, mut values) = (definitions(options), PipelineConstants::default());
    for (handle, declared) in shader.overrides.iter() {
        let Some(name) = &declared.name else { continue };
        let fault = |message| Fault { message, span: shader.overrides.get_span(handle) };
        let number = match given.extract_if(.., |(defined, _)| defined == name).next() {
            Some((_, text)) => number(&text).ok_or_else(|| {
                fault(format!(
                    "-D {name}={text}: an override takes a decimal number, true or false"
                ))
            })?,
            None if declared.init.is_some() => continue,
            None => return Err(fault(format!("'{name}' needs a value: build with -D {name}=..."))),
        };
        values.insert(declared.id.map_or(name.clone(), |id| id.to_string()), number);
    }
    if !options.hides_warnings() {
        log.extend(given.iter().map(|(name, _)| format!("warning: -D {name} names no override\n")));
    }
    Ok(values)
}

fn number(text: &str) -> Option<f64> {
    let truth = text.parse::<bool>().ok().map(f64::from);
    truth.or_else(|| text.strip_suffix(['u', 'i', 'f', 'h']).unwrap_or(text).parse().ok())
}
