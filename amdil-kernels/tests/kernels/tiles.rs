//! The ways in which a large tile's sums reach C. A whole tile takes other code than one at an edge or on the diagonal.

use amdil::{Device, bf16};
use amdil_kernels::{Blas, Family, Layout, Output, Result, Triangle};
use fastrand::Rng;

use crate::epilogues::check_gelu;
use crate::products::expected_triangle;
use crate::support::{
    Real, Stored, assert_close, each_variant, numbers, on_every_device, slowly, with_f64, with_halves, with_slow_builds,
};

/// The most rows or columns in a tile.
const LONGEST_SIDE: usize = 256;

/// Runs `test` with each of a GPU's variants that has large tiles.
fn each_large_tile<T: Real + Output<T>>(
    device: &Device,
    blas: &mut Blas,
    mut test: impl FnMut(&mut Blas) -> Result<()>,
) -> Result<()> {
    if blas.family() == Family::Cpu {
        return Ok(());
    }
    each_variant::<T, T>(device, blas, 1, |blas, name| {
        let is_large = ["_tiles", "_blocks", "_waves", "_pipeline", "128128>"].iter().any(|part| name.contains(part));
        if is_large { test(blas) } else { Ok(()) }
    })
}

fn added_to<T: Real<Sum: Real> + Output<T>>(device: &Device, blas: &mut Blas, random: &mut Rng) -> Result<()> {
    const SIDE: usize = LONGEST_SIDE + 8;
    each_large_tile::<T>(device, blas, |blas| {
        // The bias runs along the rows of a tile in one layout, and down its columns in the other.
        check_gelu::<T, T>((device, blas, random), [SIDE, SIDE, 8], Layout::RowMajor, 1.5)?;
        check_gelu::<T, T>((device, blas, random), [SIDE, SIDE, 8], Layout::ColumnMajor, 1.5)
    })
}

#[test]
fn whole_tiles_are_added_to_with_an_epilogue() {
    with_halves(with_slow_builds(added_to::<bf16>));
    on_every_device(slowly(added_to::<f32>));
}

fn triangles<T: Real<Sum: Real> + Output<T>>(device: &Device, blas: &mut Blas, random: &mut Rng) -> Result<()> {
    // Each triangle has a whole tile that is clear of the diagonal.
    const SIDE: usize = 2 * LONGEST_SIDE + 8;
    let (a, c) = (numbers::<T>(random, [SIDE, 8]), numbers::<T>(random, [SIDE, SIDE]));
    let factor = Stored::<T>::laid_out(device, &a, Layout::RowMajor, 8, [1; 3])?;
    for (triangle, beta) in [(Triangle::Lower, 0.0), (Triangle::Upper, 0.5)] {
        let [exact, bound] = expected_triangle::<T::Sum, T>(triangle, [-1.0, beta], [&a, &c]);
        each_large_tile::<T>(device, blas, |blas| {
            let mut sums = Stored::<T>::laid_out(device, &c, Layout::RowMajor, 8, [1; 3])?;
            factor.read(|a| sums.write(|c| blas.syrk(triangle, Real::of(-1.0), a, Real::of(beta), c)))?;
            assert_close(&sums.values()?, &exact, &bound);
            Ok(())
        })?;
    }
    Ok(())
}

#[test]
fn each_large_tile_keeps_to_a_triangle() {
    on_every_device(with_slow_builds(triangles::<f32>));
    with_halves(with_slow_builds(triangles::<bf16>));
    with_f64(slowly(triangles::<f64>));
}
