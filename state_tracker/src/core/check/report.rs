//! Puts what the checks have found into words.

use std::collections::{BTreeSet, HashMap};
use std::fmt::Write;

use opencl_sys::*;
use trefoil_abi::KernelInfo;
use trefoil_abi::check::{Checks, OTHER_ALLOCATIONS, Operation, Site, Touch, Variable};
use trefoil_util::debug;
use trefoil_util::fork::PerProcess;
use trefoil_util::sync::Mutex;

use crate::error::Result;

/// The faults of one launch that are alike.
pub struct Finding {
    /// Such as `out-of-bounds write of the argument 'a'`.
    pub fault: String,
    /// The sites, each with what happened there in one of the cases.
    pub places: Vec<(usize, String)>,
    pub count: u64,
    /// What is counted, in the plural.
    pub unit: &'static str,
}

/// Fails a launch that has findings. Each is printed in its first launch, its tenth, and so on.
pub fn report(kernel: &KernelInfo, findings: &[Finding]) -> Result<()> {
    static LAUNCHES: PerProcess<Mutex<HashMap<BTreeSet<String>, u64>>> = PerProcess::new();
    let mut all = String::new();
    for Finding { fault, places, count, unit } in findings {
        let mut text = format!("kernel '{}': {fault}\n", kernel.name);
        // The two sides of a race come in either order.
        let mut key = BTreeSet::from([text.clone()]);
        for (place, what) in places {
            let line = site(kernel, *place).map(|site| site.line.as_str());
            let line = line.filter(|line| !line.is_empty()).unwrap_or("at an unknown line");
            key.insert(line.into());
            let _ = writeln!(text, "  {line}\n    {what}");
        }
        if *count > 1 {
            let _ = writeln!(text, "  It is one of {count} such {unit} in this launch.");
        }
        let launches =
            *LAUNCHES.get_or_default().lock().entry(key).and_modify(|n| *n += 1).or_insert(1);
        if launches > 1 {
            let _ = writeln!(text, "  {launches} launches have had this fault.");
        }
        if launches == 10u64.pow(launches.ilog10()) {
            debug::forward(&format!("trefoil: {text}"));
        }
        all += &text;
    }
    ensure!(all.is_empty(), CL_OUT_OF_RESOURCES, "{}", all.trim_end());
    Ok(())
}

pub fn checks(kernel: &KernelInfo) -> &Checks {
    kernel.checks.as_ref().expect("only a checked kernel reports")
}

pub fn site(kernel: &KernelInfo, index: usize) -> Option<&Site> {
    checks(kernel).sites.get(index)
}

pub fn variable(kernel: &KernelInfo, object: usize) -> Option<&Variable> {
    checks(kernel).variables.get(object.checked_sub(kernel.arguments.len() + OTHER_ALLOCATIONS)?)
}

pub fn object_name(kernel: &KernelInfo, object: usize) -> String {
    match (kernel.arguments.get(object), variable(kernel, object)) {
        (Some(argument), _) if argument.name.is_empty() => format!("argument {object}"),
        (Some(argument), _) => format!("the argument '{}'", argument.name),
        (_, Some(variable)) => variable.description.clone(),
        _ => "an allocation that is no argument".into(),
    }
}

/// Such as `work-item (3, 0, 0) reads 4 bytes at offset 12`.
pub fn access(kernel: &KernelInfo, id: [u64; 3], touch: Touch) -> String {
    let site = site(kernel, touch.site);
    let verb = match site.map(|site| site.operation) {
        Some(Operation::Read | Operation::Merge | Operation::UninitializedRead) => "reads",
        Some(Operation::Write) => "writes",
        Some(Operation::Update) => "atomically updates",
        _ => "accesses",
    };
    let size = site.map(|site| site.size).filter(|&size| size > 0);
    let size = size.map_or("a run of bytes".into(), bytes);
    let beyond = if touch.offset.abs() == Touch::MAX_OFFSET { "or beyond " } else { "" };
    format!("{} {verb} {size} at {beyond}offset {}", agent(site, id), touch.offset)
}

/// Who makes an access at a site.
pub fn agent(site: Option<&Site>, [x, y, z]: [u64; 3]) -> String {
    let whose = if site.is_some_and(|site| site.is_asynchronous) { "the copy of " } else { "" };
    format!("{whose}work-item ({x}, {y}, {z})")
}

pub fn bytes(count: u64) -> String {
    format!("{count} byte{}", if count == 1 { "" } else { "s" })
}
