//! SPIR-V modules, damaged an instruction at a time, through the API.

use fastrand::Rng;
use trefoil_tests::*;

use crate::mutate::{self, pick};
use crate::{Fuzzer, corpus};

const HEADER_WORDS: usize = 5;

/// Generating code takes as long as reading a hundred modules.
const BUILD_ONE_IN: u32 = 12;

/// What no producer makes of OpenCL C.
const SPECIALIZED: &str = r#"
    OpCapability Addresses
    OpCapability Kernel
    OpCapability Int64
    OpMemoryModel Physical64 OpenCL
    OpEntryPoint Kernel %test "test"
    OpExecutionMode %test LocalSize 4 1 1
    OpDecorate %n SpecId 7
    OpDecorate %group CPacked
    %group = OpDecorationGroup
    OpGroupDecorate %group %pair
    %void = OpTypeVoid
    %int = OpTypeInt 32 0
    %n = OpSpecConstant %int 2
    %square = OpSpecConstantOp %int IMul %n %n
    %array = OpTypeArray %int %square
    %pair = OpTypeStruct %int %array
    %zeroes = OpConstantNull %array
    %both = OpSpecConstantComposite %pair %n %zeroes
    %pointer = OpTypePointer CrossWorkgroup %pair
    %type = OpTypeFunction %void %pointer
    %test = OpFunction %void None %type
    %out = OpFunctionParameter %pointer
    %start = OpLabel
    %old = OpLoad %pair %out
    %part = OpCompositeExtract %int %old 1 3
    %new = OpCompositeInsert %pair %part %both 0
    OpStore %out %new
    OpReturn
    OpFunctionEnd"#;

/// The opcode, then the operands.
type Instruction = Vec<u32>;

#[derive(Clone)]
struct Module {
    header: Vec<u32>,
    instructions: Vec<Instruction>,
}

pub struct Modules {
    fixture: Fixture,
    corpus: Vec<Module>,
}

impl Module {
    fn read(bytes: Vec<u8>) -> Self {
        let module = trefoil_compiler::spirv::Spirv::new(&bytes).expect("the corpus is sound");
        let instructions = module.instructions().map(|(op, operands)| [&[op], operands].concat());
        let header = bytes.as_chunks().0[..HEADER_WORDS].iter().copied().map(u32::from_le_bytes);
        Self { header: header.collect(), instructions: instructions.collect() }
    }

    fn write(self) -> Vec<u8> {
        let counted = self.instructions.into_iter().flat_map(|mut words| {
            words[0] |= (words.len() as u32) << 16;
            words
        });
        self.header.into_iter().chain(counted).flat_map(u32::to_le_bytes).collect()
    }
}

impl Modules {
    pub fn new() -> Self {
        let forms = [(Producer::Backend, "-O0"), (Producer::Translator, "-O1")];
        let compiled = corpus::sources().flat_map(|source| {
            forms.map(|(producer, level)| producer.compile(&source, &[corpus::OPTIONS, level]))
        });
        let corpus = compiled.chain([assemble(SPECIALIZED)]).map(Module::read).collect();
        Self { fixture: Fixture::new(), corpus }
    }

    fn damage(&self, module: &mut Module, random: &mut Rng) {
        let (ids, list) = (module.header[3], &mut module.instructions);
        let [at, other] = [(); 2].map(|()| random.usize(..list.len()));
        let foreign = pick(&pick(&self.corpus, random).instructions, random);
        let operand = random.usize(1..list[at].len().max(2));
        let word = match random.u32(..16) {
            0 => return drop(list.remove(at)),
            1 => return list.swap(at, other),
            2 => return list.insert(at, foreign.clone()),
            3 => return list[at].truncate(operand),
            4 => return list[at].push(random.u32(..ids)),
            5 => return list[at][0] = foreign[0],
            6 => return list[at][0] = (list[at][0] ^ random.u32(..16)) & 0xffff,
            7 => return list[at][0] = random.u32(..404),
            8 => mutate::number(random) as u32,
            9 => random.u32(..190),
            // The result of a neighbour has the best chance of fitting.
            10..13 => *list[at.saturating_sub(random.usize(..5))].get(2).unwrap_or(&0),
            _ => random.u32(..ids),
        };
        if let Some(place) = list[at].get_mut(operand) {
            *place = word;
        }
    }
}

impl Fuzzer for Modules {
    fn input(&self, random: &mut Rng) -> Vec<u8> {
        let mut module = pick(&self.corpus, random).clone();
        (0..mutate::few(random)).for_each(|_| self.damage(&mut module, random));
        let mut bytes = module.write();
        if random.u32(..16) == 0 {
            mutate::bytes(&mut bytes, 0..usize::MAX, random);
        }
        bytes
    }

    fn check(&self, module: &[u8], random: &mut Rng) -> bool {
        let fixture = &self.fixture;
        let program = fixture.module(module);
        let program = program.inspect_err(|&code| assert_eq!(code, CL_INVALID_VALUE));
        let Ok(program) = program else { return false };
        let value = [mutate::number(random) as u32 % 100];
        let code = call!(clSetProgramSpecializationConstant(*program, 7, 4, input(&value)));
        assert!([CL_SUCCESS, CL_INVALID_SPEC_ID, CL_INVALID_VALUE].contains(&code), "{code}");
        corpus::succeeded(fixture, &program, corpus::compile(&program, b""))
            && (random.u32(..BUILD_ONE_IN) != 0
                || corpus::succeeded(fixture, &program, build(&program, "")))
    }
}
