//! Images and samplers.

use spirv::{AccessQualifier, Dim, ImageOperands, Op};
use trefoil_llvm::{Type, Value};

use super::instruction::Instruction;
use super::library::{Argument, named, signed};
use super::site::{Emitted, Site, element_bits, is_float};
use super::types::opaque;
use super::{Result, require};

/// OpenCL C's values of the first channel order and the first channel type. SPIR-V's are zero.
const CLK_R: i32 = 0x10b0;
const CLK_SNORM_INT8: i32 = 0x10d0;
const CLK_FILTER_NEAREST: u32 = 0x10;

#[derive(Clone, Copy)]
pub struct ImageType {
    /// OpenCL C's, without the `_t`.
    pub name: &'static str,
    pub access: AccessQualifier,
    dim: Dim,
    is_depth: bool,
    is_array: bool,
    is_multisample: bool,
}

impl ImageType {
    pub fn new(ty: Instruction<'_>) -> Result<Self> {
        require(ty.op == Op::TypeImage, "an operand is not an image")?;
        let is_multisample = ty.word(4)? != 0;
        let (dim, is_depth, is_array) =
            (ty.choice(1, Dim::from_u32)?, ty.word(2)? == 1, ty.word(3)? == 1);
        let name = match (dim, is_array, is_depth) {
            (Dim::Dim2D, false, false) if is_multisample => "image2d_msaa",
            (Dim::Dim2D, true, false) if is_multisample => "image2d_array_msaa",
            (Dim::Dim2D, false, true) if is_multisample => "image2d_msaa_depth",
            (Dim::Dim2D, true, true) if is_multisample => "image2d_array_msaa_depth",
            _ if is_multisample => return Err("only 2D images have samples".into()),
            (Dim::Dim1D, false, false) => "image1d",
            (Dim::Dim1D, true, false) => "image1d_array",
            (Dim::DimBuffer, false, false) => "image1d_buffer",
            (Dim::Dim2D, false, false) => "image2d",
            (Dim::Dim2D, true, false) => "image2d_array",
            (Dim::Dim2D, false, true) => "image2d_depth",
            (Dim::Dim2D, true, true) => "image2d_array_depth",
            (Dim::Dim3D, false, false) => "image3d",
            _ => return Err("OpenCL has no such image".into()),
        };
        let access = ty.choice(7, AccessQualifier::from_u32)?;
        Ok(Self { name, access, dim, is_depth, is_array, is_multisample })
    }

    pub fn ty(self) -> Type {
        let numbers = [
            self.dim as u32,
            self.is_depth.into(),
            self.is_array.into(),
            self.is_multisample.into(),
            0,
            0,
            self.access as u32,
        ];
        Type::opaque("spirv.Image", &[Type::void()], &numbers)
    }

    fn dimensions(self) -> usize {
        match self.dim {
            Dim::Dim3D => 3,
            Dim::Dim2D => 2,
            _ => 1,
        }
    }

    pub fn argument(self, image: Value) -> Argument {
        let access = ["ro", "wo", "rw"][self.access as usize];
        named(image, &format!("ocl_{}_{access}", self.name))
    }

    /// What OpenCL C reads and writes, for texels of these components.
    fn color(self, texel: Type) -> Type {
        if self.is_depth { texel.element() } else { texel.element().vector(4) }
    }
}

impl Site<'_> {
    pub fn image(&self) -> Emitted {
        let image_type = || ImageType::new(self.type_of(0)?);
        let query = |name: &str, result| {
            self.call(
                &format!("get_image_{name}"),
                result,
                &[image_type()?.argument(self.operand(0)?)],
            )
        };
        let int = Type::int(32);
        Ok(Some(match self.op() {
            Op::SampledImage => self.construct(self.result()?, &self.operands_from(0)?)?,
            Op::Image => self.extract(self.operand(0)?, 0)?,
            Op::ImageRead => self.read_image(image_type()?, self.operand(0)?, None)?,
            Op::ImageSampleExplicitLod => {
                let (both, ty) = (self.operand(0)?, self.type_of(0)?.id);
                let ty = self.reader.expect(ty, Op::TypeSampledImage)?.word(0)?;
                let ty = ImageType::new(self.reader.definition(ty)?)?;
                self.read_image(ty, self.extract(both, 0)?, Some(self.extract(both, 1)?))?
            }
            Op::ImageWrite => {
                let (ty, texel) = (image_type()?, self.operand(2)?);
                let (suffix, is_signed) = self.texel_kind(texel.ty(), 3);
                let color = signed(self.with_length(texel, ty.color(texel.ty()))?, is_signed)?;
                let arguments = [ty.argument(self.operand(0)?), self.coordinates(ty)?, color];
                self.call(&format!("write_image{suffix}"), Type::void(), &arguments)?
            }
            Op::ImageQueryFormat => {
                self.b.sub(query("channel_data_type", int)?, Value::i32(CLK_SNORM_INT8))
            }
            Op::ImageQueryOrder => self.b.sub(query("channel_order", int)?, Value::i32(CLK_R)),
            Op::ImageQuerySamples if image_type()?.is_multisample => query("num_samples", int)?,
            Op::ImageQueryLevels | Op::ImageQuerySamples => Value::i32(1),
            Op::ImageQuerySize | Op::ImageQuerySizeLod => {
                let (ty, result) = (image_type()?, self.result()?);
                let sides = ["width", "height", "depth"].into_iter().take(ty.dimensions());
                let layers = ty.is_array.then(|| query("array_size", Type::int(64)));
                let sizes = sides.map(|side| query(side, int)).chain(layers);
                let sizes = sizes.map(|size| self.resize(size?, result.element()));
                self.assemble(result, &sizes.collect::<Result<Vec<_>>>()?)?
            }
            _ => return Ok(None),
        }))
    }

    pub fn constant_sampler(&self) -> Result<Value> {
        let word = |index| self.instruction.word(index);
        let (addressing, normalized, filter) = (word(0)?, word(1)?, word(2)?);
        require(addressing <= 4 && normalized <= 1 && filter <= 1, "OpenCL has no such sampler")?;
        let bits = Value::i32((addressing << 1 | normalized | CLK_FILTER_NEAREST << filter) as i32);
        self.call_plain("__translate_sampler_initializer", opaque("Sampler"), &[bits])
    }

    fn read_image(&self, ty: ImageType, image: Value, sampler: Option<Value>) -> Result<Value> {
        let result = self.reader.sized_type(self.instruction.result_type)?;
        require(element_bits(result) > 0, "its result is not of numbers")?;
        let mut arguments = vec![ty.argument(image)];
        arguments.extend(sampler.map(|sampler| named(sampler, "ocl_sampler")));
        arguments.push(self.coordinates(ty)?);
        if ty.is_multisample {
            // No operand that comes before `Sample` is allowed with it.
            arguments.push(signed(self.int(3)?, true)?);
        }
        let name = format!("read_image{}", self.texel_kind(result, 2).0);
        self.with_length(self.call(&name, ty.color(result), &arguments)?, result)
    }

    /// How the function's name ends, and whether its integers are signed.
    fn texel_kind(&self, texel: Type, operands: usize) -> (&'static str, bool) {
        let operands =
            ImageOperands::from_bits_truncate(self.instruction.word(operands).unwrap_or(0));
        match element_bits(texel) {
            16 if is_float(texel) => ("h", true),
            _ if is_float(texel) => ("f", true),
            _ if operands.contains(ImageOperands::SIGN_EXTEND) => ("i", true),
            _ if operands.contains(ImageOperands::ZERO_EXTEND) => ("ui", false),
            _ => ("_int", true),
        }
    }

    fn coordinates(&self, ty: ImageType) -> Result<Argument> {
        let given = self.operand(1)?;
        require(element_bits(given.ty()) == 32, "its coordinates are not of 32 bits")?;
        let (element, count) = (given.ty().element(), ty.dimensions() + usize::from(ty.is_array));
        let wanted =
            if count == 1 { element } else { element.vector(count.next_power_of_two() as u32) };
        signed(self.with_length(given, wanted)?, true)
    }

    /// Drops components, or adds zeroes.
    fn with_length(&self, value: Value, ty: Type) -> Result<Value> {
        if value.ty() == ty {
            return Ok(value);
        }
        let mut components = self.components(value);
        components.resize(ty.lanes() as usize, ty.element().zero());
        self.assemble(ty, &components)
    }
}
