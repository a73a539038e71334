//! What a product does to its elements before it stores them.

use amdil::{Device, bf16};
use amdil_kernels::{Activation, Blas, Epilogue, Layout, Matrix, MatrixMut, Output, Result};
use fastrand::Rng;
use ndarray::{Array2, Zip};

use crate::products::expected;
use crate::support::{
    Real, Stored, assert_close, each_variant, numbers, on_every_device, slowly, with_f64, with_halves, with_slow_builds,
};

fn gelu(x: f64) -> f64 {
    x / 2.0 * (1.0 + ((2.0 / std::f64::consts::PI).sqrt() * (x + 0.044715 * x.powi(3))).tanh())
}

/// A bias, GELU and a scale, for a C with this `layout`.
pub fn check_gelu<T: Real<Sum: Real>, C: Real + Output<T>>(
    (device, blas, random): (&Device, &mut Blas, &mut Rng),
    [m, n, k]: [usize; 3],
    layout: Layout,
    beta: f64,
) -> Result<()> {
    let (a, b) = (numbers::<T>(random, [m, k]), numbers::<T>(random, [k, n]));
    let (c, bias) = (numbers::<C>(random, [m, n]), numbers::<C>(random, [1, n]));
    let (left, right) = (Stored::<T>::new(device, random, &a)?, Stored::new(device, random, &b)?);
    let mut sums = Stored::<C>::laid_out(device, &c, layout, 8, [1; 3])?;
    let on_device = device.upload(&Vec::from_iter(bias.iter().map(|&value| C::of(value))))?;
    let epilogue = Epilogue::bias(&on_device).activation(Activation::Gelu).scale(-2.0);
    left.read(|a| right.read(|b| sums.write(|c| blas.gemm_with(epilogue, Real::of(0.5), a, b, Real::of(beta), c))))?;
    // Only the last value is rounded to `C`.
    let [before, bound] = expected::<T::Sum, T::Sum>([0.5, beta], [&a, &b, &c]);
    let exact = (before + bias).mapv(|x| -2.0 * gelu(x));
    let bound = 3.0 * (bound + 8.0 * T::Sum::PRECISION) + C::PRECISION * exact.abs();
    assert_close(&sums.values()?, &exact, &bound);
    Ok(())
}

fn every_variant<T: Real<Sum: Real>, C: Real + Output<T>>(
    device: &Device,
    blas: &mut Blas,
    random: &mut Rng,
) -> Result<()> {
    each_variant::<T, C>(device, blas, 1, |blas, name| {
        let size = if name.contains("direct") { [21, 70, 20] } else { [136, 264, 16] };
        let (layout, beta) = if random.u8(..3) == 0 { (Layout::ColumnMajor, 1.5) } else { (Layout::RowMajor, 0.0) };
        check_gelu::<T, C>((device, blas, random), size, layout, beta)
    })
}

#[test]
fn every_variant_has_an_epilogue() {
    on_every_device(with_slow_builds(every_variant::<f32, f32>));
    with_halves(with_slow_builds(every_variant::<bf16, bf16>));
    with_f64(slowly(every_variant::<f64, f64>));
}

#[test]
fn it_comes_once_after_all_of_k() {
    on_every_device(with_slow_builds(|device, blas, random| {
        for parts in [1, 3] {
            for position in [0, 2] {
                blas.force_gemm::<f32, f32>(position, parts)?;
                check_gelu::<f32, f32>((device, blas, random), [13, 35, 600], Layout::ColumnMajor, 1.0)?;
            }
        }
        Ok(())
    }));
}

const OWN: &str = "CONST SCALE = 1000\r
    DEF epilogue(S, value, row, column, data) {\r
        LOAD(data) R0.x, row\r
        MAD R0.y, column, SCALE, row\r
        CVT.S R0.y, R0.y\r
        FMA value, value, R0.x, R0.y\r
    }";

#[test]
fn a_users_own_sees_only_places_in_c() {
    on_every_device(|device, blas, _| {
        let (ones, mut c) = (device.upload(&[1.0f32; 7 * 2])?, device.zeros::<f32>(5 * 7)?);
        let factors = device.upload(&[1.0, -2000.0, 3.0, f32::NAN, 5.0])?;
        let b = Matrix::column_major(&ones, 2, 7)?;
        let epilogue = Epilogue::custom(OWN, &factors).activation(Activation::Relu);
        // With no steps along k it still runs.
        for k in [2, 0] {
            let (a, b) = (b.transposed().part(0..5, 0..k)?, b.part(0..k, 0..7)?);
            c.fill(0.0)?;
            blas.gemm_with(epilogue, 1.0, a, b, 1.0, &mut MatrixMut::column_major(&mut c, 5, 7)?)?;
            let found = Array2::from_shape_vec([7, 5], c.to_vec()?).unwrap();
            let factors = factors.to_vec()?;
            Zip::indexed(&found).for_each(|(column, row), &found| {
                let exact = k as f32 * factors[row] + (1000 * column + row) as f32;
                assert!(
                    if exact.is_nan() { found.is_nan() } else { found == exact.max(0.0) },
                    "{row} {column}: {found}"
                );
            });
        }
        Ok(())
    });
}

#[test]
fn a_wrong_one_is_refused_and_changes_nothing() -> Result<()> {
    let device = Device::simulator();
    let (ones, mut c) = (device.upload(&[1.0f32; 4])?, device.upload(&[7.0f32; 4])?);
    let (a, elsewhere) = (Matrix::row_major(&ones, 2, 2)?, Device::simulator().zeros(2)?);
    for (epilogue, says) in [
        (Epilogue::bias(&ones), "C has 2 columns, and the bias 4"),
        (Epilogue::bias(&elsewhere), "another `Device`"),
        (Epilogue::custom("", &ones), "epilogue"),
        (Epilogue::custom("DEF epilogue(S, v, r, c, data) {\n STORE(data) 0, v }", &ones), "<epilogue>:2:"),
        (Epilogue::custom("DEF epilogue(S, v, r, c, data) { LOAD.unchecked(data) v, r }", &ones), "unsafe"),
        (Epilogue::custom("} DEF epilogue(S, v, r, c, data) {", &ones), "<epilogue>:1:1"),
    ] {
        let error = Blas::new(&device).gemm_with(epilogue, 1.0, a, a, 0.0, &mut MatrixMut::row_major(&mut c, 2, 2)?);
        let message = error.unwrap_err().to_string();
        assert!(message.contains(says), "{message}");
    }
    assert_eq!(c.to_vec()?, [7.0; 4]);
    Ok(())
}
