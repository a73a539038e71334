//! The products that are pipelines: 8-bit, TF32, and the large 16-bit ones.

use amdil::{Device, DeviceKind, Scalar, TileView, TileViewMut, bf16, f8e4m3, f8e5m2, f16};
use amdil_kernels::{Blas, Error, Family, Layout, Output, Result};
use fastrand::Rng;
use ndarray::Array2;

use crate::support::{Real, Stored, assert_close, devices, on_every_device};

/// Runs `multiply` on small whole numbers, whose sums are exact, and expects twice their product.
fn check<T: Scalar, C: Scalar + PartialEq>(
    device: &Device,
    random: &mut Rng,
    (factor, result): (impl Fn(i8) -> T, impl Fn(f64) -> C),
    multiply: impl FnOnce(&TileView<T>, &TileView<T>, &mut TileViewMut<C>) -> Result<()>,
) -> Result<()> {
    let [m, n, k] = if device.kind() == DeviceKind::Gpu { [2500, 2056, 656] } else { [130, 264, 656 / size_of::<T>()] };
    let [a, b] = [m, n].map(|rows| Array2::from_shape_simple_fn([rows, k], || random.i8(-3..=3)));
    let [left, right] = [&a, &b].map(|side| device.upload(&Vec::from_iter(side.iter().map(|&it| factor(it)))).unwrap());
    let mut c = device.upload(&vec![result(1.0); m * n])?;
    multiply(&TileView::new(&left, [m, k])?, &TileView::new(&right, [n, k])?, &mut TileViewMut::new(&mut c, [m, n])?)?;
    let exact = a.mapv(f32::from).dot(&b.mapv(f32::from).t());
    assert!(c.to_vec()? == Vec::from_iter(exact.iter().map(|&sum| result(2.0 * f64::from(sum)))));
    Ok(())
}

#[test]
fn bytes_are_multiplied_exactly() {
    on_every_device(|device, blas, random| {
        check(device, random, (i8::from, |sum| sum as i32), |a, b, c| blas.gemm_8_bit(2, a, b, c))
    });
}

#[test]
fn small_floats_are_multiplied() {
    on_every_device(|device, blas, random| {
        if !crate::skips::takes_slow_builds(device) {
            return Ok(());
        }
        let (short, wide) = (|it: i8| f8e4m3::from_f32(it.into()), |it: i8| f8e5m2::from_f32(it.into()));
        check(device, random, (short, bf16::from_f64), |a, b, c| blas.gemm_8_bit(2.0, a, b, c))?;
        check(device, random, (wide, |sum| sum as f32), |a, b, c| blas.gemm_8_bit(2.0, a, b, c))?;
        check(device, random, (f32::from, |sum| sum as f32), |a, b, c| blas.gemm_tf32(2.0, a, b, c))
    });
}

fn large_product<T: Real<Sum = f32>, C: Real + Output<T>>(
    device: &Device,
    position: usize,
    layouts: [Layout; 2],
) -> Result<()> {
    // With these sizes some group has more than one tile.
    let [m, n, k] = [128 * device.limits().compute_units.next_multiple_of(2) as usize - 8, 504, 328];
    let mut random = Rng::with_seed(1);
    let [a, b] = [[m, k], [k, n]].map(|size| Array2::from_shape_simple_fn(size, || f32::from(random.i8(-3..=3))));
    let left = Stored::<T>::laid_out(device, &a.mapv(f64::from), layouts[0], 8, [1; 3])?;
    let right = Stored::laid_out(device, &b.mapv(f64::from), layouts[1], 8, [1; 3])?;
    let mut sums = Stored::<C>::laid_out(device, &Array2::from_elem([m, n], f64::NAN), Layout::RowMajor, 8, [1; 3])?;
    let mut blas = Blas::with_family(device, Family::MatrixUnits);
    assert!(blas.force_gemm::<T, C>(position, 1)?.is_some_and(|name| name.contains("pipeline")));
    left.read(|a| right.read(|b| sums.write(|c| blas.gemm(0.5, a, b, 0.0, c))))?;
    let expected = a.dot(&b).mapv(|sum| C::of(0.5 * f64::from(sum)).into());
    assert_close(&sums.values()?, &expected, &Array2::zeros([m, n]));
    Ok(())
}

#[test]
fn the_pipeline_of_16_bit_products_takes_each_layout() {
    use Layout::{ColumnMajor, RowMajor};
    for device in devices().iter().filter(|it| it.limits().has_tile_copies || it.kind() == DeviceKind::Simulator) {
        large_product::<bf16, bf16>(device, 5, [RowMajor, RowMajor]).unwrap();
        large_product::<f16, f16>(device, 3, [ColumnMajor, ColumnMajor]).unwrap();
        large_product::<bf16, f32>(device, 4, [RowMajor, ColumnMajor]).unwrap();
        large_product::<f16, f32>(device, 5, [ColumnMajor, RowMajor]).unwrap();
        if device.kind() == DeviceKind::Simulator {
            let kernels = device.simulated_kernels();
            assert!(
                kernels.len() == 4 && kernels.iter().all(|kernel| kernel.name().contains("pipeline")),
                "{kernels:?}"
            );
        }
    }
}

#[test]
fn views_that_make_no_product_are_refused() {
    let device = Device::simulator();
    let (data, mut c) = (device.zeros::<f32>(64).unwrap(), device.zeros(64).unwrap());
    let [a, b] = [[4, 8], [8, 4]].map(|sizes| TileView::new(&data, sizes).unwrap());
    let outcome = Blas::new(&device).gemm_tf32(1.0, &a, &b, &mut TileViewMut::new(&mut c, [4, 4]).unwrap());
    assert!(matches!(outcome, Err(Error::Shape(message)) if message.contains("n × k")));
}
