//! Reads WGSL.

use naga::back::PipelineConstants;
use naga::{Span, TypeInner};
use trefoil_compiler::Options;

use super::text::{Text, definitions};
use super::{Fault, Result};

pub fn read(text: &Text) -> Result<naga::Module> {
    let shader = naga::front::wgsl::parse_str(&text.program).map_err(|error| {
        let span = error.labels().next().map_or(Span::UNDEFINED, |(span, _)| span);
        let notes = error.notes().map(|note| format!("; {note}"));
        Fault { message: error.message().to_owned() + &notes.collect::<String>(), span }
    })?;
    check_alignments(&shader, text).map(|()| shader)
}

/// naga forgets that `@align` on a member aligns the whole structure too.
fn check_alignments(shader: &naga::Module, text: &Text) -> Result<()> {
    let mut alignments: Vec<u32> = Vec::new();
    for (handle, ty) in shader.types.iter() {
        let span = shader.types.get_span(handle);
        let (parts, own) = match ty.inner {
            TypeInner::Array { base, stride, .. } => (vec![(base, stride)], 1),
            TypeInner::Struct { ref members, span: size } => {
                let source = span.to_range().and_then(|span| text.program.get(span));
                let parts = members.iter().map(|member| (member.ty, member.offset));
                (parts.collect(), largest_alignment(source.unwrap_or_default(), size))
            }
            _ => (Vec::new(), 1),
        };
        let mut alignment = own;
        for (part, offset) in parts {
            let (needed, size) =
                (alignments[part.index()], shader.types[part].inner.size(shader.to_ctx()));
            if !(offset | size).is_multiple_of(needed) {
                let message =
                    format!("a member that holds an @align({needed}) needs that attribute itself");
                return Err(Fault::from(message).at(span).at(shader.types.get_span(part)));
            }
            alignment = alignment.max(needed);
        }
        alignments.push(alignment);
    }
    Ok(())
}

/// That of a structure's `@align` attributes. One that is no plain number may be all that the size allows.
fn largest_alignment(source: &str, size: u32) -> u32 {
    let value = |after: &str| {
        let argument = after.split(['(', ')']).nth(1).and_then(|text| number(text.trim()));
        argument.map_or(1 << size.trailing_zeros().min(31), |number| number as u32)
    };
    source.split("@align").skip(1).map(value).fold(1, u32::max)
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
