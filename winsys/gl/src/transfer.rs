//! Copies all of an object to the host's memory, and back.

use std::ptr::null;

use trefoil_util::memory::HostMemory;

use crate::api::*;
use crate::context::Undo;
use crate::{Context, Error, Format, Number, Object, Result, Target};

impl Context {
    pub fn read(&self, object: &Object, to: &HostMemory) -> Result<()> {
        assert!(to.len() >= object.byte_size());
        self.check_unchanged(object)?;
        match (object.store, object.format) {
            (None, Some(format)) if object.target == Target::Renderbuffer => {
                let (_texture, copy) = self.texture_like(object, format);
                self.blit(&copy, object, format);
                self.read_texture(&copy, format, to)?;
            }
            (None, Some(format)) => self.read_texture(object, format, to)?,
            (store, _) => {
                store.into_iter().try_for_each(|it| self.read_buffer(it, object.byte_size(), to))?
            }
        }
        self.check("reading an object")
    }

    /// The object must be [writable](Object::is_writable).
    pub fn write(&self, object: &Object, from: &HostMemory) -> Result<()> {
        assert!(from.len() >= object.byte_size());
        self.check_unchanged(object)?;
        match (object.store, object.format) {
            (None, Some(format)) if object.target == Target::Renderbuffer => {
                let (_texture, copy) = self.texture_like(object, format);
                self.write_texture(&copy, format, from)?;
                self.blit(object, &copy, format);
            }
            (None, Some(format)) => self.write_texture(object, format, from)?,
            (store, _) => {
                store.into_iter().for_each(|it| self.write_buffer(it, object.byte_size(), from))
            }
        }
        self.check("writing an object")
    }

    /// Goes through a buffer of our own, since one with immutable storage may allow nothing but copies.
    fn read_buffer(
        &self,
        (name, offset): (u32, usize),
        size: usize,
        to: &HostMemory,
    ) -> Result<()> {
        let gl = &self.gl;
        let _theirs = self.bind(gl.glBindBuffer, COPY_READ_BUFFER, name);
        let ours = self.scratch(gl.glGenBuffers, gl.glDeleteBuffers);
        call!(gl, glBindBuffer(COPY_WRITE_BUFFER, ours.name));
        call!(gl, glBufferData(COPY_WRITE_BUFFER, size as isize, null(), STREAM_READ));
        call!(
            gl,
            glCopyBufferSubData(
                COPY_READ_BUFFER,
                COPY_WRITE_BUFFER,
                offset as isize,
                0,
                size as isize
            )
        );
        let mapped = call!(gl, glMapBufferRange(COPY_WRITE_BUFFER, 0, size as isize, MAP_READ_BIT));
        if mapped.is_null() {
            return Err(Error::Failed(format!("a buffer of {size} bytes cannot be mapped")));
        }
        // SAFETY: so many bytes are mapped.
        to.write(0, unsafe { std::slice::from_raw_parts(mapped, size) });
        call!(gl, glUnmapBuffer(COPY_WRITE_BUFFER));
        Ok(())
    }

    fn write_buffer(&self, (name, offset): (u32, usize), size: usize, from: &HostMemory) {
        let gl = &self.gl;
        let _theirs = self.bind(gl.glBindBuffer, COPY_WRITE_BUFFER, name);
        let ours = self.scratch(gl.glGenBuffers, gl.glDeleteBuffers);
        call!(gl, glBindBuffer(COPY_READ_BUFFER, ours.name));
        call!(gl, glBufferData(COPY_READ_BUFFER, size as isize, from.as_ptr(), STREAM_DRAW));
        call!(
            gl,
            glCopyBufferSubData(
                COPY_READ_BUFFER,
                COPY_WRITE_BUFFER,
                0,
                offset as isize,
                size as isize
            )
        );
    }

    fn read_texture(&self, object: &Object, format: Format, to: &HostMemory) -> Result<()> {
        let _bound = self.bind_object(object)?;
        let ([layout, ty], [width, height, layers]) = (format.transfer(), object.size);
        match &self.desktop {
            Some(desktop) if object.samples == 0 => {
                call!(
                    desktop,
                    glGetTexImage(object.target.number(), object.level, layout, ty, to.as_ptr())
                );
            }
            // Mesa's `glReadPixels` clamps signed normalized values to [0, 1].
            None if object.samples == 0
                && format.number != Number::Snorm
                && self.is_stored_as_on_host(object, format) =>
            {
                let size = object.byte_size() / layers;
                for layer in 0..layers {
                    let _framebuffer = self.attach(READ_FRAMEBUFFER, object, layer, format);
                    let to = to.slice(layer * size, size).as_ptr();
                    call!(self.gl, glReadPixels(0, 0, width as i32, height as i32, layout, ty, to));
                }
            }
            _ => self.fetch(object, format, to)?,
        }
        Ok(())
    }

    fn write_texture(&self, object: &Object, format: Format, from: &HostMemory) -> Result<()> {
        let _bound = self.bind_object(object)?;
        let ([layout, ty], [width, height, depth]) =
            (format.transfer(), object.size.map(|it| it as i32));
        let (target, level, from) = (object.target.number(), object.level, from.as_ptr());
        match (object.target, &self.desktop) {
            (Target::D1, Some(desktop)) => {
                call!(desktop, glTexSubImage1D(target, level, 0, width, layout, ty, from))
            }
            (Target::D2Array | Target::D3, _) => {
                call!(
                    self.gl,
                    glTexSubImage3D(target, level, 0, 0, 0, width, height, depth, layout, ty, from)
                );
            }
            _ => call!(
                self.gl,
                glTexSubImage2D(target, level, 0, 0, width, height, layout, ty, from)
            ),
        }
        Ok(())
    }

    /// Whether the driver can read the image from a framebuffer with no conversion.
    pub(crate) fn is_stored_as_on_host(&self, object: &Object, format: Format) -> bool {
        let _framebuffer = self.attach(READ_FRAMEBUFFER, object, 0, format);
        let is_complete =
            call!(self.gl, glCheckFramebufferStatus(READ_FRAMEBUFFER)) == FRAMEBUFFER_COMPLETE;
        let preferred =
            [IMPLEMENTATION_COLOR_READ_FORMAT, IMPLEMENTATION_COLOR_READ_TYPE].map(|name| {
                let mut value = 0;
                call!(self.gl, glGetIntegerv(name, &mut value));
                value as u32
            });
        self.forget_errors();
        is_complete && preferred == format.transfer()
    }

    /// Makes a 2D texture with an object's width and height.
    pub(crate) fn texture_like(&self, object: &Object, format: Format) -> (Undo<'_>, Object) {
        let (gl, [layout, ty], [width, height, _]) = (&self.gl, format.transfer(), object.size);
        let texture = self.scratch(gl.glGenTextures, gl.glDeleteTextures);
        let _bound = self.bind(gl.glBindTexture, TEXTURE_2D, texture.name);
        call!(
            gl,
            glTexImage2D(
                TEXTURE_2D,
                0,
                format.internal,
                width as i32,
                height as i32,
                0,
                layout,
                ty,
                null()
            )
        );
        let made = Object::new(Target::D2, texture.name, Some(format), [width, height, 1]);
        (texture, made)
    }

    /// Binds a new framebuffer with one layer of an image, until the result is dropped.
    pub(crate) fn attach(
        &self,
        target: u32,
        object: &Object,
        layer: usize,
        format: Format,
    ) -> Undo<'_> {
        let (gl, &Object { name, level, .. }) = (&self.gl, object);
        let framebuffer = self.scratch(gl.glGenFramebuffers, gl.glDeleteFramebuffers);
        call!(gl, glBindFramebuffer(target, framebuffer.name));
        let point = if format.is_depth() { DEPTH_ATTACHMENT } else { COLOR_ATTACHMENT0 };
        match object.target {
            Target::Renderbuffer => {
                call!(gl, glFramebufferRenderbuffer(target, point, RENDERBUFFER, name))
            }
            Target::D2Array | Target::D3 => {
                call!(gl, glFramebufferTextureLayer(target, point, name, level, layer as i32))
            }
            other => call!(gl, glFramebufferTexture2D(target, point, other.number(), name, level)),
        }
        // Before OpenGL 4.1, a framebuffer is incomplete if it names a colour buffer that it lacks.
        match target {
            READ_FRAMEBUFFER if format.is_depth() => call!(gl, glReadBuffer(0)),
            DRAW_FRAMEBUFFER if format.is_depth() => call!(gl, glDrawBuffers(1, &0)),
            _ => {}
        }
        framebuffer
    }

    fn blit(&self, to: &Object, from: &Object, format: Format) {
        let _to = self.attach(DRAW_FRAMEBUFFER, to, 0, format);
        let _from = self.attach(READ_FRAMEBUFFER, from, 0, format);
        let [width, height, _] = to.size.map(|it| it as i32);
        let mask = if format.is_depth() { DEPTH_BUFFER_BIT } else { COLOR_BUFFER_BIT };
        call!(self.gl, glBlitFramebuffer(0, 0, width, height, 0, 0, width, height, mask, NEAREST));
    }
}
