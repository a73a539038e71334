//! The variants for each pair of types.

use amdil::{bf16, f16};

use super::cost::Figures;
use super::cpu::{self, *};
use super::gpu::*;
use super::pipeline::{half_pipeline_description, half_pipeline_to_single_description};
use super::variants::{Description, Method, Product, Variant, sides_of};
use crate::Family;

/// A row of the tables below. It has the method, the family, the kernel, the tile, the depth, and the four [`Figures`].
macro_rules! variant {
    ($method:ident $family:ident, $kernels:expr, $tile:expr, $depth:expr, $figures:expr) => {
        Variant {
            family: Family::$family,
            method: Method::$method,
            tile: sides_of($tile),
            depth: $depth,
            figures: Figures::new($figures),
            kernels: &$kernels,
        }
    };
}

/// A kernel for each way that the lines of A and of B can run.
macro_rules! each_way {
    ($kernel:ident<$($ty:ty)? $(; $last:literal)?>) => {
        [
            $kernel::<$($ty,)? false, false, $($last)?>,
            $kernel::<$($ty,)? false, true, $($last)?>,
            $kernel::<$($ty,)? true, false, $($last)?>,
            $kernel::<$($ty,)? true, true, $($last)?>,
        ]
    };
}

/// A CPU's variants are not chosen by their figures.
macro_rules! on_cpu {
    ($method:ident $kernel:ident<$($ty:ty),*; $bytes:literal> $sum:ty) => {
        Variant {
            tile: cpu::tile::<$sum>($bytes),
            ..variant!($method Cpu, [$kernel::<$($ty,)* $bytes>], 0, BLOCK_DEPTH, [1; 4])
        }
    };
}

/// It has figures for `f32` sums, and for `f64`.
macro_rules! direct {
    ($kernel:ident<$ty:ty> $rows:literal x $columns:literal, $singles:expr, $doubles:expr) => {
        variant!(
            Direct Gpu,
            [$kernel::<$ty, { 1000 * $rows + $columns }>],
            1000 * $rows + $columns,
            1024 / usize::isqrt($rows * $columns),
            if size_of::<$ty>() == 8 { $doubles } else { $singles }
        )
    };
}

/// The `others`, and then the variants of a direct `kernel`.
macro_rules! with_direct {
    ($kernel:ident<$ty:ty>, $($others:expr),* $(,)?) => {
        &[
            $($others,)*
            direct!($kernel<$ty> 4 x 4, [5, 408, 360, 5], [3, 1018, 490, 3]),
            direct!($kernel<$ty> 4 x 64, [9, 11, 530, 4], [5, 16, 790, 2]),
            direct!($kernel<$ty> 64 x 4, [9, 55, 520, 4], [6, 128, 860, 2]),
            direct!($kernel<$ty> 16 x 16, [15, 53, 350, 4], [9, 72, 540, 2]),
            direct!($kernel<$ty> 16 x 64, [22, 9, 520, 4], [9, 11, 700, 2]),
            direct!($kernel<$ty> 64 x 16, [22, 16, 540, 4], [13, 17, 660, 2]),
            direct!($kernel<$ty> 32 x 32, [23, 1, 570, 7], [11, 8, 860, 4]),
            direct!($kernel<$ty> 64 x 64, [30, 2, 650, 4], [11, 1, 680, 2]),
        ]
    };
}

macro_rules! single_sums {
    ($(
        $factor:ty => $output:ty, $direct:ident
        $([$singles:ident])?
        $(, $blocks:ident, $waves:ident, $pipeline:ident, $loose:ident, $pairs:ident)?
        $({$squares:ident, $small_squares:ident})?;
    )*) => {$(
        impl Product<$factor> for $output {
            const VARIANTS: &[Variant] = with_direct!(
                $direct<$factor>,
                on_cpu!(Panels single_panels_description<$output; 32> f32),
                on_cpu!(Panels single_panels_description<$output; 64> f32),
                on_cpu!(Blocks single_blocks_description<$factor, $output; 32> f32),
                on_cpu!(Blocks single_blocks_description<$factor, $output; 64> f32),
                variant!(Lanes Gpu, [single_tiles_description::<$output, 64, 64>], 64_064, 8, [48, 26, 210, 5]),
                variant!(Lanes Gpu, [single_tiles_description::<$output, 64, 128>], 64_128, 8, [53, 30, 320, 3]),
                variant!(Lanes Gpu, [single_tiles_description::<$output, 128, 64>], 128_064, 8, [51, 28, 320, 3]),
                variant!(Lanes Gpu, [single_tiles_description::<$output, 128, 128>], 128_128, 8, [54, 39, 320, 2]),
                $(
                    variant!(Loose Gpu, [$singles::<32_128>], 32_128, 8, [37, 17, 250, 5]),
                    variant!(Loose Gpu, [$singles::<128_032>], 128_032, 8, [38, 21, 310, 4]),
                    variant!(Loose Gpu, [$singles::<64_064>], 64_064, 8, [42, 21, 230, 5]),
                    variant!(Loose Gpu, [$singles::<64_128>], 64_128, 8, [45, 27, 320, 3]),
                    variant!(Loose Gpu, [$singles::<128_064>], 128_064, 8, [45, 24, 320, 3]),
                    variant!(Loose Gpu, [$singles::<128_128>], 128_128, 8, [47, 33, 320, 2]),
                    variant!(Direct Gpu, [shallow_description::<f32>], 32_128, SHALLOW_DEPTH, [22, 2, 800, 8]),
                )?
                $(
                    variant!(Units Mma, each_way!($blocks<$factor; 128>), 64_128, 64, [220, 256, 400, 1]),
                    variant!(Units Mma, each_way!($waves<$factor>), 128_128, 64, [400, 256, 400, 1]),
                    variant!(Units MatrixUnits, each_way!($blocks<$factor; 128>), 64_128, 64, [786, 428, 280, 2]),
                    variant!(Units MatrixUnits, each_way!($blocks<$factor; 192>), 128_192, 64, [870, 426, 280, 1]),
                    variant!(Units MatrixUnits, each_way!($blocks<$factor; 256>), 128_256, 64, [870, 389, 280, 1]),
                    variant!(Pipeline MatrixUnits, each_way!($pipeline<$factor; 64_128>), 64_128, 64, [880, 199, 100, 1]),
                    variant!(Pipeline MatrixUnits, each_way!($pipeline<$factor; 128_064>), 128_064, 64, [880, 235, 100, 1]),
                    variant!(Pipeline MatrixUnits, each_way!($pipeline<$factor; 128_256>), 128_256, 64, [880, 162, 100, 1]),
                    variant!(Loose Mma, [$loose::<$factor, 16_064>], 16_064, 64, [49, 12, 620, 6]),
                    variant!(Loose Mma, [$loose::<$factor, 64_016>], 64_016, 64, [48, 10, 610, 6]),
                    variant!(Loose Mma, [$loose::<$factor, 32_032>], 32_032, 32, [59, 17, 590, 12]),
                    variant!(Loose Mma, [$loose::<$factor, 64_064>], 64_064, 64, [108, 31, 810, 3]),
                    variant!(Loose Mma, [$loose::<$factor, 128_128>], 128_128, 32, [133, 61, 460, 1]),
                    variant!(Pairs Mma, [$pairs::<$factor, 16_064>], 16_064, 64, [80, 29, 500, 7]),
                    variant!(Pairs Mma, [$pairs::<$factor, 64_016>], 64_016, 64, [80, 29, 530, 9]),
                    variant!(Pairs Mma, [$pairs::<$factor, 64_064>], 64_064, 64, [164, 52, 620, 4]),
                )?
                $(
                    variant!(Units SquareMma, each_way!($small_squares<$output>), 64_064, 32, [170, 96, 400, 5]),
                    variant!(Units SquareMma, each_way!($squares<$output; 1>), 128_128, 32, [230, 192, 600, 2]),
                    variant!(Units SquareMma, each_way!($squares<$output; 2>), 128_128, 32, [245, 192, 600, 2]),
                )?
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
        half_loose_description, half_pairs_description {half_squares_description, half_squares_small_description};
    bf16 => f32, half_direct_to_single_description, half_blocks_to_single_description, half_waves_to_single_description,
        half_pipeline_to_single_description, half_loose_to_single_description, half_pairs_to_single_description;
    f16 => f32, half_direct_to_single_description, half_blocks_to_single_description, half_waves_to_single_description,
        half_pipeline_to_single_description, half_loose_to_single_description, half_pairs_to_single_description
        {half_squares_description, half_squares_small_description};
}

impl Product<f64> for f64 {
    const VARIANTS: &[Variant] = with_direct!(
        direct_description<f64>,
        on_cpu!(Panels double_panels_description<f64; 32> f64),
        on_cpu!(Panels double_panels_description<f64; 64> f64),
        on_cpu!(Blocks double_blocks_description<f64; 32> f64),
        on_cpu!(Blocks double_blocks_description<f64; 64> f64),
        variant!(Lanes Gpu, [double_tiles_description::<64, 64>], 64_064, 8, [22, 16, 375, 3]),
        variant!(Lanes Gpu, [double_tiles_description::<128, 64>], 128_064, 8, [25, 32, 375, 2]),
        variant!(Units MatrixUnits, each_way!(double_fragments_description<; 64_064>), 64_064, 16, [52, 45, 470, 3]),
        variant!(Units MatrixUnits, each_way!(double_fragments_description<; 128_128>), 128_128, 16, [64, 62, 320, 1]),
        variant!(Loose MatrixUnits, [double_loose_description::<16_064>], 16_064, 16, [19, 16, 220, 6]),
        variant!(Loose MatrixUnits, [double_loose_description::<64_016>], 64_016, 16, [19, 17, 240, 7]),
        variant!(Loose MatrixUnits, [double_loose_description::<32_032>], 32_032, 16, [26, 24, 220, 7]),
        variant!(Loose MatrixUnits, [double_loose_description::<32_064>], 32_064, 16, [35, 32, 370, 4]),
        variant!(Loose MatrixUnits, [double_loose_description::<64_032>], 64_032, 16, [37, 37, 300, 4]),
        variant!(Loose MatrixUnits, [double_loose_description::<64_064>], 64_064, 16, [51, 47, 470, 3]),
        variant!(Loose MatrixUnits, [double_loose_description::<128_128>], 128_128, 16, [58, 51, 320, 1]),
        variant!(Direct Gpu, [shallow_description::<f64>], 16_128, SHALLOW_DEPTH, [12, 1, 770, 7]),
    );
    const SUM_VARIANTS: &[Variant] = Self::VARIANTS;
    const JOIN: Description = join_doubles_description;
}
