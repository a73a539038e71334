//! The kernels that can make each kind of product, and which of them suits a size when nothing has been tuned.

use amdil::{Device, Kernel, Limits, bf16, f16};

use super::cpu::{self, double_panels_description, single_panels_description};
use super::gpu::*;
use super::pipeline::{half_pipeline_description, half_pipeline_to_single_description};
use crate::blas::fits_the_largest_kernels;
use crate::number::Number;
use crate::{Family, Result, Triangle};

pub type Description = fn() -> amdil::Result<&'static Kernel>;

#[derive(Debug)]
pub struct Variant {
    pub family: Family,
    /// The rows and columns of C that a group makes on a GPU, and that a CPU keeps in registers.
    pub tile: [usize; 2],
    /// On a GPU, its speed beside the others, and the steps along k that starting and ending a tile are worth.
    speed: usize,
    overhead: usize,
    /// With matrix units, one for each way that the lines of A and of B can run.
    kernels: &'static [Description],
    /// The same as pipelines, if there are any for its tile. They are taken where they can be.
    pub pipelines: &'static [Description],
}

impl Variant {
    pub fn uses_matrix_units(&self) -> bool {
        self.family == Family::MatrixUnits
    }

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

    /// Finding out means checking the kernel, which takes time, so a device with room for any is not asked about.
    fn lacks_lds(&self, limits: &Limits) -> bool {
        limits.lds_bytes < 48 << 10 && self.kernel([false; 2]).is_ok_and(|kernel| kernel.lds_bytes() > limits.lds_bytes)
    }

    /// Whether its sums alone take more than 64 registers in each of a group's 128 work-items.
    fn is_among_the_largest(&self, sum_bytes: usize) -> bool {
        let registers = self.tile[0] * self.tile[1] * sum_bytes / (128 * size_of::<u32>());
        self.family == Family::Gpu && registers > 64
    }

    /// Lower is better. A GPU takes as long as the unit that has the most tiles.
    pub fn cost<Sum>(&self, device: &Device, [m, n, k]: [usize; 3], triangle: Option<Triangle>) -> u128 {
        let limits = device.limits();
        let [rows, columns] = self.tile;
        let may_spill = self.is_among_the_largest(size_of::<Sum>()) && !fits_the_largest_kernels(device);
        if may_spill || self.lacks_lds(limits) {
            return u128::MAX;
        }
        if self.family == Family::Cpu {
            return rows.abs_diff(cpu::tile::<f32>(limits.vector_bytes as usize)[0]) as u128;
        }
        let busiest = self.groups([m, n], triangle).div_ceil(limits.compute_units as usize);
        (busiest * rows * columns) as u128 * (k + self.overhead) as u128 / self.speed as u128
    }
}

/// A type that products of `T`s are stored as.
pub trait Product<T>: Number {
    const VARIANTS: &[Variant];
}

macro_rules! variant {
    (Cpu $kernel:ident<$output:ty, $bytes:literal> $sum:ty) => {
        Variant {
            family: Family::Cpu,
            tile: cpu::tile::<$sum>($bytes),
            speed: 1,
            overhead: 0,
            kernels: &[$kernel::<$output, $bytes>],
            pipelines: &[],
        }
    };
    (Gpu $kernel:ident<$($ty:ty)?> $rows:literal x $columns:literal, $speed:literal, $overhead:literal) => {
        Variant {
            family: Family::Gpu,
            tile: [$rows, $columns],
            speed: $speed,
            overhead: $overhead,
            kernels: &[$kernel::<$($ty,)? $rows, $columns>],
            pipelines: &[],
        }
    };
    (MatrixUnits $kernel:ident<$($ty:ty)?> $rows:literal x $columns:literal, $speed:literal, $overhead:literal) => {
        Variant {
            family: Family::MatrixUnits,
            tile: [$rows, $columns],
            speed: $speed,
            overhead: $overhead,
            kernels: &[
                $kernel::<$($ty,)? false, false, $columns>,
                $kernel::<$($ty,)? false, true, $columns>,
                $kernel::<$($ty,)? true, false, $columns>,
                $kernel::<$($ty,)? true, true, $columns>,
            ],
            pipelines: &[],
        }
    };
    ($variant:expr, or $pipeline:ident<$ty:ty>) => {
        Variant {
            pipelines: &[
                $pipeline::<$ty, false, false>,
                $pipeline::<$ty, false, true>,
                $pipeline::<$ty, true, false>,
                $pipeline::<$ty, true, true>,
            ],
            ..$variant
        }
    };
}

macro_rules! single_sums {
    ($($factor:ty => $output:ty $(, $blocks:ident, $pipeline:ident)?;)*) => {$(
        impl Product<$factor> for $output {
            const VARIANTS: &[Variant] = &[
                variant!(Cpu single_panels_description<$output, 32> f32),
                variant!(Cpu single_panels_description<$output, 64> f32),
                variant!(Gpu single_tiles_description<$output> 64 x 64, 44, 16),
                variant!(Gpu single_tiles_description<$output> 64 x 128, 48, 24),
                variant!(Gpu single_tiles_description<$output> 128 x 64, 47, 24),
                variant!(Gpu single_tiles_description<$output> 128 x 128, 50, 48),
                $(
                    variant!(MatrixUnits $blocks<$factor> 64 x 128, 520, 512),
                    variant!(MatrixUnits $blocks<$factor> 128 x 192, 680, 512),
                    variant!(variant!(MatrixUnits $blocks<$factor> 128 x 256, 730, 512), or $pipeline<$factor>),
                )?
            ];
        }
    )*};
}

single_sums! {
    f32 => f32;
    bf16 => bf16, half_blocks_description, half_pipeline_description;
    f16 => f16, half_blocks_description, half_pipeline_description;
    bf16 => f32, half_blocks_to_single_description, half_pipeline_to_single_description;
    f16 => f32, half_blocks_to_single_description, half_pipeline_to_single_description;
}

impl Product<f64> for f64 {
    const VARIANTS: &[Variant] = &[
        variant!(Cpu double_panels_description<f64, 32> f64),
        variant!(Cpu double_panels_description<f64, 64> f64),
        variant!(Gpu double_tiles_description<> 64 x 64, 22, 16),
        variant!(Gpu double_tiles_description<> 128 x 64, 25, 32),
        variant!(MatrixUnits double_fragments_description<> 64 x 64, 52, 48),
        variant!(MatrixUnits double_fragments_description<> 128 x 128, 56, 140),
    ];
}

/// Those of `family`, or those of any GPU if matrix units do not take the type.
pub fn of<T, C: Product<T>>(family: Family) -> impl Iterator<Item = &'static Variant> {
    let has = |family| C::VARIANTS.iter().any(|variant| variant.family == family);
    let family = if has(family) { family } else { Family::Gpu };
    C::VARIANTS.iter().filter(move |variant| variant.family == family)
}
