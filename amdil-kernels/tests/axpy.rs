//! `axpy` against plain Rust.

use amdil::Device;
use amdil_kernels::axpy;

#[test]
fn axpy_rounds_once_on_every_device() -> amdil::Result<()> {
    let x: Vec<f32> = (0..1001u16).map(|i| f32::from(i).sqrt()).collect();
    for device in Device::all()? {
        let mut y = device.upload(&x)?;
        axpy::<f32>(&device, x.len(), 0.1, &device.upload(&x)?, &mut y)?;
        assert_eq!(y.to_vec()?, x.iter().map(|&x| 0.1f32.mul_add(x, x)).collect::<Vec<_>>(), "{device:?}");
        if device.limits().has_f64 {
            let mut y = device.upload(&[1.0f64, 2.0])?;
            axpy::<f64>(&device, 2, 1e-10, &device.upload(&[3.0, 4.0])?, &mut y)?;
            assert_eq!(y.to_vec()?, [1e-10f64.mul_add(3.0, 1.0), 1e-10f64.mul_add(4.0, 2.0)], "{device:?}");
        }
    }
    Ok(())
}
