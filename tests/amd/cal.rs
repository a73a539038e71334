//! Programs for CAL, which have no metadata.

use amdil::{Argument, IlSetup, Kernel, Module, Passing};

use crate::support::{fault, has_f64};
use crate::{natively, with_its_source};

fn main_of(text: &str, setup: IlSetup) -> Kernel {
    Module::from_il(text).unwrap().kernel_for("main", &setup).unwrap_or_else(|error| panic!("{error}"))
}

/// `C = alpha·A·B` on doubles, two to a pixel. A work-item makes two neighbours in a row of `C`.
///
/// `cb0` has half of the depth as a float, half of the width as an integer, and then `alpha`.
const PRODUCT: &str = "il_ps_2_0
dcl_input_position_interp(linear_noperspective) vWinCoord0.xy__
dcl_resource_id(0)_type(2d,unnorm)_fmtx(unknown)_fmty(unknown)_fmtz(unknown)_fmtw(unknown)
dcl_resource_id(1)_type(2d,unnorm)_fmtx(unknown)_fmty(unknown)_fmtz(unknown)_fmtw(unknown)
dcl_cb cb0[1]
dcl_literal l0, 0.0, 1.0, 2.0, 0.0
mov r0._y__, vWinCoord0.y
mov r1.x___, vWinCoord0.x
whileloop
  breakc_relop(ge) r0.x, cb0[0].x
  sample_resource(0)_sampler(0) r2, r0.xy
  sample_resource(1)_sampler(1) r3, r1.xy
  sample_resource(1)_sampler(1)_aoffimmi(0,1,0) r4, r1.xy
  dmad r5.xy, r2.xy, r3.xy, r5.xy
  dmad r5.zw, r2.xy, r3.zw, r5.zw
  dmad r5.xy, r2.zw, r4.xy, r5.xy
  dmad r5.zw, r2.zw, r4.zw, r5.zw
  add r0.x, r0.x, l0.y
  add r1.y, r1.y, l0.z
endloop
dmul r5.xy, r5.xy, cb0[0].zw
dmul r5.zw, r5.zw, cb0[0].zw
ftou r6.xy, vWinCoord0.xy
imad r6.x, r6.y, cb0[0].y, r6.x
mov g[r6.x], r5
end";

#[test]
fn a_pixel_shader_multiplies_doubles_from_images_into_the_global_buffer() {
    let setup = IlSetup::new().element::<[u32; 4]>("i0").element::<[u32; 4]>("i1").element::<f64>("g");
    let kernel = main_of(PRODUCT, setup);
    let parameters: Vec<_> = kernel.parameters().into_iter().map(|it| format!("{}: {}", it.name, it.element)).collect();
    assert_eq!(
        (parameters.join(", ").as_str(), kernel.group()),
        ("i0: u32x4, i1: u32x4, cb0: u32, g: f64", &[8, 8][..])
    );

    let (m, n, k, alpha) = (11, 18, 6, 0.1);
    let mut random = fastrand::Rng::with_seed(1);
    let [a, b] = [m * k, k * n].map(|len| (0..len).map(|_| random.f64() - 0.5).collect::<Vec<_>>());
    let entry =
        |at: usize| alpha * (0..k).fold(0.0, |sum, step| a[at / n * k + step].mul_add(b[step * n + at % n], sum));
    let words = |value: &f64| [value.to_bits() as u32, (value.to_bits() >> 32) as u32];
    let [a_words, b_words] = [&a, &b].map(|matrix| matrix.iter().flat_map(words).collect::<Vec<_>>());
    with_its_source(&kernel, |device, kernel| {
        if !has_f64(device) {
            return Ok(());
        }
        let i0 = device.image(k / 2, a_words.as_chunks::<4>().0)?;
        let i1 = device.image(n / 2, b_words.as_chunks::<4>().0)?;
        let cb0 = device.upload(&[[(k as f32 / 2.0).to_bits(), n as u32 / 2], words(&alpha)].concat())?;
        let mut g = device.zeros::<f64>(m * n)?;
        let arguments = [Argument::image(&i0), Argument::image(&i1), Argument::read(&cb0), Argument::write(&mut g)];
        kernel.launch(device, &[n / 2, m], &arguments)?;
        assert_eq!(g.to_vec()?, (0..m * n).map(entry).collect::<Vec<_>>());
        Ok(())
    });
}

#[test]
fn each_output_is_an_image_unless_the_pixel_is_discarded() {
    let text = "il_ps_2_0
        dcl_input_position_interp(linear_noperspective) v0.xy__
        dcl_output_generic o0
        dcl_output_usage(generic) o3
        dcl_literal l0, 1.5, 0, 0, 0
        mov o3.x, v0.y
        eq r0.x, v0.x, l0.x
        discard_logicalnz r0.x
        mov o0, v0.xy01
        end";
    with_its_source(&main_of(text, IlSetup::new().element::<f32>("o3")), |device, kernel| {
        let (mut o0, mut o3) = (device.image(2, &[[9f32; 4]; 4])?, device.blank_image::<f32>(2, 2)?);
        kernel.launch(device, &[2, 2], &[Argument::image_mut(&mut o0), Argument::image_mut(&mut o3)])?;
        assert_eq!(o0.to_vec()?, [[0.5, 0.5, 0.0, 1.0], [9.0; 4], [0.5, 1.5, 0.0, 1.0], [9.0; 4]]);
        assert_eq!(o3.to_vec()?, [0.5, 0.0, 1.5, 0.0]);
        Ok(())
    });
}

#[test]
fn a_compute_shader_has_uavs_and_parts_of_global_rows() {
    let text = "il_cs_2_0
        dcl_num_thread_per_group 2
        dcl_raw_uav_id(1)
        dcl_literal l0, 4, 0, 0, 0
        imul r0.x, vaTid.x, l0.x
        uav_raw_load_id(1) r1.x, r0.x
        iadd g[r1.x + 1].x_z_, g[0].wwyy, vTGroupid.x
        end";
    let kernel = main_of(text, IlSetup::new());
    assert!(kernel.parameters().iter().map(|it| it.passing).eq([Passing::Read, Passing::ReadWrite]));
    let launch = |device: &amdil::Device, kernel: &Kernel, rows: &[u32]| {
        let (uav, mut g) =
            (device.upload(rows)?, device.upload(&[[0u32, 10, 0, 20], [7; 4], [7; 4], [7; 4]].concat())?);
        kernel.launch(device, &[rows.len()], &[Argument::read(&uav), Argument::write(&mut g)])?;
        g.to_vec()
    };
    with_its_source(&kernel, |device, kernel| {
        assert_eq!(launch(device, kernel, &[2, 0, 1])?[4..], [20, 7, 10, 7, 21, 7, 11, 7, 20, 7, 10, 7]);
        Ok(())
    });
    // In 32 bits, the address of this row would be that of row 1.
    natively(|device| {
        assert!(launch(device, &kernel, &[1 << 28]).is_err());
        assert_eq!(fault(device).kind.to_string(), "index 1073741828 is out of range for `g`, whose length is 16");
        Ok(())
    });
}
