//! What the CPU's passes tell one another. [`cpu::Entry`](trefoil_abi::cpu::Entry) explains those
//! that reach the driver.

use trefoil_passes::property::Property;
pub use trefoil_vectorizer::work_item::MAY_WAIT;

pub const USES_SUB_GROUPS: Property<bool> = Property::new("trefoil-uses-sub-groups");
pub const HAS_BARRIERS: Property<bool> = Property::new("trefoil-has-barriers");
/// Whether all gangs of a group always go on to the same region.
pub const HAS_UNIFORM_BARRIERS: Property<bool> = Property::new("trefoil-uniform-barriers");
pub const COOPERATES: Property<bool> = Property::new("trefoil-cooperates");
pub const OBSERVES_GROUPS: Property<bool> = Property::new("trefoil-observes-groups");
pub const READS_GROUPS: Property<bool> = Property::new("trefoil-reads-groups");

pub const IS_SUBROUTINE: Property<bool> = Property::new("trefoil-subroutine");
pub const CALLS_SUBROUTINES: Property<bool> = Property::new("trefoil-calls-subroutines");
/// Whether a function is to stay scalar, for a launch of few work-items or as plain code.
pub const SCALAR_ONLY: Property<bool> = Property::new("trefoil-scalar-only");

/// Whether a function is only a copy, from which its entry's scalar code may be made.
pub const IS_SET_ASIDE: Property<bool> = Property::new("trefoil-set-aside");
/// The dimension that has changed places with 0.
pub const DIMENSION: Property<usize> = Property::new("trefoil-dimension");
pub const WALKS_COLUMNS: Property<bool> = Property::new("trefoil-walks-columns");
pub const WALKS_ROWS: Property<bool> = Property::new("trefoil-walks-rows");
/// The rows that a gang runs in lockstep, if they are several.
pub const ROWS: Property<u32> = Property::new("trefoil-rows");

/// The number of an entry's [limit](super::guards::limit_of), if it has one.
pub const ROW_LIMIT: Property<usize> = Property::new("trefoil-row-limit");

pub const WIDTH: Property<u32> = Property::new("trefoil-width");
/// Whether the code may take every gang to be full.
pub const IS_FULL: Property<bool> = Property::new("trefoil-full");
/// Of scalar code that is meant to be fast, beside vector code or in its place.
pub const IS_SCALAR: Property<bool> = Property::new("trefoil-scalar");
pub const DEPENDS_ON_PITCH: Property<bool> = Property::new("trefoil-depends-on-pitch");
pub const IS_AUTOTUNED: Property<bool> = Property::new("trefoil-autotuned");
pub const NON_TEMPORAL_BYTES: Property<u32> = Property::new("trefoil-non-temporal-bytes");

/// The bytes of a gang's private arrays, and of what it keeps across barriers.
pub const PRIVATE_SIZE: Property<u64> = Property::new("trefoil-private-size");
pub const STATE_SIZE: Property<u64> = Property::new("trefoil-state-size");
/// Into how many its barriers cut a gang's function.
pub const REGIONS: Property<u32> = Property::new("trefoil-regions");
/// Whether a function's loops were seen to before it was put together.
pub const IS_HOISTED: Property<bool> = Property::new("trefoil-hoisted");
