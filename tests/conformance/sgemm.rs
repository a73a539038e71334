//! The `sgemm` example's kernel, and the comparison that judges it.

#[path = "../../examples/sgemm/reference.rs"]
mod reference;

use reference::{TOLERANCE, random_matrix, worst_error};

use crate::support::on_every_device;

amdil::include_kernel!("../../examples/sgemm/sgemm.kernel");

#[test]
fn a_product_of_unequal_sides_is_exact_in_small_integers() {
    let (m, n, k) = (TILE, 2 * TILE, 3 * DEPTH);
    let matrix = |len: usize, step: usize| (0..len).map(|at| (at * step % 17) as f32 - 8.0).collect::<Vec<_>>();
    let (a, b) = (matrix(m * k, 3), matrix(k * n, 5));
    let expected: Vec<f32> = (0..m * n).map(|at| (0..k).map(|i| a[at / n * k + i] * b[i * n + at % n]).sum()).collect();
    on_every_device(|device| {
        let (a, b, mut c) = (device.upload(&a)?, device.upload(&b)?, device.upload(&vec![f32::NAN; m * n])?);
        sgemm(device, [n, m / TILE], n as u32, k as u32, &a.view()?, &b.view()?, &mut c.view_mut()?)?;
        assert!(c.to_vec()? == expected);
        Ok(())
    });
}

#[test]
fn only_its_buffer_accesses_are_checked() {
    let lines: Vec<_> = include_str!("../../examples/sgemm/sgemm.kernel").lines().collect();
    let on_buffers = (1..)
        .zip(lines)
        .filter(|(_, line)| ["LOAD(a)", "LOAD(b)", "STORE(c)"].iter().any(|access| line.contains(access)));
    assert_eq!(
        sgemm_description().unwrap().checked_lines(),
        on_buffers.map(|(number, _)| number).collect::<Vec<u32>>()
    );
}

#[test]
fn the_comparison_refuses_nan_untouched_output_and_one_wrong_element() {
    let (n, a, b) = (16, random_matrix(16, 1), random_matrix(16, 2));
    let right: Vec<f32> = (0..n * n).map(|at| (0..n).map(|i| a[at / n * n + i] * b[i * n + at % n]).sum()).collect();
    assert!(worst_error(n, &a, &b, &right) <= TOLERANCE);
    assert!(worst_error(n, &a, &b, &vec![0.0; n * n]) > TOLERANCE);
    for wrong in [f32::NAN, right[77] + 1e-3] {
        let mut c = right.clone();
        c[77] = wrong;
        assert!(worst_error(n, &a, &b, &c) > TOLERANCE);
    }
}
