//! OpenGL's objects, for a driver that can copy them without the host.
//!
//! All calls that take or make one of these, and its drop, come on a thread where a context of the
//! object's share group is current.

use std::any::Any;

use crate::Extent;

/// A buffer, or an image of a colour format whose channels have bytes of their own and RGBA's order.
#[derive(Clone, Copy, Debug)]
pub struct GlObject {
    pub name: u32,
    /// The target that it is bound to, such as `GL_TEXTURE_CUBE_MAP`, or `None` for a buffer.
    /// It is that of a 2D, rectangle, cube or 3D texture, or of a renderbuffer.
    pub target: Option<u32>,
    pub level: u32,
    pub face: u32,
    /// In a resource these bytes lie from the start, without gaps.
    pub extent: Extent,
}

/// What a driver knows a [`GlObject`] by. It outlives the commands that use it.
pub trait GlRegistration: Any + Send + Sync {}
