//! Turns a function of one lane's values into a loop over a wave.

use crate::join;
use crate::shader::wave::Row;

/// The type of an operand or result.
#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    /// A bit of a lane mask.
    Flag,
    Integer {
        bits: u32,
        signed: bool,
    },
    Float {
        bits: u32,
    },
}

impl Kind {
    pub fn bits(self) -> u32 {
        match self {
            Kind::Flag => 1,
            Kind::Integer { bits, .. } | Kind::Float { bits } => bits,
        }
    }
}

/// The low and high words of an operand.
pub type Rows = [Row; 2];

#[repr(align(32))]
pub struct Results {
    pub rows: Rows,
    pub flags: Row,
}

impl Default for Results {
    fn default() -> Self {
        Results { rows: [[0; 64]; 2], flags: [0; 64] }
    }
}

pub trait Input: Copy + 'static {
    const KIND: Kind;
    fn get(rows: &Rows, lane: usize) -> Self;
}

pub trait Output: 'static {
    const VALUE: Option<Kind>;
    const HAS_FLAG: bool = false;
    fn put(self, results: &mut Results, lane: usize);
}

#[derive(Clone, Copy)]
pub struct Half(pub u16);

macro_rules! lane_types {
    ($($type:ty: $kind:expr, $from_bits:expr, $to_bits:expr;)*) => {$(
        impl Input for $type {
            const KIND: Kind = $kind;
            #[inline(always)]
            fn get(rows: &Rows, lane: usize) -> Self {
                let from_bits: fn(u64) -> Self = $from_bits;
                from_bits(join(rows[0][lane], rows[1][lane]))
            }
        }

        impl Output for $type {
            const VALUE: Option<Kind> = Some($kind);
            #[inline(always)]
            fn put(self, results: &mut Results, lane: usize) {
                let to_bits: fn(Self) -> u64 = $to_bits;
                results.rows[0][lane] = to_bits(self) as u32;
                if size_of::<Self>() == 8 {
                    results.rows[1][lane] = (to_bits(self) >> 32) as u32;
                }
            }
        }
    )*};
}

lane_types! {
    u16: Kind::Integer { bits: 16, signed: false }, |b| b as u16, |v| v.into();
    i16: Kind::Integer { bits: 16, signed: true }, |b| b as i16, |v| (v as u16).into();
    u32: Kind::Integer { bits: 32, signed: false }, |b| b as u32, |v| v.into();
    i32: Kind::Integer { bits: 32, signed: true }, |b| b as i32, |v| v as u64;
    u64: Kind::Integer { bits: 64, signed: false }, |b| b, |v| v;
    i64: Kind::Integer { bits: 64, signed: true }, |b| b as i64, |v| v as u64;
    Half: Kind::Float { bits: 16 }, |b| Half(b as u16), |v| v.0.into();
    f32: Kind::Float { bits: 32 }, |b| f32::from_bits(b as u32), |v| v.to_bits().into();
    f64: Kind::Float { bits: 64 }, f64::from_bits, f64::to_bits;
}

impl Input for bool {
    const KIND: Kind = Kind::Flag;
    #[inline(always)]
    fn get(rows: &Rows, lane: usize) -> Self {
        rows[0][lane] != 0
    }
}

impl Output for bool {
    const VALUE: Option<Kind> = None;
    const HAS_FLAG: bool = true;
    #[inline(always)]
    fn put(self, results: &mut Results, lane: usize) {
        results.flags[lane] = self.into();
    }
}

impl<T: Output> Output for (T, bool) {
    const VALUE: Option<Kind> = T::VALUE;
    const HAS_FLAG: bool = true;
    #[inline(always)]
    fn put(self, results: &mut Results, lane: usize) {
        self.0.put(results, lane);
        self.1.put(results, lane);
    }
}

/// Computes the first so many lanes, whether they are active or not.
type Loop = dyn Fn([&Rows; 4], &mut Results, usize);

pub struct Function {
    pub inputs: Vec<Kind>,
    pub value: Option<Kind>,
    pub has_flag: bool,
    pub run: Box<Loop>,
}

/// Compiles `body` a second time for the host's wider vectors and fused multiply-add.
#[inline(always)]
pub fn vectorized<A, B>(a: A, b: &mut B, body: impl FnOnce(A, &mut B)) {
    #[cfg(target_arch = "x86_64")]
    {
        // As a parameter, `b` is known to overlap nothing.
        #[target_feature(enable = "avx2,fma")]
        fn with_avx2<A, B>(a: A, b: &mut B, body: impl FnOnce(A, &mut B)) {
            body(a, b);
        }
        if is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma") {
            // SAFETY: the processor has the features.
            return unsafe { with_avx2(a, b, body) };
        }
    }
    body(a, b);
}

/// Functions of one to four inputs.
pub trait PerLane<Signature> {
    fn over_lanes(self) -> Function;
}

macro_rules! per_lane {
    ($($input:ident $index:literal),*) => {
        impl<F, R: Output, $($input: Input),*> PerLane<fn($($input),*) -> R> for F
        where
            F: Fn($($input),*) -> R + 'static,
        {
            fn over_lanes(self) -> Function {
                let run = Box::new(move |inputs: [&Rows; 4], results: &mut Results, count: usize| {
                    vectorized(inputs, results, #[inline(always)] |inputs, results| {
                        for lane in 0..count.min(64) {
                            self($($input::get(inputs[$index], lane)),*).put(results, lane);
                        }
                    })
                });
                Function { inputs: vec![$($input::KIND),*], value: R::VALUE, has_flag: R::HAS_FLAG, run }
            }
        }
    };
}

per_lane!(A 0);
per_lane!(A 0, B 1);
per_lane!(A 0, B 1, C 2);
per_lane!(A 0, B 1, C 2, D 3);

pub fn op<Signature>(function: impl PerLane<Signature>) -> Function {
    function.over_lanes()
}
