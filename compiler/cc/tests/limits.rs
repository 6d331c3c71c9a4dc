//! Past a limit comes a refusal that names it, and the next build works.

mod common;

use std::fs::File;

use common::*;
use spirv::Op;
use trefoil_compiler::limits::{INPUT_SIZE, NESTING};
use trefoil_compiler::spirv::Spirv;
use trefoil_compiler::{Built, Error, Header, Input};

/// A refusal that needed more than this would name these limits instead.
const CAPS: [(&str, &str); 2] =
    [("TREFOIL_CC_MEMORY_LIMIT", "1G"), ("TREFOIL_CC_TIME_LIMIT", "60")];

fn is_refused(result: Result<Built, Error>, reason: &str) {
    let log = failure(result);
    assert!(log.contains(reason), "{:.500}", log);
    build(KERNEL, "").unwrap();
}

fn compile(expression: &str) -> Result<Built, Error> {
    compiler().compile(&source(format!("int f(int x) {{ return\n{expression}; }}")), b"")
}

fn module(instructions: impl IntoIterator<Item = (Op, Vec<u32>)>) -> Input {
    let start = [(Op::MemoryModel, vec![2, 2]), (Op::TypeInt, vec![1, 32, 0])];
    let mut words = vec![spirv::MAGIC_NUMBER, 0x10000, 0, 1 << 20, 0];
    for (op, operands) in start.into_iter().chain(instructions) {
        words.push((operands.len() as u32 + 1) << 16 | op as u32);
        words.extend(operands);
    }
    Input::Spirv(Spirv::new(bytemuck::cast_slice(&words)).unwrap())
}

#[test]
fn the_memory_limit_ends_a_build() {
    isolated(&[("TREFOIL_CC_MEMORY_LIMIT", "200M")], || {
        let doubling: String =
            (1..=40).map(|n| format!("#define M{n} M{0} M{0}\n", n - 1)).collect();
        let endless = format!("#define M0 1,\n{doubling}constant int table[] = {{ M40 }};");
        is_refused(build(endless, ""), "memory limit of 200 MiB");
    });
}

#[test]
fn input_has_a_limit_in_each_of_its_forms() {
    isolated(&CAPS, || {
        let mut text = source(KERNEL);
        text.headers.push(Header { name: b"a.h".into(), text: vec![0; INPUT_SIZE] });
        is_refused(compiler().build(Input::Source(text), b""), "the limit is 256 MiB");

        let padding = std::iter::repeat_n((Op::Nop, vec![0; 1 << 15]), INPUT_SIZE >> 17);
        is_refused(compiler().build(module(padding), b""), "the limit is 256 MiB");

        File::create("huge.h").unwrap().set_len(INPUT_SIZE as u64 + 1).unwrap();
        is_refused(build("#include \"huge.h\"", ""), "File too large");
    });
}

#[test]
fn nesting_has_a_limit_in_each_of_its_forms() {
    isolated(&CAPS, || {
        let brackets = |depth| "(\n".repeat(depth as usize) + "x" + &")".repeat(depth as usize);
        compile(&brackets(NESTING)).unwrap();
        is_refused(compile(&brackets(NESTING + 1)), "nesting level exceeded maximum of 2048");
        is_refused(compile(&("!".repeat(5_000_000) + "x")), "nests too deeply");

        std::fs::write("itself.h", "#include \"itself.h\"").unwrap();
        is_refused(build("#include \"itself.h\"", ""), "nested too deeply");

        let structs = |depth| module((1..=depth).map(|id| (Op::TypeStruct, vec![id + 1, id])));
        compiler().compile(structs(NESTING), b"").unwrap();
        is_refused(compiler().compile(structs(NESTING + 1), b""), "nests more than 2048 types");
    });
}
