//! Counts the accesses that a launch's work-items have left out, and the other faults that they
//! find by themselves.

use std::collections::BTreeMap;

use trefoil_abi::KernelInfo;
use trefoil_abi::check::{Operation, Site, Touch};

use super::report::{self, Finding};
use crate::core::kernarg::Kernarg;

/// By site and object: the work-items, and the least id with its [`Touch`].
#[derive(Default)]
pub struct Faults(BTreeMap<(usize, usize), (u64, Case)>);

/// The id is from the last dimension to the first.
type Case = ([u64; 3], u64);

impl Faults {
    /// Takes the data of a [`FAULT`](trefoil_abi::check::FAULT).
    pub fn add(&mut self, [read, write, x, y, z, _]: [u64; 6]) {
        for word in [read, write].into_iter().filter(|&word| word != Touch::NONE) {
            let (Touch { site, object, .. }, case) = (Touch::unpack(word), ([z, y, x], word));
            let (count, first) = self.0.entry((site, object)).or_insert((0, case));
            (*count, *first) = (*count + 1, case.min(*first));
        }
    }

    pub fn findings(self, kernel: &KernelInfo, kernarg: &Kernarg) -> Vec<Finding> {
        let finding = |(count, ([z, y, x], word)): (u64, Case)| {
            let touch = Touch::unpack(word);
            let (fault, what) = match report::site(kernel, touch.site).map(|site| site.operation) {
                Some(Operation::InvalidWait) => (
                    "wait for an invalid event".into(),
                    format!("work-item ({x}, {y}, {z}) has that event from no copy"),
                ),
                Some(Operation::UnwaitedCopy) => (
                    "asynchronous copy without a wait".into(),
                    format!("work-item ({x}, {y}, {z}) ends before it has waited for the event"),
                ),
                _ => {
                    let (fault, why) = diagnose(kernel, kernarg, touch);
                    (fault, format!("{}, and {why}", report::access(kernel, [x, y, z], touch)))
                }
            };
            Finding { fault, places: vec![(touch.site, what)], count, unit: "work-items" }
        };
        self.0.into_values().map(finding).collect()
    }
}

/// Names the fault of a bad access, and the fact that makes it one.
fn diagnose(kernel: &KernelInfo, kernarg: &Kernarg, touch: Touch) -> (String, String) {
    let variable = || Some(report::variable(kernel, touch.object)?.extent());
    let extent = kernarg.extent(touch.object).or_else(variable).unwrap_or_default();
    let name = report::object_name(kernel, touch.object);
    let size = format!("the size is {}", report::bytes(extent.size()));
    let site = report::site(kernel, touch.site);
    let writes = site.is_some_and(|site| site.operation.writes());
    let verb = if writes { "write to" } else { "read of" };
    let is_inside =
        |site: &&Site| touch.offset >= 0 && touch.offset as u64 + site.size.max(1) <= extent.size();
    let fault = match site.filter(is_inside) {
        Some(site) if site.operation == Operation::UninitializedRead => {
            format!("uninitialized read of {name}")
        }
        Some(_) if writes && extent.writable_size == 0 => {
            format!("write to {name}, which is read-only")
        }
        Some(Site { operation: Operation::Read | Operation::Update, .. })
            if extent.readable_size == 0 =>
        {
            format!("read of {name}, which is write-only")
        }
        Some(Site { alignment, .. }) if touch.offset % i64::from(*alignment) != 0 => {
            let why = format!("its type needs a multiple of {alignment}");
            return (format!("misaligned {verb} {name}"), why);
        }
        Some(Site { size: 1.., .. }) => {
            return (
                format!("out-of-bounds {verb} an array in {name}"),
                "an index leaves its array".into(),
            );
        }
        _ => format!("out-of-bounds {verb} {name}"),
    };
    (fault, size)
}
