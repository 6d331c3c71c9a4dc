//! What the library and a worker say to each other.

use fastrand::Rng;
use serde::Serialize;
use serde::de::DeserializeOwned;
use trefoil_abi::cpu::{Code, KernelCode};
use trefoil_abi::{CpuIsa, CpuTarget, Target};
use trefoil_compiler::protocol::{self, Action, Job, Reply, Request};
use trefoil_compiler::*;

use crate::Fuzzer;
use crate::mutate::{self, pick};

pub struct Messages {
    /// Without their lengths.
    corpus: Vec<Vec<u8>>,
}

impl Messages {
    pub fn new() -> Self {
        let target = Target::Cpu(CpuTarget { width: Some(1), ..CpuTarget::generic(CpuIsa::Sse2) });
        let language = Language {
            device_version: 300,
            versions: vec![120],
            extensions: vec!["cl_khr_fp64".into()],
            features: Vec::new(),
        };
        let source = Source {
            text: b"#include \"a.h\"\nkernel void k(global float *a, int n) { *a = rint(*a); }"
                .into(),
            headers: vec![Header { name: b"a.h".into(), text: b"#warning careful".into() }],
        };
        let mut built = Compiler::new(target.clone(), language.clone())
            .build(&source, b"")
            .expect("the source is sound");
        // It is only bytes to the parser, and would draw most of the damage.
        built.binary.ir.truncate(4);

        let options = Options::parse(Stage::Build, b"-DN=1 -I. -w -O2").expect("they are sound");
        let actions = [Action::Build((&source).into()), Action::Link(vec![built.binary.clone()])];
        let requests = actions.map(|action| {
            let (target, language, options) = (target.clone(), language.clone(), options.clone());
            let job = Job::new(target, language, options, action).unwrap();
            trefoil_abi::encode(&Request { job, folder: Some(b"/".into()) })
        });
        let dependencies = Some(vec![Dependency::new("a.h".as_ref(), &Entry::File(vec![1]))]);
        let replies = [Ok(built), Err(Error::Failed("error: é\n".into()))].map(|result| {
            trefoil_abi::encode(&Reply {
                result,
                dependencies: dependencies.clone(),
                asks_for_fallback: false,
            })
        });
        Self { corpus: [requests, replies].concat() }
    }
}

/// A message that is taken can be sent on, and arrives as the same.
fn receive<T: DeserializeOwned + Serialize>(mut bytes: &[u8]) -> Option<T> {
    let message: T = protocol::receive(&mut bytes).ok()?;
    let mut sent = Vec::new();
    protocol::send(&mut sent, &message).expect("a vector takes all");
    let again: T = protocol::receive(&mut &sent[..]).expect("what was sent arrives");
    assert_eq!(trefoil_abi::encode(&again), trefoil_abi::encode(&message));
    Some(message)
}

impl Fuzzer for Messages {
    fn input(&self, random: &mut Rng) -> Vec<u8> {
        let mut body = pick(&self.corpus, random).clone();
        (0..mutate::few(random)).for_each(|_| mutate::bytes(&mut body, 0..usize::MAX, random));
        let length = if random.u32(..16) == 0 { mutate::number(random) } else { body.len() as u64 };
        [&(length as u32).to_le_bytes(), &body[..]].concat()
    }

    fn check(&self, bytes: &[u8], random: &mut Rng) -> bool {
        let Some(reply) = receive::<Reply>(bytes) else {
            return receive::<Request>(bytes).is_some();
        };
        let executable = reply.result.ok().and_then(|built| built.binary.executable);
        let code = executable.and_then(|executable| trefoil_abi::decode(&executable.code).ok());
        for KernelCode { object, .. } in code.into_iter().flat_map(|code: Code| code.kernels) {
            if let Ok(bytes) = object.relocate(random.u64(..), |_| Some(0)) {
                assert!(bytes.len() <= object.size, "it overruns its mapping");
            }
        }
        true
    }
}
