//! One buffer's bytes as another type.

use amdil::{Error, Result, f16, kernel};

use crate::support::on_every_device;

kernel! {
    pub STRUCT Block { scale: f16, bits: [u8; 4] }
    pub STRUCT Padded { small: u8, large: u32 }
    pub STRUCT Flagged { is_set: bool }
}

#[track_caller]
fn refused<T: std::fmt::Debug>(outcome: Result<T>, says: &str) {
    assert!(matches!(&outcome, Err(Error::Shape(message)) if message.contains(says)), "{outcome:?}");
}

#[test]
fn a_cast_keeps_the_bytes_and_their_place() {
    on_every_device(|device| {
        let mut bytes = device.upload(&Vec::from_iter(0..20u8))?;
        assert_eq!(bytes.slice(4..12)?.cast::<u32>()?.to_vec()?, [0x0706_0504, 0x0b0a_0908]);
        let blocks = bytes.slice(2..)?.cast::<Block>()?;
        assert_eq!(blocks.slice(2..)?.to_vec()?, [Block { scale: f16::from_bits(0x0f0e), bits: [16, 17, 18, 19] }]);
        assert_eq!(blocks.slice(1..)?.cast::<u32>()?.slice(2..)?.to_vec()?, [0x1312_1110]);

        let mut last = bytes.slice_mut(8..)?;
        last.cast_mut::<Block>()?.fill(Block { scale: f16::from_bits(0x0201), bits: [3, 4, 5, 6] })?;
        assert_eq!(bytes.to_vec()?[7..], [7, 1, 2, 3, 4, 5, 6, 1, 2, 3, 4, 5, 6]);
        Ok(())
    });
}

#[test]
fn a_cast_that_could_make_a_bad_value_is_refused() {
    on_every_device(|device| {
        let bytes = device.zeros::<u8>(24)?;
        refused(bytes.slice(2..10)?.cast::<u32>(), "starts at byte 2");
        refused(bytes.slice(1..7)?.cast::<Block>(), "starts at byte 1");
        refused(bytes.slice(..8)?.cast::<Block>(), "8 bytes are not a multiple of 6");
        refused(bytes.cast::<bool>(), "not every byte is a `bool`");
        refused(bytes.cast::<Flagged>(), "not every byte is a `bool`");
        refused(device.zeros::<bool>(4)?.cast_mut::<u32>(), "not every byte is a `bool`");
        refused(device.zeros::<Padded>(1)?.cast::<u64>(), "padding would be read as data");
        refused(device.zeros::<Padded>(1)?.view::<u8>(), "padding would be read as data");
        assert_eq!(device.upload(&[true, false])?.cast::<u16>()?.to_vec()?, [1]);
        assert_eq!(bytes.cast::<Padded>()?.to_vec()?, [Padded { small: 0, large: 0 }; 3]);
        Ok(())
    });
}

#[test]
fn padding_stays_on_the_host() {
    on_every_device(|device| {
        // A download fills the padding too.
        let (mut bytes, mut pinned) = (device.upload(&[0xabu8; 8])?, device.pinned::<Padded>(1)?);
        device.start_download(&bytes.cast::<Padded>()?, &mut pinned, ..)?.wait()?;
        device.start_upload(&pinned, .., &mut bytes.cast_mut::<Padded>()?)?;
        assert_eq!(bytes.to_vec()?, [0xab, 0, 0, 0, 0xab, 0xab, 0xab, 0xab]);
        Ok(())
    });
}

#[test]
fn a_type_of_the_users_own_goes_there_and_back() {
    let values = [[1u128, u128::MAX], [1 << 100, 7]];
    on_every_device(|device| {
        let bytes = device.upload_pod(&values)?;
        assert_eq!(bytes.cast::<u64>()?.slice(5..7)?.to_vec()?, [1 << 36, 7]);
        assert_eq!(bytes.to_pod_vec::<[u128; 2]>()?, values);
        refused(bytes.to_pod_vec::<[u128; 3]>(), "64 bytes are not a multiple of 48");
        Ok(())
    });
}
