//! Prefix sums and sorts.

use std::cmp::Ordering;
use std::fmt::Debug;

use amdil::Device;
use amdil_kernels::{Blas, Family, Key, Order, Payload, Result, Scan, Term};
use fastrand::Rng;

use crate::support::{on_every_device, scale, with_f64};

/// `values` after so many guards, and before one.
fn guarded<T: Copy>(values: &[T], before: usize, guard: T) -> Vec<T> {
    [&vec![guard; before], values, &[guard]].concat()
}

fn check_scan<T: Term + Default + PartialEq + Debug>(
    (device, blas, random): (&Device, &mut Blas, &mut Rng),
    values: &[T],
    add: impl Fn(T, T) -> T,
) -> Result<()> {
    let (scan, before) = ([Scan::Inclusive, Scan::Exclusive][random.usize(..2)], [4, 4, 1][random.usize(..3)]);
    let (mut total, inside) = (T::default(), before..before + values.len());
    let exact = Vec::from_iter(values.iter().map(|&value| {
        let earlier = total;
        total = add(total, value);
        if scan == Scan::Exclusive { earlier } else { total }
    }));
    let guard = values.first().copied().unwrap_or_default();
    let mut x = device.upload(&guarded(values, before, guard))?;
    let mut sums = device.upload(&vec![guard; x.len()])?;
    blas.scan(scan, &x.slice(inside.clone())?, &mut sums.slice_mut(inside.clone())?)?;
    blas.scan_in_place(scan, &mut x.slice_mut(inside)?)?;
    for found in [sums, x] {
        assert!(found.to_vec()? == guarded(&exact, before, guard), "{scan:?} of {}", values.len());
    }
    Ok(())
}

fn integer_scans(device: &Device, blas: &mut Blas, random: &mut Rng) -> Result<()> {
    // The last passes two levels of a GPU's tree, or three on a real one.
    for len in [0, 1, 4096, 9001, if scale(device) == 4 { 9_000_001 } else { 66 * 4096 + 5 }] {
        let values = Vec::from_iter((0..len).map(|_| random.i32(..)));
        check_scan((device, blas, random), &values, i32::wrapping_add)?;
    }
    let values = Vec::from_iter((0..35 * 2048 + 1).map(|_| random.u64(..)));
    check_scan((device, blas, random), &values, u64::wrapping_add)
}

#[test]
fn prefix_sums_of_integers_wrap() {
    on_every_device(integer_scans);
}

#[test]
fn prefix_sums_of_floats_are_exact_where_they_can_be() {
    with_f64(|device, blas, random| {
        let values = Vec::from_iter((0..40_000).map(|_| f64::from(random.i32(..)) / 8.0));
        check_scan((device, blas, random), &values, |a, b| a + b)
    });
}

#[test]
fn a_long_scan_keeps_small_terms_and_its_bits() {
    on_every_device(|device, blas, _| {
        let len = if scale(device) == 1 { 1 << 18 } else { 1 << 24 };
        let (x, mut sums) = (device.upload(&vec![0.1f32; len])?, device.zeros(len)?);
        let mut run = || blas.scan(Scan::Inclusive, &x, &mut sums).and_then(|()| Ok(sums.to_vec()?));
        let first = run()?;
        assert!((1..).zip(&first).all(|(count, &sum)| (f64::from(sum) / (0.1 * f64::from(count)) - 1.0).abs() < 5e-5));
        assert!(run()? == first);
        Ok(())
    });
}

fn check_sort<K: Key + Debug, V: Payload + PartialEq + From<u32>>(
    (device, blas): (&Device, &mut Blas),
    keys: &[K],
    order: Order,
    compare: impl Fn(&K, &K) -> Ordering,
) -> Result<()> {
    let is_lavapipe = device.kind() == amdil::DeviceKind::Cpu && device.driver_kind() == amdil::DriverKind::Vulkan;
    if !crate::skips::offers(device, !is_lavapipe, "sorts, which take many minutes to build") {
        return Ok(());
    }
    let (mut places, inside) = (Vec::from_iter(0..keys.len() as u32), 1..=keys.len());
    let values = guarded(&Vec::from_iter(places.iter().map(|&place| V::from(place))), 1, V::from(7));
    places.sort_by(|&a, &b| {
        let ascending = compare(&keys[a as usize], &keys[b as usize]);
        if order == Order::Ascending { ascending } else { ascending.reverse() }
    });
    let (mut alone, mut paired, mut values) = (device.upload(keys)?, device.upload(keys)?, device.upload(&values)?);
    blas.sort(order, &mut alone)?;
    blas.sort_pairs(order, &mut paired, &mut values.slice_mut(*inside.start()..inside.end() + 1)?)?;
    for found in [alone.to_vec()?, paired.to_vec()?] {
        let is_right = found.iter().zip(&places).all(|(key, &place)| compare(key, &keys[place as usize]).is_eq());
        assert!(is_right, "{order:?} of {}", keys.len());
    }
    assert!(values.to_vec()? == guarded(&Vec::from_iter(places.into_iter().map(V::from)), 1, V::from(7)));
    Ok(())
}

fn sorts_of_words(device: &Device, blas: &mut Blas, random: &mut Rng) -> Result<()> {
    for len in [0, 1, 2, 5120, if scale(device) == 4 { 3_000_001 } else { 17_001 }] {
        // Many keys are equal, and some have the digit that stands for none.
        let keys = Vec::from_iter((0..len).map(|_| [random.i32(..), random.i32(-3..3), i32::MAX][random.usize(..3)]));
        check_sort::<i32, u32>((device, blas), &keys, Order::Ascending, Ord::cmp)?;
    }
    let special = [0.0, -0.0, f32::NAN, -f32::NAN, f32::INFINITY, f32::NEG_INFINITY];
    let keys = Vec::from_iter((0..3000).map(|_| f32::from_bits(random.u32(..))).chain(special).chain(special));
    check_sort::<f32, u64>((device, blas), &keys, Order::Descending, f32::total_cmp)
}

#[test]
fn sorts_are_stable_in_both_orders() {
    on_every_device(sorts_of_words);
    on_every_device(|device, blas, random| {
        let keys = Vec::from_iter((0..2600).map(|_| f64::from_bits(random.u64(..))));
        check_sort::<f64, u32>((device, blas), &keys, Order::Ascending, f64::total_cmp)
    });
}

#[test]
fn they_end_where_no_group_may_wait() -> Result<()> {
    let (device, mut random) = (Device::simulator(), Rng::with_seed(1));
    let mut blas = Blas::with_family(&device, Family::Gpu);
    blas.never_wait_for_groups();
    integer_scans(&device, &mut blas, &mut random)?;
    sorts_of_words(&device, &mut blas, &mut random)
}

#[test]
fn lengths_that_differ_are_refused() -> Result<()> {
    let device = Device::simulator();
    let (mut blas, mut x, mut y) = (Blas::new(&device), device.upload(&[2u32, 1])?, device.zeros::<u32>(3)?);
    assert!(blas.scan(Scan::Inclusive, &x, &mut y).unwrap_err().to_string().contains("2 elements cannot have 3"));
    assert!(blas.sort_pairs(Order::Ascending, &mut x, &mut y).unwrap_err().to_string().contains("2 keys and 3"));
    assert_eq!((x.to_vec()?, y.to_vec()?), (vec![2, 1], vec![0; 3]));
    Ok(())
}
