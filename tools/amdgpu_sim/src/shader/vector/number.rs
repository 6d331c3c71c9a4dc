//! What the three floating-point formats have in common.

use super::lanes::{Half, Input, Output};

/// Sums, products, quotients and roots are right when made in `f64` and rounded again.
pub trait Float: Input + Output {
    const FRACTION_BITS: u32;
    const SIGN: u64 = 1 << (size_of::<Self>() * 8 - 1);
    /// The biased exponent of infinity.
    const TOP_EXPONENT: i32 = ((Self::SIGN - 1) >> Self::FRACTION_BITS) as i32;
    const QUIET: u64 = 1 << (Self::FRACTION_BITS - 1);

    fn bits(self) -> u64;
    fn with_bits(bits: u64) -> Self;
    fn wide(self) -> f64;
    fn narrow(value: f64) -> Self;

    #[inline(always)]
    fn fma(self, b: Self, c: Self) -> Self {
        Self::narrow(self.wide().mul_add(b.wide(), c.wide()))
    }

    #[inline(always)]
    fn exponent(self) -> i32 {
        ((self.bits() & !Self::SIGN) >> Self::FRACTION_BITS) as i32
    }

    #[inline(always)]
    fn is_negative(self) -> bool {
        self.bits() & Self::SIGN != 0
    }

    #[inline(always)]
    fn is_signalling(self) -> bool {
        self.wide().is_nan() && self.bits() & Self::QUIET == 0
    }

    #[inline(always)]
    fn quieted(self) -> Self {
        Self::with_bits(self.bits() | Self::QUIET)
    }

    #[inline(always)]
    fn flushed(self) -> Self {
        if self.exponent() == 0 { Self::with_bits(self.bits() & Self::SIGN) } else { self }
    }
}

impl Float for Half {
    const FRACTION_BITS: u32 = 10;

    fn bits(self) -> u64 {
        self.0.into()
    }

    fn with_bits(bits: u64) -> Self {
        Half(bits as u16)
    }

    fn wide(self) -> f64 {
        half::f16::from_bits(self.0).to_f64()
    }

    /// Rounds to odd first, so that going through `f32` changes nothing.
    fn narrow(value: f64) -> Self {
        const DROPPED: u64 = (1 << 29) - 1;
        let sticky = if value.to_bits() & DROPPED == 0 { 0 } else { DROPPED + 1 };
        Half(
            half::f16::from_f32(f64::from_bits(value.to_bits() & !DROPPED | sticky) as f32)
                .to_bits(),
        )
    }
}

macro_rules! native_float {
    ($type:ty, $bits:ty) => {
        impl Float for $type {
            const FRACTION_BITS: u32 = <$type>::MANTISSA_DIGITS - 1;

            #[inline(always)]
            fn bits(self) -> u64 {
                self.to_bits().into()
            }

            #[inline(always)]
            fn with_bits(bits: u64) -> Self {
                Self::from_bits(bits as $bits)
            }

            #[inline(always)]
            fn wide(self) -> f64 {
                self.into()
            }

            #[inline(always)]
            fn narrow(value: f64) -> Self {
                value as $type
            }

            #[inline(always)]
            fn fma(self, b: Self, c: Self) -> Self {
                self.mul_add(b, c)
            }
        }
    };
}

native_float!(f32, u32);
native_float!(f64, u64);
