//! What the host accepts as a view.

use amdil::{Argument, Device, Error, TileView, TileViewMut, kernel};

kernel! {
    fn sizes(view: &TileView<u32>, out: &mut [u32x4]) {
        STORE(out) GID.x, view.size
    }
}

#[test]
fn a_view_that_could_leave_its_slice_or_trap_is_refused() {
    let device = Device::simulator();
    let mut data = device.zeros::<u32>(100).unwrap();
    let refusal = |start: usize, sizes: [usize; 2], strides: [usize; 2]| match TileView::strided(
        &data.slice(start..).unwrap(),
        sizes,
        strides,
    ) {
        Err(Error::Shape(message)) => message,
        other => format!("{other:?}"),
    };
    assert!(refusal(0, [9, 4], [12, 1]).starts_with("Ok("));
    assert!(refusal(4, [9, 4], [12, 1]).contains("reaches over 100 elements, and its slice has 96"));
    assert!(refusal(1, [2, 4], [4, 1]).contains("starts at element 1"));
    assert!(refusal(0, [2, 4], [6, 1]).contains("no multiple of 16 bytes"));
    assert!(refusal(0, [2, 3], [4, 1]).contains("no multiple of 16 bytes"));
    assert!(refusal(0, [2, 4], [8, 2]).contains("stride of 1"));
    assert!(refusal(0, [0, 4], [4, 1]).contains("from 1 to 2^30"));
    assert!(refusal(0, [(1 << 30) + 1, 4], [0, 1]).contains("from 1 to 2^30"));
    assert!(refusal(0, [3, 4], [1 << 63, 1]).contains("2^40"));
    assert!(TileView::new(&data, [4]).is_err() && TileView::new(&data, [1, 1, 1, 1, 4]).is_err());
    assert!(TileViewMut::new(&mut data, [1 << 30; 4]).is_err());
}

#[test]
fn a_kernel_sees_the_columns_first_and_takes_no_buffer_for_a_view() {
    let device = Device::best().unwrap();
    let (data, mut out) = (device.zeros::<u32>(100).unwrap(), device.zeros(1).unwrap());
    let view = TileView::new(&data, [2, 3, 4]).unwrap();
    assert_eq!((view.sizes(), view.strides()), ([1, 2, 3, 4], [0, 12, 4, 1]));
    sizes(&device, 1, &view, &mut out).unwrap();
    assert_eq!(out.to_vec().unwrap(), [[4, 3, 2, 1]]);
    let arguments = [Argument::read(&data), Argument::write(&mut out)];
    let refusal = sizes_description().unwrap().launch(&device, &[1], &arguments).unwrap_err().to_string();
    assert!(refusal.contains("takes a view of `u32`, not a buffer"), "{refusal}");
}
