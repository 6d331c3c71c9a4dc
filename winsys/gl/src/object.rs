//! Finds out what a buffer, a texture or a renderbuffer is, and whether it can be shared.

use crate::api::*;
use crate::context::Undo;
use crate::{Channels, Context, Error, Format, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Target {
    Buffer,
    Renderbuffer,
    TextureBuffer,
    D1,
    D1Array,
    D2,
    Rectangle,
    /// From 0 to 5, in OpenGL's order.
    CubeFace(u32),
    D2Array,
    D3,
    D2Multisample,
    D2MultisampleArray,
}

impl Target {
    /// The target of a texture's image, by OpenGL's number for it.
    pub fn of_texture(number: u32) -> Option<Self> {
        use Target::*;
        if let TEXTURE_CUBE_MAP_POSITIVE_X..=TEXTURE_CUBE_MAP_NEGATIVE_Z = number {
            return Some(CubeFace(number - TEXTURE_CUBE_MAP_POSITIVE_X));
        }
        let all = [
            TextureBuffer,
            D1,
            D1Array,
            D2,
            Rectangle,
            D2Array,
            D3,
            D2Multisample,
            D2MultisampleArray,
        ];
        all.into_iter().find(|target| target.number() == number)
    }

    pub fn number(self) -> u32 {
        match self {
            Self::Buffer => ARRAY_BUFFER,
            Self::Renderbuffer => RENDERBUFFER,
            Self::TextureBuffer => TEXTURE_BUFFER,
            Self::D1 => TEXTURE_1D,
            Self::D1Array => TEXTURE_1D_ARRAY,
            Self::D2 => TEXTURE_2D,
            Self::Rectangle => TEXTURE_RECTANGLE,
            Self::CubeFace(face) => TEXTURE_CUBE_MAP_POSITIVE_X + face,
            Self::D2Array => TEXTURE_2D_ARRAY,
            Self::D3 => TEXTURE_3D,
            Self::D2Multisample => TEXTURE_2D_MULTISAMPLE,
            Self::D2MultisampleArray => TEXTURE_2D_MULTISAMPLE_ARRAY,
        }
    }

    /// The number of the target that the object is bound to.
    pub fn binding(self) -> u32 {
        if let Self::CubeFace(_) = self { TEXTURE_CUBE_MAP } else { self.number() }
    }

    /// The numbers of all the images that make up one level.
    fn faces(self) -> std::ops::RangeInclusive<u32> {
        match self {
            Self::CubeFace(_) => TEXTURE_CUBE_MAP_POSITIVE_X..=TEXTURE_CUBE_MAP_NEGATIVE_Z,
            _ => self.number()..=self.number(),
        }
    }

    fn has_levels(self) -> bool {
        matches!(
            self,
            Self::D1 | Self::D1Array | Self::D2 | Self::CubeFace(_) | Self::D2Array | Self::D3
        )
    }

    /// How many of a texture's sizes shrink from one level to the next.
    fn dimensions(self) -> usize {
        match self {
            Self::D1 | Self::D1Array => 1,
            Self::D3 => 3,
            _ => 2,
        }
    }
}

/// A buffer, a renderbuffer, or one image of a texture. On the host its pixels lie without gaps.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Object {
    pub target: Target,
    pub name: u32,
    pub level: i32,
    /// It is `None` for a buffer.
    pub format: Option<Format>,
    /// The bytes of a buffer. For the others, the width, the height and the depth as OpenGL counts them.
    pub size: [usize; 3],
    /// Zero unless the texture is a multisample one. On the host each sample of a layer is a slice.
    pub samples: usize,
    /// The buffer that holds its bytes, if one does, and where they start.
    pub(crate) store: Option<(u32, usize)>,
}

impl Object {
    pub(crate) fn new(target: Target, name: u32, format: Option<Format>, size: [usize; 3]) -> Self {
        Self { target, name, level: 0, format, size, samples: 0, store: None }
    }

    pub fn byte_size(&self) -> usize {
        let pixel_size = self.format.map_or(1, Format::pixel_size);
        self.size.iter().product::<usize>() * self.samples.max(1) * pixel_size
    }

    /// Whether its bytes on the host can be written back.
    pub fn is_writable(&self) -> bool {
        self.samples == 0 && self.format.is_none_or(|it| it.channels != Channels::DepthStencil)
    }

    /// Asks the current context, which gets no error and keeps its state.
    pub(crate) fn exists(&self, gl: &Gl) -> bool {
        0 != match self.target {
            Target::Buffer => call!(gl, glIsBuffer(self.name)),
            Target::Renderbuffer => call!(gl, glIsRenderbuffer(self.name)),
            _ => call!(gl, glIsTexture(self.name)),
        }
    }

    fn error(&self, fault: &str) -> Error {
        let kind = match self.target {
            Target::Buffer => "buffer",
            Target::Renderbuffer => "renderbuffer",
            _ => "texture",
        };
        Error::Object(format!("OpenGL's {kind} {} {fault}", self.name))
    }
}

impl Context {
    pub fn describe(&self, target: Target, name: u32, level: i32) -> Result<Object> {
        let blank = Object { level, ..Object::new(target, name, None, [0; 3]) };
        let _bound = self.bind_object(&blank)?;
        let object = match target {
            Target::Buffer => {
                let mut size = 0;
                call!(self.gl, glGetBufferParameteri64v(ARRAY_BUFFER, BUFFER_SIZE, &mut size));
                Ok(Object { size: [size as usize, 1, 1], store: Some((name, 0)), ..blank })
            }
            Target::Renderbuffer => self.describe_renderbuffer(blank),
            _ => self.describe_texture(blank),
        };
        self.forget_errors();
        Some(object?)
            .filter(|it| it.byte_size() > 0)
            .ok_or_else(|| blank.error("has no data store"))
    }

    /// Fails if the application has deleted the object, or given it another size or format.
    pub fn check_unchanged(&self, object: &Object) -> Result<()> {
        let _bound = self.bind_object(object)?;
        let is_same = match object.target {
            Target::Buffer | Target::Renderbuffer | Target::TextureBuffer => self
                .describe(object.target, object.name, object.level)
                .is_ok_and(|now| now == *object),
            // Its filter may have changed, so it need not be complete any more.
            _ => {
                let (size, internal) = self.image(object.target.number(), object.level);
                size == object.size && object.format.is_some_and(|it| it.internal == internal)
            }
        };
        is_same.then_some(()).ok_or_else(|| object.error("has been given another size or format"))
    }

    pub(crate) fn bind_object(&self, object: &Object) -> Result<Undo<'_>> {
        let (gl, name) = (&self.gl, object.name);
        let bind = match object.target {
            Target::Buffer => gl.glBindBuffer,
            Target::Renderbuffer => gl.glBindRenderbuffer,
            _ => gl.glBindTexture,
        };
        if !object.exists(gl) {
            return Err(object.error("does not exist, or has been deleted"));
        }
        self.forget_errors();
        let bound = self.bind(bind, object.target.binding(), name);
        let wrong =
            |_| object.error(&format!("does not have the target {:#x}", object.target.number()));
        self.check("binding").map(|()| bound).map_err(wrong)
    }

    fn describe_renderbuffer(&self, blank: Object) -> Result<Object> {
        let names = [
            RENDERBUFFER_WIDTH,
            RENDERBUFFER_HEIGHT,
            RENDERBUFFER_SAMPLES,
            RENDERBUFFER_INTERNAL_FORMAT,
        ];
        let [width, height, samples, internal] = names.map(|name| {
            let mut value = 0;
            call!(self.gl, glGetRenderbufferParameteriv(RENDERBUFFER, name, &mut value));
            value as usize
        });
        if samples > 0 {
            return Err(Error::Unsupported("a multisample renderbuffer cannot be shared".into()));
        }
        let format = Format::new(internal as u32)?;
        if format.channels == Channels::DepthStencil {
            return Err(Error::Format("only a texture can be shared with its stencil".into()));
        }
        Ok(Object { size: [width, height, 1], format: Some(format), ..blank })
    }

    fn describe_texture(&self, blank: Object) -> Result<Object> {
        let (target, level) = (blank.target.number(), blank.level);
        let [base, last] = if blank.target.has_levels() { self.levels(&blank)? } else { [0; 2] };
        let first = if self.desktop.is_some() { base } else { 0 };
        if !(first..=last).contains(&level) {
            return Err(Error::Level(format!(
                "the texture has the levels {first} to {last}, not {level}"
            )));
        }
        let (size, internal) = self.image(target, level);
        if size.contains(&0) {
            return Err(blank.error(&format!("has no image at level {level}")));
        }
        // OpenGL ES may have to sample it, which takes all of a cube's faces.
        let is_alike = |face| self.image(face, level) == (size, internal);
        if self.desktop.is_none() && !blank.target.faces().all(is_alike) {
            return Err(blank.error(&format!("is incomplete: it lacks a face at level {level}")));
        }
        let parameter = |name| self.level_parameter(target, level, name);
        if parameter(TEXTURE_BORDER) > 0 {
            return Err(Error::Unsupported("a texture with a border cannot be shared".into()));
        }
        let store = (blank.target == Target::TextureBuffer).then(|| {
            (parameter(TEXTURE_BUFFER_DATA_STORE_BINDING) as u32, parameter(TEXTURE_BUFFER_OFFSET))
        });
        // A texture keeps a deleted buffer alive, but no name reaches that any more.
        if store.is_some_and(|(name, _)| call!(self.gl, glIsBuffer(name)) == 0) {
            return Err(blank.error("lies in a buffer that has been deleted"));
        }
        let format = Format::new(internal)?
            .as_allocated(parameter(TEXTURE_RED_SIZE) as u32, parameter(TEXTURE_RED_TYPE) as u32)?;
        let is_multisample =
            matches!(blank.target, Target::D2Multisample | Target::D2MultisampleArray);
        let samples = if is_multisample { parameter(TEXTURE_SAMPLES).max(1) } else { 0 };
        Ok(Object { format: Some(format), size, samples, store, ..blank })
    }

    /// The bound texture's base level and the last that it can have. It must be complete.
    fn levels(&self, object: &Object) -> Result<[i32; 2]> {
        let target = object.target;
        let names =
            [TEXTURE_BASE_LEVEL, TEXTURE_MAX_LEVEL, TEXTURE_IMMUTABLE_LEVELS, TEXTURE_MIN_FILTER];
        let [base, max, immutable, filter] = names.map(|name| {
            let mut value = 0;
            call!(self.gl, glGetTexParameteriv(target.binding(), name, &mut value));
            value
        });
        if immutable > 0 {
            let base = base.min(immutable - 1);
            return Ok([base, max.clamp(base, immutable - 1)]);
        }
        let (size, internal) = self.image(target.number(), base);
        let Some(halvings) =
            size[..target.dimensions()].iter().max().and_then(|it| it.checked_ilog2())
        else {
            return Err(object.error("is incomplete: its base level has no image"));
        };
        let last = max.min(base + halvings as i32).max(base);
        for level in base..=if [NEAREST, LINEAR].contains(&(filter as u32)) { base } else { last } {
            let mut expected = size;
            expected[..target.dimensions()]
                .iter_mut()
                .for_each(|it| *it = (*it >> (level - base)).max(1));
            if target.faces().any(|face| self.image(face, level) != (expected, internal)) {
                return Err(object.error(&format!(
                    "is incomplete: it lacks a matching image at level {level}; set its \
                     GL_TEXTURE_MIN_FILTER to GL_NEAREST, or give it all levels and faces"
                )));
            }
        }
        Ok([base, last])
    }

    /// The size and the internal format of an image of the bound texture.
    pub(crate) fn image(&self, target: u32, level: i32) -> ([usize; 3], u32) {
        let parameter = |name| self.level_parameter(target, level, name);
        let [width, height, depth] = [TEXTURE_WIDTH, TEXTURE_HEIGHT, TEXTURE_DEPTH].map(parameter);
        ([width, height, depth.max(1)], parameter(TEXTURE_INTERNAL_FORMAT) as u32)
    }

    /// It is zero where the driver has no such query.
    fn level_parameter(&self, target: u32, level: i32, name: u32) -> usize {
        let mut value = 0;
        call!(self.gl, glGetTexLevelParameteriv(target, level, name, &mut value));
        value.max(0) as usize
    }
}
