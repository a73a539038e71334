//! The kernels that can make each kind of product.

use amdil::{Kernel, bf16, f16};

use super::cpu::{self, *};
use super::gpu::*;
use super::pipeline::{half_pipeline_description, half_pipeline_to_single_description};
use crate::number::Number;
use crate::{Family, Result, Triangle};

pub type Description = fn() -> amdil::Result<&'static Kernel>;

/// How a variant gets its factors, and what it multiplies them with.
#[derive(Clone, Copy, Debug)]
pub enum Method {
    /// On a CPU, from copies of both that earlier launches have packed.
    Panels,
    /// On a CPU, from blocks that each core packs for itself.
    Blocks,
    /// On a GPU, element by element from where they are.
    Direct,
    /// The same, for large tiles and by matrix units where there are those.
    Loose,
    /// The same two 16-bit elements at a time, if the lines are whole aligned pairs.
    Pairs,
    /// By `FMA`, from aligned lines of the sums' type that run across k.
    Lanes,
    /// By matrix units, from aligned lines that run either way.
    Units,
    /// The same by tile copies, from where they are.
    Pipeline,
}

#[derive(Debug)]
pub struct Variant {
    pub family: Family,
    pub method: Method,
    /// The rows and columns of C that a group makes on a GPU, and that a CPU keeps in registers.
    pub tile: [usize; 2],
    /// How far along k it goes between two barriers, or in one pass.
    pub depth: usize,
    /// Its TFLOPS on an H200 with an endless k, and the steps along k that starting and ending a tile are worth. Those
    /// of the families `Mma` and `SquareMma` are estimates.
    pub speed: usize,
    pub overhead: usize,
    /// With matrix units, one for each way that the lines of A and of B can run.
    kernels: &'static [Description],
}

impl Variant {
    pub fn kernel(&self, is_along_k: [bool; 2]) -> Result<&'static Kernel> {
        Ok(self.kernels[(2 * usize::from(is_along_k[0]) + usize::from(is_along_k[1])) % self.kernels.len()]()?)
    }

    /// The groups that a GPU's kernel takes for an `m` × `n` C.
    pub fn groups(&self, [m, n]: [usize; 2], triangle: Option<Triangle>) -> usize {
        let ([rows, columns], down, across) = (self.tile, m.div_ceil(self.tile[0]), n.div_ceil(self.tile[1]));
        let Some(triangle) = triangle.filter(|_| m == n) else { return down * across };
        let in_row = |row: usize| match triangle {
            Triangle::Lower => ((row + 1) * rows).div_ceil(columns).min(across),
            Triangle::Upper => across - row * rows / columns,
        };
        let pairs = 0..down.div_ceil(2);
        pairs.len() * pairs.map(|row| in_row(row) + in_row(down - 1 - row)).max().unwrap_or(0)
    }
}

/// The rows and columns of a tile that a kernel's parameter gives as 128_064, or the like.
pub const fn sides_of(tile: usize) -> [usize; 2] {
    [tile / 1000, tile % 1000]
}

/// A type that products of `T`s are stored as.
pub trait Product<T>: Number {
    const VARIANTS: &[Variant];
    /// The same variants in the same order, for a C that has the type of the sums.
    const SUM_VARIANTS: &[Variant];
    /// What makes C of the sums of the parts along k.
    const JOIN: Description;
}

macro_rules! variant {
    (Cpu $method:ident $kernel:ident<$($ty:ty),*; $bytes:literal> $sum:ty) => {
        Variant {
            family: Family::Cpu,
            method: Method::$method,
            tile: cpu::tile::<$sum>($bytes),
            depth: BLOCK_DEPTH,
            speed: 1,
            overhead: 0,
            kernels: &[$kernel::<$($ty,)* $bytes>],
        }
    };
    (Direct $kernel:ident<$ty:ty> $rows:literal x $columns:literal, $singles:expr, $doubles:expr) => {
        Variant {
            family: Family::Gpu,
            method: Method::Direct,
            tile: [$rows, $columns],
            depth: 1024 / usize::isqrt($rows * $columns),
            speed: if size_of::<$ty>() == 8 { $doubles.0 } else { $singles.0 },
            overhead: if size_of::<$ty>() == 8 { $doubles.1 } else { $singles.1 },
            kernels: &[$kernel::<$ty, { 100 * $rows + $columns }>],
        }
    };
    (Shallow $ty:ty, $speed:literal, $overhead:literal) => {
        Variant {
            family: Family::Gpu,
            method: Method::Direct,
            tile: [128 / size_of::<$ty>(), SHALLOW_COLUMNS],
            depth: SHALLOW_DEPTH,
            speed: $speed,
            overhead: $overhead,
            kernels: &[shallow_description::<$ty>],
        }
    };
    (Pairs $($rest:tt)*) => {
        Variant { method: Method::Pairs, ..variant!(Loose $($rest)*) }
    };
    (Loose $family:ident $kernel:expr, $tile:expr, $depth:literal, $speed:literal, $overhead:literal) => {
        Variant {
            family: Family::$family,
            method: Method::Loose,
            tile: $tile,
            depth: $depth,
            speed: $speed,
            overhead: $overhead,
            kernels: &[$kernel],
        }
    };
    (Lanes $kernel:ident<$($ty:ty)?> $rows:literal x $columns:literal, $speed:literal, $overhead:literal) => {
        Variant {
            family: Family::Gpu,
            method: Method::Lanes,
            tile: [$rows, $columns],
            depth: 8,
            speed: $speed,
            overhead: $overhead,
            kernels: &[$kernel::<$($ty,)? $rows, $columns>],
        }
    };
    (Pipeline $kernel:ident<$ty:ty; $tile:literal>, $speed:literal, $overhead:literal) => {
        Variant {
            method: Method::Pipeline,
            ..variant!(MatrixUnits $kernel<$ty; $tile> sides_of($tile), 64, $speed, $overhead)
        }
    };
    ($family:ident $kernel:ident<$($ty:ty)? $(; $last:literal)?> $tile:expr, $depth:literal, $speed:literal, $overhead:literal) => {
        Variant {
            family: Family::$family,
            method: Method::Units,
            tile: $tile,
            depth: $depth,
            speed: $speed,
            overhead: $overhead,
            kernels: &[
                $kernel::<$($ty,)? false, false, $($last)?>,
                $kernel::<$($ty,)? false, true, $($last)?>,
                $kernel::<$($ty,)? true, false, $($last)?>,
                $kernel::<$($ty,)? true, true, $($last)?>,
            ],
        }
    };
}

/// The `others`, and then the variants of a direct `kernel`. Each has a speed and an overhead for `f32` sums, and for `f64`.
macro_rules! with_direct {
    ($kernel:ident<$ty:ty>, $($others:expr),* $(,)?) => {
        &[
            $($others,)*
            variant!(Direct $kernel<$ty> 4 x 4, (6, 526), (3, 1000)),
            variant!(Direct $kernel<$ty> 4 x 64, (11, 28), (6, 116)),
            variant!(Direct $kernel<$ty> 64 x 4, (11, 28), (6, 116)),
            variant!(Direct $kernel<$ty> 16 x 16, (13, 50), (12, 70)),
            variant!(Direct $kernel<$ty> 16 x 64, (24, 18), (14, 36)),
            variant!(Direct $kernel<$ty> 64 x 16, (24, 18), (14, 36)),
            variant!(Direct $kernel<$ty> 32 x 32, (26, 23), (8, 18)),
            variant!(Direct $kernel<$ty> 64 x 64, (31, 4), (20, 14)),
        ]
    };
}

macro_rules! single_sums {
    ($($factor:ty => $output:ty, $direct:ident $([$singles:ident])? $(, $blocks:ident, $waves:ident, $pipeline:ident, $loose:ident, $pairs:ident)? $({$squares:ident})?;)*) => {$(
        impl Product<$factor> for $output {
            const VARIANTS: &[Variant] = with_direct!(
                $direct<$factor>,
                variant!(Cpu Panels single_panels_description<$output; 32> f32),
                variant!(Cpu Panels single_panels_description<$output; 64> f32),
                variant!(Cpu Blocks single_blocks_description<$factor, $output; 32> f32),
                variant!(Cpu Blocks single_blocks_description<$factor, $output; 64> f32),
                variant!(Lanes single_tiles_description<$output> 64 x 64, 46, 39),
                variant!(Lanes single_tiles_description<$output> 64 x 128, 48, 28),
                variant!(Lanes single_tiles_description<$output> 128 x 64, 47, 27),
                variant!(Lanes single_tiles_description<$output> 128 x 128, 50, 36),
                $(
                    variant!(Loose Gpu $singles::<32_128>, sides_of(32_128), 8, 34, 28),
                    variant!(Loose Gpu $singles::<128_032>, sides_of(128_032), 8, 34, 28),
                    variant!(Loose Gpu $singles::<64_064>, sides_of(64_064), 8, 37, 28),
                    variant!(Loose Gpu $singles::<64_128>, sides_of(64_128), 8, 41, 24),
                    variant!(Loose Gpu $singles::<128_064>, sides_of(128_064), 8, 41, 24),
                    variant!(Loose Gpu $singles::<128_128>, sides_of(128_128), 8, 44, 32),
                    variant!(Shallow f32, 15, 4),
                )?
                $(
                    variant!(Mma $blocks<$factor; 128> [64, 128], 64, 220, 256),
                    variant!(Mma $waves<$factor> [128, 128], 64, 400, 256),
                    variant!(MatrixUnits $blocks<$factor; 128> [64, 128], 64, 520, 495),
                    variant!(MatrixUnits $blocks<$factor; 192> [128, 192], 64, 680, 512),
                    variant!(MatrixUnits $blocks<$factor; 256> [128, 256], 64, 758, 563),
                    variant!(Pipeline $pipeline<$factor; 64_128>, 520, 300),
                    variant!(Pipeline $pipeline<$factor; 128_064>, 520, 300),
                    variant!(Pipeline $pipeline<$factor; 128_128>, 650, 300),
                    variant!(Pipeline $pipeline<$factor; 128_256>, 760, 400),
                    variant!(Loose Mma $loose::<$factor, 16_064>, sides_of(16_064), 64, 45, 30),
                    variant!(Loose Mma $loose::<$factor, 64_016>, sides_of(64_016), 64, 45, 30),
                    variant!(Loose Mma $loose::<$factor, 32_032>, sides_of(32_032), 32, 60, 30),
                    variant!(Loose Mma $loose::<$factor, 64_064>, sides_of(64_064), 64, 113, 87),
                    variant!(Loose Mma $loose::<$factor, 128_128>, sides_of(128_128), 32, 200, 100),
                    variant!(Loose MatrixUnits $loose::<$factor, 16_064>, sides_of(16_064), 64, 45, 30),
                    variant!(Loose MatrixUnits $loose::<$factor, 64_016>, sides_of(64_016), 64, 45, 30),
                    variant!(Loose MatrixUnits $loose::<$factor, 32_032>, sides_of(32_032), 32, 60, 30),
                    variant!(Loose MatrixUnits $loose::<$factor, 64_064>, sides_of(64_064), 64, 113, 87),
                    variant!(Loose MatrixUnits $loose::<$factor, 128_128>, sides_of(128_128), 32, 200, 100),
                    variant!(Pairs Mma $pairs::<$factor, 16_064>, sides_of(16_064), 64, 70, 40),
                    variant!(Pairs Mma $pairs::<$factor, 64_016>, sides_of(64_016), 64, 70, 40),
                    variant!(Pairs Mma $pairs::<$factor, 64_064>, sides_of(64_064), 64, 170, 100),
                    variant!(Pairs Mma $pairs::<$factor, 128_128>, sides_of(128_128), 32, 280, 120),
                    variant!(Pairs MatrixUnits $pairs::<$factor, 16_064>, sides_of(16_064), 64, 70, 40),
                    variant!(Pairs MatrixUnits $pairs::<$factor, 64_016>, sides_of(64_016), 64, 70, 40),
                    variant!(Pairs MatrixUnits $pairs::<$factor, 64_064>, sides_of(64_064), 64, 170, 100),
                    variant!(Pairs MatrixUnits $pairs::<$factor, 128_128>, sides_of(128_128), 32, 280, 120),
                )?
                $(variant!(SquareMma $squares<$output> [128, 128], 32, 250, 192),)?
            );
            const SUM_VARIANTS: &[Variant] = <f32 as Product<$factor>>::VARIANTS;
            const JOIN: Description = join_singles_description::<$output>;
        }
    )*};
}

single_sums! {
    f32 => f32, direct_description [single_loose_description];
    bf16 => bf16, half_direct_description, half_blocks_description, half_waves_description, half_pipeline_description,
        half_loose_description, half_pairs_description;
    f16 => f16, half_direct_description, half_blocks_description, half_waves_description, half_pipeline_description,
        half_loose_description, half_pairs_description
        {half_squares_description};
    bf16 => f32, half_direct_to_single_description, half_blocks_to_single_description,
        half_waves_to_single_description, half_pipeline_to_single_description, half_loose_to_single_description, half_pairs_to_single_description;
    f16 => f32, half_direct_to_single_description, half_blocks_to_single_description,
        half_waves_to_single_description, half_pipeline_to_single_description, half_loose_to_single_description, half_pairs_to_single_description
        {half_squares_description};
}

impl Product<f64> for f64 {
    const VARIANTS: &[Variant] = with_direct!(
        direct_description<f64>,
        variant!(Cpu Panels double_panels_description<f64; 32> f64),
        variant!(Cpu Panels double_panels_description<f64; 64> f64),
        variant!(Cpu Blocks double_blocks_description<f64; 32> f64),
        variant!(Cpu Blocks double_blocks_description<f64; 64> f64),
        variant!(Lanes double_tiles_description<> 64 x 64, 22, 16),
        variant!(Lanes double_tiles_description<> 128 x 64, 25, 32),
        variant!(MatrixUnits double_fragments_description<; 64_064> sides_of(64_064), 16, 52, 53),
        variant!(MatrixUnits double_fragments_description<; 128_128> sides_of(128_128), 16, 68, 104),
        variant!(Loose MatrixUnits double_loose_description::<16_064>, sides_of(16_064), 16, 25, 30),
        variant!(Loose MatrixUnits double_loose_description::<64_016>, sides_of(64_016), 16, 25, 30),
        variant!(Loose MatrixUnits double_loose_description::<32_032>, sides_of(32_032), 16, 28, 30),
        variant!(Loose MatrixUnits double_loose_description::<32_064>, sides_of(32_064), 16, 36, 30),
        variant!(Loose MatrixUnits double_loose_description::<64_032>, sides_of(64_032), 16, 36, 30),
        variant!(Loose MatrixUnits double_loose_description::<64_064>, sides_of(64_064), 16, 45, 30),
        variant!(Loose MatrixUnits double_loose_description::<128_128>, sides_of(128_128), 16, 60, 86),
        variant!(Shallow f64, 10, 4),
    );
    const SUM_VARIANTS: &[Variant] = Self::VARIANTS;
    const JOIN: Description = join_doubles_description;
}

/// The numbers of those of `family`. Every family of GPUs has the direct ones, and those by `FMA` if its matrix units do
/// not take the type.
pub fn of(all: &[Variant], family: Family) -> impl Iterator<Item = usize> {
    let own = if all.iter().any(|variant| variant.family == family) { family } else { Family::Gpu };
    let is_for_all = move |variant: &Variant| family != Family::Cpu && matches!(variant.method, Method::Direct);
    (0..all.len()).filter(move |&number| all[number].family == own || is_for_all(&all[number]))
}
