//! The offline compiler's options for looking at single passes.

use std::fmt::Write;

use trefoil_abi::{Coarsening, Shape, Specialization, Target};
use trefoil_passes::Pass;

#[derive(clap::Args)]
#[command(next_help_heading = "Passes")]
pub struct PassOptions {
    /// Name the target's passes and the optimisations within them, and compile nothing
    #[arg(long)]
    pub list_passes: bool,
    /// Run only these passes, and write the IR; the file may be LLVM IR, named *.ll
    #[arg(long, value_name = "NAME,...", value_delimiter = ',', conflicts_with = "emit")]
    passes: Option<Vec<String>>,
    /// Run the passes up to this one, and write the IR
    #[arg(long, value_name = "NAME", conflicts_with_all = ["emit", "passes"])]
    stop_after: Option<String>,
    /// Turn these optimisations off
    #[arg(long, value_name = "NAME,...", value_delimiter = ',')]
    pub disable: Vec<String>,
    /// Compile as for TREFOIL_CHECK=bounds
    #[arg(long)]
    pub check_bounds: bool,
    /// Specialize for this 32-bit integer at this offset in the kernarg segment
    #[arg(long, value_name = "OFFSET=VALUE", value_parser = constant)]
    constant: Vec<(u32, u32)>,
    /// Specialize a GPU's variants to run this many work-items in a thread, as 4 or 2x4
    #[arg(long, value_name = "FACTORS")]
    coarsen: Option<Coarsening>,
    /// Compile for a launch of this size on one core of the CPU, as 4096 or 1920x1080/16x8
    #[arg(long, value_name = "GLOBAL[/LOCAL]")]
    grid: Option<Shape>,
    /// With --grid, take an argument that multiplies an id to be a multiple of 512
    #[arg(long, requires = "grid")]
    aligned_pitch: bool,
}

fn constant(text: &str) -> Result<(u32, u32), &'static str> {
    let read = |(offset, value): (&str, &str)| offset.parse().ok().zip(value.parse().ok());
    text.split_once('=').and_then(read).ok_or("it must be two whole numbers, as 96=256")
}

impl PassOptions {
    pub fn specialization(&self) -> Specialization {
        let coarsening = self.coarsen.unwrap_or_default();
        let shape = self.grid.map(|grid| Shape { has_aligned_pitch: self.aligned_pitch, ..grid });
        Specialization { constants: self.constant.clone(), coarsening, shape }
    }

    /// The passes to run in place of a whole compilation, if any are named. The error is a message.
    pub fn selection(&self, target: &Target) -> Result<Option<Vec<Pass>>, String> {
        let all = trefoil_backend::pipeline(target);
        let is_switch =
            |name: &&String| all.iter().flat_map(Pass::switches).any(|own| own == *name);
        if let Some(name) = self.disable.iter().find(|name| !is_switch(name)) {
            return Err(format!("this target has no optimisation '{name}'; see --list-passes"));
        }
        let place = |name: &String| {
            let place = all.iter().position(|pass| pass.name == name);
            place.ok_or_else(|| format!("this target has no pass '{name}'; see --list-passes"))
        };
        match (&self.passes, &self.stop_after) {
            (Some(names), _) => names.iter().map(|name| Ok(Some(all[place(name)?]))).collect(),
            (_, Some(last)) => Ok(Some(all[..=place(last)?].to_vec())),
            _ => Ok(None),
        }
    }
}

/// A line for each pass, and an indented one for each optimisation within it. A star marks a switch.
pub fn list(target: &Target) -> String {
    let mut text = String::new();
    for pass in trefoil_backend::pipeline(target) {
        let mark = if pass.is_optional { '*' } else { ' ' };
        let _ = writeln!(text, "{mark} {:<24} {}", pass.name, pass.summary);
        for optimization in pass.optimizations {
            let _ = writeln!(text, "*   {:<22} {}", optimization.name, optimization.summary);
        }
    }
    text
}
