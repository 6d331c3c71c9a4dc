//! A command list, whose launches are kept as CUDA takes them. [`Replay`](crate::replay::Replay)
//! makes the graph, as one graph cannot run on two streams at once.

use std::sync::Arc;

use trefoil_pipe::{CommandList, LaunchList};
use trefoil_winsys_cuda as cuda;

use crate::program::NvidiaProgram;
use crate::replay::Steps;

pub struct NvidiaList {
    launches: LaunchList,
    pub steps: Steps,
}

impl NvidiaList {
    /// A launch that CUDA may refuse must fail alone, so a list that has one stays as it is.
    pub fn record(
        launches: LaunchList,
        max_groups: [u32; 3],
    ) -> cuda::Result<Arc<dyn CommandList>> {
        let mut steps = Some(Steps::default());
        for launch in launches.iter(None) {
            let program = NvidiaProgram::of(&launch);
            let may_be_refused = program.assembled(launch.entry)?.may_be_refused;
            steps.take_if(|_| may_be_refused);
            let Some(steps) = &mut steps else { break };
            for grid in program.grids(&launch, max_groups)? {
                steps.launch(Some(launch.program), grid);
            }
        }
        Ok(match steps {
            Some(steps) => Arc::new(Self { launches, steps }),
            None => Arc::new(launches),
        })
    }
}

impl CommandList for NvidiaList {
    fn launches(&self) -> &LaunchList {
        &self.launches
    }
}
