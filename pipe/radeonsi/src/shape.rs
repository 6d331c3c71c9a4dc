//! The numbers in a launch that its loops may depend on: the grid, scalars, and sizes of memory.

use std::mem::offset_of;
use std::sync::Arc;

use trefoil_abi::launch::{BufferArgument, ImageArgument, LaunchHeader};
use trefoil_abi::{Argument, ArgumentKind, KernelInfo};
use trefoil_pipe::Launch;

/// An integer 0 counts as this, so that a flag that changes makes a large difference.
const ZERO: f32 = 1.0 / 16.0;

#[derive(Clone, Copy)]
enum Number {
    Byte,
    Short,
    Int,
    Long,
    Float,
    Double,
}

/// The offsets and the types of those numbers in a kernel's kernarg segment.
pub struct ShapeLayout(Vec<(u32, Number)>);

/// The magnitudes of those numbers in one launch, all above zero. It is empty for work whose cost
/// does not depend on them.
#[derive(Clone, Default, PartialEq)]
pub struct Shape(Option<Arc<[f32]>>);

impl ShapeLayout {
    pub fn new(kernel: &KernelInfo) -> Self {
        let grid = [
            (offset_of!(LaunchHeader, global_offset), 3, Number::Long),
            (offset_of!(LaunchHeader, global_size), 3, Number::Long),
            (offset_of!(LaunchHeader, local_size), 3, Number::Int),
        ];
        let places = |(start, count, number): (usize, usize, Number)| {
            (0..count).map(move |index| ((start + index * number.size()) as u32, number))
        };
        let arguments = kernel.arguments.iter().filter_map(numbers);
        Self(grid.into_iter().chain(arguments).flat_map(places).collect())
    }

    pub fn read(&self, launch: &Launch<'_>) -> Shape {
        let integer = |value: i64| (value as f32).abs().max(ZERO);
        #[expect(clippy::manual_clamp, reason = "`clamp` would keep a NaN")]
        let real = |value: f32| value.abs().max(f32::MIN_POSITIVE).min(f32::MAX);
        let magnitude = |&(offset, number): &(u32, Number)| match number {
            Number::Byte => integer(launch.read::<u8>(offset).into()),
            Number::Short => integer(launch.read::<u16>(offset).into()),
            Number::Int => integer(launch.read::<i32>(offset).into()),
            Number::Long => integer(launch.read(offset)),
            Number::Float => real(launch.read(offset)),
            Number::Double => real(launch.read::<f64>(offset) as f32),
        };
        Shape(Some(self.0.iter().map(magnitude).collect()))
    }
}

impl Number {
    fn size(self) -> usize {
        match self {
            Self::Byte => 1,
            Self::Short => 2,
            Self::Int | Self::Float => 4,
            Self::Long | Self::Double => 8,
        }
    }
}

/// Where an argument's numbers start, how many there are, and their type.
fn numbers(argument: &Argument) -> Option<(usize, usize, Number)> {
    let start = argument.offset as usize;
    match argument.kind {
        ArgumentKind::Value { size } => {
            let number = match argument.type_name.trim_end_matches(char::is_numeric) {
                "float" => Number::Float,
                "double" => Number::Double,
                "long" | "ulong" => Number::Long,
                _ if size.is_multiple_of(4) => Number::Int,
                _ if size.is_multiple_of(2) => Number::Short,
                _ => Number::Byte,
            };
            Some((start, size as usize / number.size(), number))
        }
        ArgumentKind::Global | ArgumentKind::Constant => {
            Some((start + offset_of!(BufferArgument, length), 1, Number::Long))
        }
        ArgumentKind::Image(_) => Some((start + offset_of!(ImageArgument, width), 3, Number::Int)),
        _ => None,
    }
}

impl Shape {
    /// How many times more than `measured` this shape may cost. A number that grows may bound two
    /// nested loops, and one that shrinks may be a loop's step.
    pub fn growth_from(&self, measured: &Self) -> f32 {
        let [new, old] = [self, measured].map(|shape| shape.0.as_deref().unwrap_or_default());
        let growth =
            |(new, old): (&f32, &f32)| if new > old { (new / old).powi(2) } else { old / new };
        new.iter().zip(old).map(growth).product()
    }
}
