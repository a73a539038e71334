//! The kernel, and the same product one bit at a time.

use amdil::u32x8;

amdil::include_kernel!("field.kernel");

/// The high half and then the low, so that it compares as a number does.
type Wide = (u128, u128);

fn wide(limbs: u32x8) -> Wide {
    let half = |limbs: &[u32]| limbs.iter().rev().fold(0, |half, &limb| half << 32 | u128::from(limb));
    (half(&limbs[4..]), half(&limbs[..4]))
}

fn add(a: Wide, b: Wide) -> Wide {
    let (low, carry) = a.1.overflowing_add(b.1);
    (a.0.wrapping_add(b.0).wrapping_add(carry.into()), low)
}

fn product(a: Wide, b: u32x8) -> Wide {
    let modulus = wide(MODULUS);
    let mut total = (0, 0);
    for bit in 0..256 {
        if b[bit / 32] >> (bit % 32) & 1 == 1 {
            total = add(total, a);
        }
        if total.1 & 1 == 1 {
            total = add(total, modulus);
        }
        total = (total.0 >> 1, total.1 >> 1 | total.0 << 127);
    }
    let negated_modulus = add((!modulus.0, !modulus.1), (0, 1));
    if total >= modulus { add(total, negated_modulus) } else { total }
}

/// Random members of the field, after the greatest.
pub fn numbers(count: usize, seed: u64) -> Vec<u32x8> {
    let mut random = fastrand::Rng::with_seed(seed);
    let greatest = std::array::from_fn(|limb| MODULUS[limb] - u32::from(limb == 0));
    let any = || std::array::from_fn(|limb| if limb == 7 { random.u32(..MODULUS[7]) } else { random.u32(..) });
    [greatest].into_iter().chain(std::iter::repeat_with(any)).take(count).collect()
}

/// Whether `found` is what `scale` should make of `x`.
pub fn is_scaled(found: u32x8, times: u32, factor: u32x8, x: u32x8) -> bool {
    wide(found) == (0..times).fold(wide(x), |x, _| product(x, factor))
}
