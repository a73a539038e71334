//! Runs the kernel on small whole numbers, whose sums are exact.

use amdil::{Device, Result};

amdil::include_kernel!("outer_product.kernel");

/// Whether an `m` × `n` × `k` product is right. Each is a multiple of 8.
pub fn is_right(device: &Device, [m, n, k]: [usize; 3]) -> Result<bool> {
    let (a, b) = (|row, step| ((3 * row + step) % 7) as f32 - 3.0, |column, step| ((column + 5 * step) % 11) as f32);
    let panels = |lines: usize, value: &dyn Fn(usize, usize) -> f32| {
        device.upload(&(0..lines * k).map(|at| value(at / (8 * k) * 8 + at % 8, at / 8 % k)).collect::<Vec<_>>())
    };
    let (left, right, mut c) = (panels(m, &a)?, panels(n, &b)?, device.zeros::<f32>(m * n)?);
    outer_product(device, [n / 8, m / 8], (k / ROUND) as u32, &left.view()?, &right.view()?, &mut c.view_mut()?)?;
    let expected = (0..m * n).map(|at| (0..k).map(|step| a(at / n, step) * b(at % n, step)).sum::<f32>());
    Ok(c.to_vec()?.into_iter().eq(expected))
}
