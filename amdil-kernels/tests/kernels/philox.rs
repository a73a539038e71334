//! The random generator.

use amdil_kernels::{Philox, Result};

use crate::support::devices;

/// The known answers for `philox4x32 10` that come with Random123: counter, key and result, each lowest word first.
const PUBLISHED: [([u32; 4], [u32; 2], [u32; 4]); 3] = [
    ([0; 4], [0; 2], [0x6627e8d5, 0xe169c58d, 0xbc57ac4c, 0x9b00dbd8]),
    ([u32::MAX; 4], [u32::MAX; 2], [0x408f276d, 0x41c83b0e, 0xa20bc7c6, 0x6d5451fd]),
    (
        [0x243f6a88, 0x85a308d3, 0x13198a2e, 0x03707344],
        [0xa4093822, 0x299f31d0],
        [0xd16cfe09, 0x94fdcceb, 0x5001e420, 0x24126ea1],
    ),
];

fn joined(words: &[u32]) -> u128 {
    words.iter().rev().fold(0, |high, &word| high << 32 | u128::from(word))
}

#[test]
fn the_published_vectors_come_out_also_after_a_carry() -> Result<()> {
    for device in devices() {
        for (counter, key, block) in PUBLISHED {
            let mut words = device.zeros(4 * 101)?;
            Philox::at(joined(&key) as u64, joined(&counter).wrapping_sub(100)).fill_bits(&mut words)?;
            assert_eq!(words.to_vec()?[400..], block, "{device:?}");
        }
    }
    Ok(())
}

#[test]
fn fills_go_on_by_whole_blocks_and_floats_are_the_high_bits() -> Result<()> {
    for device in devices() {
        let (mut whole, mut parts) = (device.zeros(1000)?, device.zeros(1000)?);
        Philox::new(7).fill_bits(&mut whole)?;
        let (words, mut random) = (whole.to_vec()?, Philox::new(7));
        random.fill_bits(&mut parts.slice_mut(..7)?)?;
        random.fill_bits(&mut parts.slice_mut(8..)?)?;
        assert_eq!((parts.to_vec()?, random.counter()), ([&words[..7], &[0], &words[8..]].concat(), 250));

        let mut singles = device.zeros::<f32>(1000)?;
        Philox::new(7).fill_uniform(&mut singles)?;
        assert!(singles.to_vec()?.into_iter().eq(words.iter().map(|word| (word >> 8) as f32 / 16_777_216.0)));
        if !crate::skips::has_f64(&device) {
            continue;
        }
        let mut doubles = device.zeros::<f64>(500)?;
        Philox::new(7).fill_uniform(&mut doubles)?;
        assert!(
            doubles.to_vec()?.into_iter().eq(words.chunks(2).map(|pair| (joined(pair) >> 11) as f64 / 2f64.powi(53)))
        );
    }
    Ok(())
}
