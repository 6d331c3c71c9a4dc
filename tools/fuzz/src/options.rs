//! Option strings, put together from pieces of real ones.

use fastrand::Rng;
use trefoil_compiler::{Error, Options, Preprocessor, Stage};
use trefoil_tests::Fixture;

use crate::mutate::{self, pick};
use crate::{Fuzzer, corpus};

/// Clang takes as long as parsing ten thousand strings.
const COMPILE_ONE_IN: u32 = 500;

const STARTS: &str = "-D -D -DN= -DS(x)= -U -I -W -Wno- -Werror -Werror= -w -g -O3 -cl-std= -cl-std=CL3.0 \
    -cl-nv- -cl-fast-relaxed-math -cl-opt-disable -create-library -enable-link-options --rocm-path=";
const PIECES: &str =
    "\" \" ' ' \\ \\\" 'a' '\\t' = - # ## ( ) , ... /* // \n \r \t a x 1 all CL1.2 é";

#[derive(Default)]
pub struct OptionStrings {
    fixture: Fixture,
}

/// Any bytes can be given as one value.
fn check_quoting(value: &[u8]) {
    let escaped =
        value.iter().flat_map(|&c| b"\"\\".contains(&c).then_some(b'\\').into_iter().chain([c]));
    let text: Vec<u8> = b"-I \"".iter().copied().chain(escaped).chain([b'"']).collect();
    let options = Options::parse(Stage::Build, &text).expect("quoted bytes are one word");
    assert_eq!(options.preprocessor, [Preprocessor::IncludeFolder(value.into())]);
}

impl Fuzzer for OptionStrings {
    fn input(&self, random: &mut Rng) -> Vec<u8> {
        let [starts, pieces] = [STARTS, PIECES].map(|list| list.split(' ').collect::<Vec<_>>());
        let mut text = Vec::new();
        for _ in 0..mutate::few(random) {
            text.extend(pick(&starts, random).bytes());
            for _ in 1..mutate::few(random) + mutate::few(random) - 1 {
                text.extend(pick(&pieces, random).bytes());
            }
            text.push(b' ');
        }
        if random.u32(..4) == 0 {
            mutate::bytes(&mut text, 0..usize::MAX, random);
        }
        text.retain(|&c| c != 0);
        text
    }

    fn check(&self, text: &[u8], random: &mut Rng) -> bool {
        check_quoting(text);
        let [is_taken, ..] = [Stage::Compile, Stage::Link, Stage::Build].map(|stage| {
            let check = |error: &Error| assert!(matches!(error, Error::InvalidOptions(_)));
            Options::parse(stage, text).inspect_err(check).is_ok()
        });
        if is_taken && random.u32(..COMPILE_ONE_IN) == 0 {
            let program = self.fixture.source("#ifdef N\nint f(int x) { return N; }\n#endif");
            corpus::succeeded(&self.fixture, &program, corpus::compile(&program, text));
        }
        is_taken
    }
}
