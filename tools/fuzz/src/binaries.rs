//! Program binaries that were damaged before they got their checksum, through the API.
//!
//! Nothing is launched, since a binary is code. The IR is left whole, since LLVM reads that.

use fastrand::Rng;
use trefoil_tests::*;

use crate::mutate::{self, pick};
use crate::{Fuzzer, corpus};

const IR_SIZE_AT: usize = 20;
const HEADER_SIZE: usize = 60;

pub struct Binaries {
    fixture: Fixture,
    /// Without their checksums.
    corpus: Vec<Vec<u8>>,
}

impl Binaries {
    pub fn new() -> Self {
        let fixture = Fixture::new();
        let binary = |source: String| {
            let program = fixture.program(source, "-cl-std=CL2.0 -cl-kernel-arg-info");
            let mut bytes = binary_of(&program);
            bytes.truncate(bytes.len() - blake3::OUT_LEN);
            bytes
        };
        Self { corpus: corpus::sources().map(binary).collect(), fixture }
    }

    fn ask_about_kernels(&self, program: &Owned) {
        let (mut kernels, mut count) = ([null_mut(); 256], 0);
        ok!(clCreateKernelsInProgram(**program, 256, kernels.as_mut_ptr(), &raw mut count));
        for kernel in kernels[..count as usize].iter().copied().map(Owned::kernel) {
            for name in CL_KERNEL_WORK_GROUP_SIZE..=CL_KERNEL_PRIVATE_MEM_SIZE {
                query!(clGetKernelWorkGroupInfo(*kernel, self.fixture.device(), name));
            }
            for index in 0..query!(clGetKernelInfo(*kernel, CL_KERNEL_NUM_ARGS)).get() {
                let name = try_query!(clGetKernelArgInfo(*kernel, index, CL_KERNEL_ARG_NAME));
                assert!(matches!(name, Ok(_) | Err(CL_KERNEL_ARG_INFO_NOT_AVAILABLE)));
                let code = call!(clSetKernelArg(*kernel, index, 8, input(&[0u64])));
                assert_ne!(code, CL_OUT_OF_RESOURCES);
            }
        }
    }
}

fn ir(binary: &[u8]) -> Option<&[u8]> {
    let size = usize::from_le_bytes(*binary.get(IR_SIZE_AT..)?.first_chunk()?);
    binary.get(HEADER_SIZE..)?.get(..size)
}

impl Fuzzer for Binaries {
    fn input(&self, random: &mut Rng) -> Vec<u8> {
        let mut bytes = pick(&self.corpus, random).clone();
        let native = HEADER_SIZE + ir(&bytes).expect("the corpus is sound").len();
        // Machine code fills the middle of the native part, and what describes it comes last.
        let end = bytes.len();
        let places =
            [0..HEADER_SIZE, native..native + 8, native..end, end - 200..end, end - 200..end];
        for _ in 0..mutate::few(random) {
            mutate::bytes(&mut bytes, pick(&places, random).clone(), random);
        }
        let checksum = blake3::hash(if random.u32(..64) == 0 { &[] } else { &bytes });
        [&bytes[..], checksum.as_bytes()].concat()
    }

    fn check(&self, binary: &[u8], _: &mut Rng) -> bool {
        let program =
            self.fixture.stored(binary).inspect_err(|&code| assert_eq!(code, CL_INVALID_BINARY));
        let Ok(program) = program else { return false };
        if !self.corpus.iter().any(|sound| ir(sound) == ir(binary)) {
            return false;
        }
        let is_built = corpus::succeeded(&self.fixture, &program, build(&program, ""));
        if is_built {
            self.ask_about_kernels(&program);
        }
        is_built
    }
}
