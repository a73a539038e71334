//! An OpenCL kernel's images and samplers, against what OpenCL says that they do.

use amdil::{Argument, Element, IlSetup, Kernel, Module, Result};

use crate::{assert_refused, program, with_its_source};

const REPEAT: u32 = 2;
const EDGE: u32 = 4;
const BORDER: u32 = 6;
const MIRROR: u32 = 8;
const NEAREST: u32 = 0x10;
const LINEAR: u32 = 0x20;

fn kernel(records: &str, body: &str, setup: &IlSetup) -> Result<Kernel> {
    Module::from_il(&program(records, body))?.kernel_for("k", setup)
}

/// A kernel that replaces each row of `x` with what `read` gives for it, from the image `p` and the value `state`.
fn reader(shape: &str, sampler: &str, read: &str, setup: IlSetup) -> Kernel {
    let records =
        format!("pointer:x:float:1:1:0:uav:11:16:RW value:state:u32:1:1:16 image:p:{shape}:RO:0:1:32 {sampler}");
    let body = format!(
        "dcl_literal l0, 16, 0, 0, 0\nimad r9.x, vAbsTid.x, l0.x, cb1[0].x\nuav_raw_load_id(11) r0, r9.x
         {read}\nuav_raw_store_id(11) mem0, r9.x, r0"
    );
    kernel(&records, &body, &setup).unwrap()
}

/// Runs a [`reader`] on `pixels`, at each place of `cases`. `values` are its state and any depth.
fn check<T: Element>(kernel: &Kernel, width: usize, pixels: &[T], values: &[u32], cases: &[([f32; 3], [f32; 4])]) {
    let (places, expected): (Vec<_>, Vec<_>) = cases.iter().map(|&([x, y, z], found)| ([x, y, z, 0.0], found)).unzip();
    with_its_source(kernel, |device, kernel| {
        let (mut x, image) = (device.upload(places.as_flattened())?, device.image(width, pixels)?);
        let mut arguments = vec![Argument::write(&mut x), Argument::value(&values[0]), Argument::image(&image)];
        arguments.extend(values[1..].iter().map(Argument::value));
        kernel.launch(device, &[cases.len()], &arguments)?;
        assert_eq!(x.to_vec()?.as_chunks().0, expected, "with {values:?}");
        Ok(())
    });
}

/// What a register gets for a pixel of one lane.
fn red(value: f32) -> [f32; 4] {
    [value, 0.0, 0.0, 1.0]
}

const SAMPLE: &str = "sample_resource(0)_sampler(0)_coordtype(unnormalized) r0, r0";
const THREE_BY_TWO: [f32; 6] = [1.0, 2.0, 4.0, 8.0, 16.0, 32.0];

fn of_floats() -> IlSetup {
    IlSetup::new().element::<f32>("p")
}

#[test]
fn a_sampler_says_what_lies_outside() {
    let places = [[1.9, 1.0, 0.0], [-0.5, 0.5, 0.0], [4.0, 0.0, 0.0], [0.0, -2.5, 0.0]];
    let modes = [
        (EDGE, [16.0, 1.0, 4.0, 1.0]),
        (BORDER, [16.0, 0.0, 0.0, 0.0]),
        (REPEAT, [16.0, 4.0, 2.0, 8.0]),
        (MIRROR, [16.0, 1.0, 2.0, 8.0]),
    ];
    let as_argument = reader("2D", "sampler:state:0:0:0", SAMPLE, of_floats());
    for (mode, expected) in modes {
        let cases: Vec<_> = places.into_iter().zip(expected.map(red)).collect();
        let as_constant = reader("2D", &format!("sampler:s:0:1:{}", mode | NEAREST), SAMPLE, of_floats());
        check(&as_constant, 3, &THREE_BY_TWO, &[0], &cases);
        check(&as_argument, 3, &THREE_BY_TWO, &[mode | NEAREST], &cases);
    }
}

#[test]
fn a_linear_sampler_weighs_the_four_nearest_pixels() {
    let cases = [([0.5, 0.5, 0.0], 1.0), ([1.0, 1.0, 0.0], 6.75), ([1.75, 0.5, 0.0], 2.5), ([9.0, 1.25, 0.0], 25.0)];
    let kernel = reader("2D", "sampler:state:0:0:0", SAMPLE, of_floats());
    check(&kernel, 3, &THREE_BY_TWO, &[EDGE | LINEAR], &cases.map(|(place, value)| (place, red(value))));
}

#[test]
fn coordinates_may_be_normalised_offset_or_integers() {
    let edge = format!("sampler:s:0:1:{}", EDGE | NEAREST);
    let normalised = reader("2D", &edge, "sample_id(0)_sampler(0)_coordtype(normalized) r0, r0", of_floats());
    let just_short = (2.0f32 / 3.0).next_down();
    check(&normalised, 3, &THREE_BY_TWO, &[0], &[([0.5, 0.75, 0.0], red(16.0)), ([just_short, 0.0, 0.0], red(4.0))]);
    let loaded = reader("2D", "", "ftoi r0, r0\nload_resource(0)_aoffimmi(-1.0,1.0,0.0) r0, r0", of_floats());
    check(&loaded, 3, &THREE_BY_TWO, &[0], &[([2.0, 0.0, 0.0], red(16.0)), ([0.0, 0.0, 0.0], red(0.0))]);
}

#[test]
fn slices_lie_one_below_another() {
    let kernel = reader("3D", "sampler:state:0:0:0", SAMPLE, of_floats());
    let cases = [([0.0, 1.0, 1.0], 8.0), ([0.0, 5.0, 0.0], 2.0), ([0.0, -1.0, 9.0], 16.0)];
    check(&kernel, 1, &THREE_BY_TWO, &[EDGE | NEAREST, 3], &cases.map(|(place, value)| (place, red(value))));
    check(&kernel, 1, &THREE_BY_TWO, &[EDGE | LINEAR, 3], &[([0.5, 1.0, 1.0], red(3.75))]);
}

#[test]
fn integers_are_read_as_they_are_or_from_zero_to_one() {
    let (edge, origin) = (format!("sampler:s:0:1:{EDGE}"), [0.0; 3]);
    let normalised = reader("2D", &edge, SAMPLE, IlSetup::new().normalised::<[u8; 4]>("p"));
    check(&normalised, 1, &[[0u8, 51, 102, 255]], &[0], &[(origin, [0.0, 0.2, 0.4, 1.0])]);
    let signed = reader("1D", &edge, &format!("{SAMPLE}\nitof r0, r0"), IlSetup::new().element::<i16>("p"));
    check(&signed, 2, &[5i16, -7], &[0], &[([1.0, 9.0, 0.0], red(-7.0))]);
}

#[test]
fn an_image_has_its_size_and_its_format_in_its_rows() {
    let kernel = reader("2D", "", "utof r0, cb1[2]\nmov r0.z, cb1[3].y", of_floats());
    const CL_FLOAT: f32 = 0x10de as f32;
    check(&kernel, 3, &THREE_BY_TWO, &[0], &[([0.0; 3], [3.0, 2.0, 0.5, CL_FLOAT])]);
}

#[test]
fn a_store_is_brought_into_range_and_dropped_outside() {
    let records = "image:unit:2D:WO:0:1:0 image:small:2D:WO:1:1:32";
    let body = "dcl_literal l0, -1.0, 0.5, 0.999, 7.0\ndcl_literal l1, -200, -3, 100, 200
        uav_store_id(0) vAbsTid.xy, l0\nuav_store_id(1) vAbsTid.xy, l1";
    let setup = IlSetup::new().normalised::<[u8; 4]>("unit").element::<[i8; 4]>("small");
    with_its_source(&kernel(records, body, &setup).unwrap(), |device, kernel| {
        let (mut unit, mut small) = (device.blank_image::<[u8; 4]>(1, 2)?, device.blank_image::<[i8; 4]>(1, 1)?);
        kernel.launch(device, &[3], &[Argument::image_mut(&mut unit), Argument::image_mut(&mut small)])?;
        assert_eq!((unit.to_vec()?, small.to_vec()?), (vec![[0, 128, 255, 255], [0; 4]], vec![[-128, -3, 100, 127]]));
        Ok(())
    });
}

#[test]
fn a_type_that_does_not_suit_is_refused() {
    let records = "pointer:x:float:1:1:0:uav:11:16:RW image:p:2D:RO:0:1:16";
    let refused = |setup: IlSetup, says| assert_refused(kernel(records, "", &setup), says);
    refused(IlSetup::new().element::<f64>("p"), "the image `p` cannot hold `f64`");
    refused(IlSetup::new().normalised::<u32>("p"), "cannot hold normalised `u32`");
    refused(IlSetup::new().element::<[f32; 4]>("x"), "the buffer `x` takes a single number");
    refused(IlSetup::new().element::<f32>("q"), "`q`, which is no buffer or image");
    assert_refused(kernel(records, SAMPLE, &IlSetup::new()), "the metadata has no sampler 0");
}
