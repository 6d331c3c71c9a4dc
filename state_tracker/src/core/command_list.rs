//! Consecutive launches of a command buffer, which the driver has recorded as one list.

use std::sync::Arc;

use trefoil_pipe as pipe;

use super::launch::{self, Launch};
use super::transfer::Operand;
use super::{Access, Device, Queue};
use crate::error::Result;

pub struct CommandList {
    list: Arc<dyn pipe::CommandList>,
    /// The memory objects of all the launches, each once.
    operands: Vec<(Operand, Access)>,
    reaches_usm: bool,
}

impl CommandList {
    /// The launches must be [fixed](Launch::is_fixed).
    pub fn new(device: &Device, launches: &[Arc<Launch>]) -> Result<Self> {
        let mut operands: Vec<_> = launches.iter().flat_map(|it| &it.operands).cloned().collect();
        operands.sort_by_key(|(operand, access)| (operand.object(), *access == Access::Read));
        operands.dedup_by_key(|(operand, _)| operand.object());
        let for_driver = launches.iter().map(|launch| launch.for_driver()).collect();
        Ok(Self {
            list: device.screen.create_command_list(for_driver)?,
            operands,
            reaches_usm: launches.iter().any(|launch| launch.reaches_usm),
        })
    }

    pub fn run(&self, queue: &Queue, context: &mut dyn pipe::Context) -> Result<()> {
        let indirect = launch::acquire(&self.operands, launch::heap_of(queue, self.reaches_usm))?;
        Ok(context.run(&self.list, indirect.as_ref())?)
    }
}
