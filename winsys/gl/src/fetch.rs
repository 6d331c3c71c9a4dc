//! Reads a texture with a shader. Nothing else reaches the samples of a multisample texture, or in
//! OpenGL ES a format that `glReadPixels` lacks.

use std::fmt::Write;

use trefoil_util::memory::HostMemory;

use crate::api::*;
use crate::{Channels, Context, Error, Format, Number, Object, Result, Target};

/// The shader gives each pixel's bytes at the start of four words.
const PADDED_SIZE: usize = 16;
const ROWS_AT_ONCE: usize = 64;

/// One triangle that covers the viewport.
const VERTEX: &str = "void main() { gl_Position = vec4(gl_VertexID == 1 ? 3 : -1, gl_VertexID == 2 ? 3 : -1, 0, 1); }";

/// For each face of a cube, the direction of the point `p`, whose coordinates go from -1 to 1.
const DIRECTIONS: [&str; 6] = [
    "1, -p.y, -p.x",
    "-1, -p.y, p.x",
    "p.x, 1, p.y",
    "p.x, -1, -p.y",
    "p.x, -p.y, 1",
    "-p.x, -p.y, -1",
];

impl Context {
    pub(crate) fn fetch(&self, object: &Object, format: Format, to: &HostMemory) -> Result<()> {
        let (gl, [width, height, layers]) = (&self.gl, object.size);
        let program = self.program(fragment_shader(object.target, format.on_host()))?;
        let words = Format::new(RGBA32UI)?;
        let (_texture, canvas) = self.texture_like(object, words);
        let _framebuffer = self.attach(FRAMEBUFFER, &canvas, 0, words);
        let _bound = self.bind_object(object)?;
        self.check("preparing to read a texture")?;
        // The application's swizzle, filters and depth comparison are not to count. As the base, the
        // level is complete whatever the others are.
        let swizzle = (0..4).map(|channel| (TEXTURE_SWIZZLE_R + channel, RED + channel));
        let others = [
            (DEPTH_STENCIL_TEXTURE_MODE, DEPTH_COMPONENT),
            (TEXTURE_BASE_LEVEL, object.level as u32),
        ];
        let _plain =
            Vec::from_iter(swizzle.chain(others).map(|(name, value)| {
                self.override_parameter(object.target.binding(), name, value)
            }));
        self.forget_errors();
        let sampler = self.scratch(gl.glGenSamplers, gl.glDeleteSamplers);
        call!(gl, glSamplerParameteri(sampler.name, TEXTURE_MAG_FILTER, NEAREST));
        call!(gl, glSamplerParameteri(sampler.name, TEXTURE_MIN_FILTER, NEAREST));
        call!(gl, glBindSampler(0, sampler.name));
        let vertices = self.scratch(gl.glGenVertexArrays, gl.glDeleteVertexArrays);
        call!(gl, glBindVertexArray(vertices.name));
        call!(gl, glViewport(0, 0, width as i32, height as i32));
        call!(gl, glUseProgram(program));
        let place = call!(gl, glGetUniformLocation(program, c"place".as_ptr()));

        let (samples, pixel_size, mut done) = (object.samples.max(1), format.pixel_size(), 0);
        let mut strip = vec![0; width * ROWS_AT_ONCE * PADDED_SIZE];
        for slice in 0..layers * samples {
            call!(gl, glUniform2i(place, (slice / samples) as i32, (slice % samples) as i32));
            call!(gl, glDrawArrays(TRIANGLES, 0, 3));
            for top in (0..height).step_by(ROWS_AT_ONCE) {
                let rows = ROWS_AT_ONCE.min(height - top);
                call!(
                    gl,
                    glReadPixels(
                        0,
                        top as i32,
                        width as i32,
                        rows as i32,
                        RGBA_INTEGER,
                        UNSIGNED_INT,
                        strip.as_mut_ptr()
                    )
                );
                for pixel in 1..width * rows {
                    strip.copy_within(
                        pixel * PADDED_SIZE..pixel * PADDED_SIZE + pixel_size,
                        pixel * pixel_size,
                    );
                }
                to.write(done, &strip[..width * rows * pixel_size]);
                done += width * rows * pixel_size;
            }
        }
        self.check("reading a texture with a shader")
    }

    fn program(&self, fragment: String) -> Result<u32> {
        if let Some(&program) = self.programs.borrow().get(&fragment) {
            return Ok(program);
        }
        let start = match self.desktop {
            Some(_) => "#version 330\n#extension GL_ARB_shading_language_packing : enable\n",
            None => {
                "#version 310 es\n#extension GL_OES_texture_storage_multisample_2d_array : enable\n\
                 precision highp float;\nprecision highp int;\n"
            }
        };
        let gl = &self.gl;
        let program = call!(gl, glCreateProgram());
        for (stage, body) in [(VERTEX_SHADER, VERTEX), (FRAGMENT_SHADER, &fragment)] {
            let (shader, source) = (call!(gl, glCreateShader(stage)), [start, body].concat());
            call!(gl, glShaderSource(shader, 1, &source.as_ptr(), &(source.len() as i32)));
            call!(gl, glCompileShader(shader));
            call!(gl, glAttachShader(program, shader));
            call!(gl, glDeleteShader(shader));
        }
        let mut is_linked = 0;
        call!(gl, glLinkProgram(program));
        call!(gl, glGetProgramiv(program, LINK_STATUS, &mut is_linked));
        if is_linked == 0 {
            call!(gl, glDeleteProgram(program));
            return Err(Error::Failed(
                "the driver refuses the shader that reads such a texture".into(),
            ));
        }
        self.programs.borrow_mut().insert(fragment, program);
        Ok(program)
    }
}

/// Its uniform `place` has the layer and the sample.
fn fragment_shader(target: Target, format: Format) -> String {
    let fetch = |at: &str, last: &str| format!("texelFetch(image, {at}, {last})");
    let (flat, layered) = ("ivec2(gl_FragCoord.xy)", "ivec3(gl_FragCoord.xy, place.x)");
    let (sampler, texel) = match target {
        Target::D2Array => ("2DArray", fetch(layered, "0")),
        Target::D3 => ("3D", fetch(layered, "0")),
        Target::D2Multisample => ("2DMS", fetch(flat, "place.y")),
        Target::D2MultisampleArray => ("2DMSArray", fetch(layered, "place.y")),
        Target::CubeFace(face) => {
            ("Cube", format!("textureLod(image, vec3({}), 0.0)", DIRECTIONS[face as usize]))
        }
        _ => ("2D", fetch(flat, "0")),
    };
    let prefix = match format.number {
        Number::Int => "i",
        Number::Uint => "u",
        _ => "",
    };
    let mut text = format!(
        "uniform highp {prefix}sampler{sampler} image;\nuniform ivec2 place;\nout uvec4 words;\nvoid main() {{\n"
    );
    if let Target::CubeFace(_) = target {
        text += "vec2 p = 2.0 * gl_FragCoord.xy / vec2(textureSize(image, 0)) - 1.0;\n";
    }
    let _ = writeln!(text, "{prefix}vec4 t = {texel};\nwords = uvec4(0);");
    text += match format.channels {
        Channels::Bgra => "t = t.bgra;\n",
        Channels::Srgba => {
            "t.rgb = mix(1.055 * pow(t.rgb, vec3(1.0 / 2.4)) - 0.055, 12.92 * t.rgb, \
             lessThan(t.rgb, vec3(0.0031308)));\n"
        }
        _ => "",
    };
    let mut offset = 0;
    for (index, width) in format.widths().into_iter().enumerate() {
        let mask = u32::MAX >> (32 - width);
        let bits = match format.number {
            Number::Unorm => format!("uint(round(t[{index}] * {mask}.0))"),
            Number::Snorm => format!("uint(int(round(t[{index}] * {}.0)))", mask >> 1),
            Number::Int | Number::Uint => format!("uint(t[{index}])"),
            Number::Float if width == 16 => format!("packHalf2x16(vec2(t[{index}], 0))"),
            Number::Float => format!("floatBitsToUint(t[{index}])"),
        };
        let _ = writeln!(text, "words[{}] |= ({bits} & {mask}u) << {}u;", offset / 32, offset % 32);
        offset += width;
    }
    text + "}\n"
}
