//! Buffers, slices and views.

use amdil::{Device, Error, f32x4, kernel};

use crate::add;
use crate::support::on_every_device;

#[test]
fn slices_name_parts_of_a_buffer() {
    kernel! {
        fn copy(x: &[u32], y: &mut [u32]) {
            LOAD(x) R0.x, GID.x
            STORE(y) GID.x, R0.x
        }
    }
    on_every_device(|device| {
        let mut buffer = device.upload(&[0, 1, 2, 3, 4, 5, 6, 7])?;
        let (left, mut right) = buffer.split_at_mut(3)?;
        copy(device, 2, &left.slice(1..)?, &mut right)?;
        for amount in [10, 100] {
            add(device, 1, amount, &mut right)?;
        }
        right.slice_mut(4..=4)?.write(&[70])?;
        right.slice_mut(2..3)?.copy_from(&left.slice(..1)?)?;
        assert_eq!(buffer.to_vec()?, [0, 1, 2, 111, 2, 0, 6, 70]);
        let inner = buffer.slice(2..)?.slice(1..3)?;
        assert_eq!((inner.len(), inner.to_vec()?), (2, vec![111, 2]));
        Ok(())
    });
}

#[test]
fn a_view_regroups_whole_vectors_only() {
    on_every_device(|device| {
        let mut buffer = device.upload(&[0.0f32, 1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0, 8.0])?;
        buffer.slice_mut(4..8)?.view_mut::<f32x4>()?.write(&[[9.0; 4]])?;
        let vectors = buffer.slice(..8)?.view::<f32x4>()?;
        assert_eq!(vectors.slice(1..)?.view::<f32>()?.to_vec()?, [9.0; 4]);
        assert!(matches!(buffer.view::<f32x4>(), Err(Error::Shape(_))));
        assert!(matches!(buffer.slice(1..5)?.view::<f32x4>(), Err(Error::Shape(_))));
        Ok(())
    });
}

#[test]
fn a_new_buffer_is_zero_even_in_used_memory() {
    on_every_device(|device| {
        for len in [1, 15, 17, 4099] {
            drop(device.upload(&vec![0xffu8; len])?);
            assert_eq!(device.zeros::<u8>(len)?.to_vec()?, vec![0; len]);
        }
        Ok(())
    });
}

#[test]
fn a_bad_size_is_an_error_and_loses_nothing() {
    on_every_device(|device| {
        for len in [usize::MAX, usize::MAX / 16 + 2, usize::MAX / 64] {
            assert!(matches!(device.zeros::<f32x4>(len), Err(Error::OutOfMemory(_))));
        }
        let mut buffer = device.upload(&[1u32, 2, 3])?;
        let (two, one) = (2, 1);
        assert!(buffer.slice(..4).is_err() && buffer.slice(two..one).is_err() && buffer.slice(..=usize::MAX).is_err());
        assert!(buffer.split_at_mut(4).is_err() && buffer.write(&[9]).is_err());
        assert!(buffer.copy_from(&Device::simulator().zeros(3)?).is_err());
        assert_eq!(buffer.to_vec()?, [1, 2, 3]);
        Ok(())
    });
}

#[test]
fn an_upload_is_done_with_the_hosts_memory() {
    on_every_device(|device| {
        let mut host = vec![7u32; 1 << 20];
        let buffer = device.upload(&host)?;
        host.fill(0);
        drop(host);
        assert!(buffer.to_vec()?.iter().all(|&value| value == 7));
        Ok(())
    });
}

#[test]
fn a_fill_sets_just_its_slice_whatever_the_element() {
    fn check<T: amdil::Element + PartialEq + std::fmt::Debug>(
        device: &amdil::Device,
        old: T,
        new: T,
    ) -> amdil::Result<()> {
        for range in [0..1000, 1..2, 3..998, 16..48, 5..5] {
            let mut expected = vec![old; 1000];
            let mut buffer = device.upload(&expected)?;
            buffer.slice_mut(range.clone())?.fill(new)?;
            expected[range].fill(new);
            assert_eq!(buffer.to_vec()?, expected);
        }
        Ok(())
    }
    on_every_device(|device| {
        check(device, 1u8, 200)?;
        check(device, false, true)?;
        check(device, 7u16, 0x1234)?;
        check(device, 1.5f32, -0.25)?;
        check(device, 1.5f64, 0.0)?;
        check(device, 1.5f64, 0.1)?;
        check(device, [9u8; 3], [1, 2, 3])?;
        check(device, [9u16; 3], [1, 2, 1])?;
        check(device, [9u32; 3], [4, 4, 4])?;
        check(device, [9u64; 16], std::array::from_fn(|lane| 1 << (4 * lane)))
    });
}
