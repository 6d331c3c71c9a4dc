//! Command lists: launches that are recorded once and run many times.

use std::any::Any;
use std::ops::Range;
use std::sync::Arc;

use trefoil_abi::Coarsening;

use crate::{Binding, Image, Launch, Program, ResourceSet, ResourceUse, Sampler};

/// Launches that any context of their screen can [run](crate::Context::run), also while an earlier
/// run has not finished. A list keeps alive all that they use.
pub trait CommandList: Any + Send + Sync {
    /// What the list was made from. A driver's own list holds this beside its recording.
    fn launches(&self) -> &LaunchList;
}

/// Copies of launches. It is the list of a driver that has nothing better.
pub struct LaunchList(Vec<OwnedLaunch>);

struct OwnedLaunch {
    program: Arc<dyn Program>,
    entry: usize,
    coarsening: Coarsening,
    kernarg: Vec<u8>,
    dynamic_local_size: u32,
    resources: Vec<ResourceUse>,
    images: Vec<Binding<dyn Image>>,
    samplers: Vec<Binding<dyn Sampler>>,
}

impl LaunchList {
    /// Gives the launches in their order, each with `indirect`.
    pub fn iter<'a>(
        &'a self,
        indirect: Option<&'a ResourceSet>,
    ) -> impl Iterator<Item = Launch<'a>> {
        self.range(0..self.0.len(), indirect)
    }

    /// The same for some of them.
    pub fn range<'a>(
        &'a self,
        range: Range<usize>,
        indirect: Option<&'a ResourceSet>,
    ) -> impl Iterator<Item = Launch<'a>> {
        self.0[range].iter().map(move |launch| Launch {
            program: &launch.program,
            entry: launch.entry,
            coarsening: launch.coarsening,
            kernarg: &launch.kernarg,
            dynamic_local_size: launch.dynamic_local_size,
            resources: &launch.resources,
            indirect,
            images: &launch.images,
            samplers: &launch.samplers,
        })
    }
}

impl<'a> FromIterator<Launch<'a>> for LaunchList {
    fn from_iter<I: IntoIterator<Item = Launch<'a>>>(launches: I) -> Self {
        let own = |launch: Launch<'_>| OwnedLaunch {
            program: launch.program.clone(),
            entry: launch.entry,
            coarsening: launch.coarsening,
            kernarg: launch.kernarg.to_vec(),
            dynamic_local_size: launch.dynamic_local_size,
            resources: launch.resources.to_vec(),
            images: launch.images.to_vec(),
            samplers: launch.samplers.to_vec(),
        };
        Self(launches.into_iter().map(own).collect())
    }
}

impl CommandList for LaunchList {
    fn launches(&self) -> &LaunchList {
        self
    }
}
