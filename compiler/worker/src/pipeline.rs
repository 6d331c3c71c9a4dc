//! From a job to its result: front end, linker, reflection, target.

use trefoil_compiler::protocol::{Action, Job, Reply};
use trefoil_compiler::{
    Binary, BinaryKind, Built, CodeOptions, Dependency, Error, Executable, Input, Target,
};
use trefoil_llvm::Module;

use crate::target::{self, Emit};
use crate::{frontend, link, reflect, shader, spirv};

/// What a job reports besides its binary.
pub struct Report {
    pub log: String,
    pub dependencies: Option<Vec<Dependency>>,
}

/// The job has failed, and the log says why.
pub struct Failed;

impl Report {
    pub fn new(job: &Job) -> Self {
        Self { log: job.options.warnings(), dependencies: Some(Vec::new()) }
    }

    pub fn check<T>(&mut self, result: Result<T, String>) -> Result<T, Failed> {
        result.map_err(|cause| {
            let prefix = if cause.contains("error: ") { "" } else { "error: " };
            self.log += &format!("{prefix}{}\n", cause.trim_end());
            Failed
        })
    }
}

pub fn run(job: &Job) -> Reply {
    let mut report = Report::new(job);
    let binary = trefoil_llvm::with_context(|| make_binary(job, &mut report));
    let Report { log, dependencies } = report;
    let result = match binary {
        Ok(binary) => Ok(Built { binary, log }),
        Err(Failed) => Err(Error::Failed(log)),
    };
    Reply { result, dependencies }
}

/// The job's `spir64` module, and the options that its code is to be generated with.
pub fn make_module(job: &Job, report: &mut Report) -> Result<(Module, CodeOptions), Failed> {
    let options = job.options.code;
    let uniform = options | CodeOptions::UNIFORM_GROUPS;
    let input = match &job.action {
        Action::Compile(input) | Action::Build(input) => input,
        Action::Link(inputs) => {
            return Ok((report.check(link::modules(inputs))?, link::options(inputs, options)));
        }
    };
    Ok(match (input, job.options.shader) {
        (Input::Spirv(module), _) if shader::is_shader(module) => {
            (report.check(shader::read_spirv(module, job))?, uniform)
        }
        (Input::Spirv(module), _) => {
            (report.check(spirv::read(module, &job.language, options))?, options)
        }
        (Input::Source(source), Some(language)) => {
            let module = shader::compile(source, language, job, &mut report.log);
            (report.check(module)?, uniform)
        }
        (Input::Source(source), None) => {
            let output = frontend::compile(source, job);
            report.log += &output.log;
            report.dependencies = output.dependencies;
            let is_old = job.options.version.is_none_or(|version| version < 200);
            (output.module.ok_or(Failed)?, if is_old { uniform } else { options })
        }
    })
}

fn make_binary(job: &Job, report: &mut Report) -> Result<Binary, Failed> {
    let (module, options) = make_module(job, report)?;
    let ir = module.to_bitcode();
    let (kind, executable) = match job.action {
        Action::Compile(_) => (BinaryKind::Object, None),
        Action::Link(_) if job.options.create_library => (BinaryKind::Library, None),
        _ => (
            BinaryKind::Executable,
            Some(generate(module, &job.target, options, Emit::Binary, report)?),
        ),
    };
    Ok(Binary { kind, ir, options, executable })
}

pub fn generate(
    module: Module,
    target: &Target,
    options: CodeOptions,
    form: Emit,
    report: &mut Report,
) -> Result<Executable, Failed> {
    let mut kernels = report.check(reflect::kernels(&module, options))?;
    let code = report.check(target::compile(module, &mut kernels, target, options, form))?;
    Ok(Executable { code: code.bytes, kernels, variables_size: code.variables_size })
}
