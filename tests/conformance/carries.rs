//! `ADDC`, `SUBC` and `MADC`, against sums in `u128`.

use amdil::kernel;
use amdil_core::types::Scalar;

use crate::edges;
use crate::support::{column, compile, on_every_device};

/// What `mnemonic` makes of its sources, and its carry.
fn model(mnemonic: &str, scalar: Scalar, [a, b, c, carry]: [u64; 4]) -> [u64; 2] {
    let [a, b, c, carry, mask] = [a, b, c, carry, scalar.mask()].map(u128::from);
    let full = match mnemonic {
        "ADDC" => a + b + carry,
        "SUBC" => a.wrapping_sub(b + carry),
        "MADC" => ((a * b) & mask) + c + carry,
        _ => ((a * b) >> scalar.bits()) + c + carry,
    };
    [(full & mask) as u64, (full > mask).into()]
}

#[test]
fn each_instruction_at_the_edges() {
    for (mnemonic, scalar) in
        ["ADDC", "SUBC", "MADC", "MADC.hi"].into_iter().flat_map(|name| [(name, Scalar::U32), (name, Scalar::U64)])
    {
        let mut values = edges::extremes(scalar);
        values.extend([2, scalar.mask() - 1, scalar.mask() / 2 + 1, 0x9e37_79b9_7f4a_7c15 & scalar.mask()]);
        let count = values.len();
        let case = |n: usize| [values[n % count], values[n / count % count], values[n / count / count % count]];
        let cases: Vec<_> = (0..2 * count.pow(3)).map(|n| (case(n / 2), n as u64 % 2)).collect();
        let sources = if mnemonic.starts_with("MADC") { "R0.x, R0.y, R0.z" } else { "R0.x, R0.y" };
        // The second writes its results over its own sources.
        let kernel = compile(&format!(
            "fn k(x: &[{scalar}], out: &mut [{scalar}]) {{
                REG at: u32, carry: bool, next: bool
                MUL at, GID.x, 4  LOAD(x) R0, at  NE carry, R0.w, 0
                {mnemonic} R1.x, next, {sources}, carry   CVT.{scalar} R1.y, next
                {mnemonic} R0.x, carry, {sources}, carry  CVT.{scalar} R0.y, carry
                VECMOV R1.zw, R0.xy  STORE(out) at, R1 }}"
        ));
        let x: Vec<_> = cases.iter().flat_map(|&([a, b, c], carry)| [a, b, c, carry]).collect();
        let results = cases.iter().map(|&([a, b, c], carry)| model(mnemonic, scalar, [a, b, c, carry]));
        let expected: Vec<_> = results.flat_map(|result| [result, result].concat()).collect();
        on_every_device(|device| {
            let mut columns = [column::upload(device, scalar, &x)?, column::upload(device, scalar, &x)?];
            column::launch(device, &kernel, &[cases.len()], &mut columns, 0)?;
            assert!(columns[1].bits()? == expected, "{mnemonic} on {scalar}");
            Ok(())
        });
    }
}

fn wide_numbers() -> Vec<[u128; 2]> {
    let mut random = fastrand::Rng::with_seed(1);
    let mut values = vec![0, 1, u128::MAX, u128::MAX - 1, 1 << 127, (1 << 96) - 1, 1 << 32];
    values.extend((0..5).map(|_| random.u128(..)));
    values.iter().flat_map(|&a| values.iter().map(move |&b| [a, b])).collect()
}

/// The machine has one flag. So these chains are broken in each way that must take a carry out of it.
#[test]
fn a_carry_is_a_lane_like_any_other() {
    kernel! {
        fn chains(x: &[u32x8], out: &mut [u32x16]) {
            REG both: u32x8, r: u32x16, carry: bool, borrow: bool
            LOAD(x) both, GID.x
            MOV carry, false
            MOV borrow, false
            // Two chains, interleaved.
            UNROLL i IN 0..4 {
                ADDC r[i], carry, both[i], both[4 + i], carry
                SUBC r[4 + i], borrow, both[i], both[4 + i], borrow
            }
            // A borrow that comes in as a carry, and a carry that is read twice.
            SUBC r[8], borrow, both[0], both[4], false
            ADDC r[9], carry, both[1], both[5], borrow
            ADDC r[10], _, 0, 0, carry
            SUBC r[11], _, 0, 0, carry
            // A carry that goes round a loop, and one that is read after a branch.
            MOV carry, true
            MOV r[12], both[0]
            FOR round IN 0..3 { ADDC r[12], carry, r[12], both[4], carry }
            ADDC r[13], carry, both[3], both[7], false
            IF both[0] > both[4] { ADDC r[14], _, both[0], both[0], true } ELSE { MOV r[14], 5 }
            ADDC r[15], _, 0, 0, carry
            STORE(out) GID.x, r
        }
    }
    let limbs = |number: u128| [0, 1, 2, 3].map(|limb| (number >> (32 * limb)) as u32);
    let add = |a: u32, b: u32, carry: bool| {
        let sum = u64::from(a) + u64::from(b) + u64::from(carry);
        (sum as u32, sum >> 32 != 0)
    };
    let expected = |&[first, second]: &[u128; 2]| {
        let (a, b) = (limbs(first), limbs(second));
        let (mixed, carry) = add(a[1], b[1], a[0] < b[0]);
        let (looped, _) = (0..3).fold((a[0], true), |(sum, carry), _| add(sum, b[0], carry));
        let (top, top_carry) = add(a[3], b[3], false);
        [
            limbs(first.wrapping_add(second)),
            limbs(first.wrapping_sub(second)),
            [a[0].wrapping_sub(b[0]), mixed, carry.into(), u32::from(carry).wrapping_neg()],
            [looped, top, if a[0] > b[0] { add(a[0], a[0], true).0 } else { 5 }, top_carry.into()],
        ]
    };
    let pairs = wide_numbers();
    on_every_device(|device| {
        let mut out = device.zeros(pairs.len())?;
        chains(device, pairs.len(), &device.upload_pod(&pairs)?.cast()?, &mut out)?;
        assert_eq!(out.to_pod_vec::<[[u32; 4]; 4]>()?, pairs.iter().map(expected).collect::<Vec<_>>());
        Ok(())
    });
}

#[test]
fn a_sum_is_negated_with_its_carry() {
    kernel! {
        fn negated(x: &[u32x4], out: &mut [u32x4]) {
            REG carry: bool, sum: u32, none: u32, term: u32
            LOAD(x) R0, GID.x
            NE carry, R0.w, 0
            ADDC sum, _, R0.x, R0.y, carry
            ADDC R1.x, _, -sum, R0.z, carry
            SUBC sum, _, R0.x, R0.y, carry
            NEG term, sum
            SUBC R1.y, _, term, R0.z, carry
            ADDC sum, _, R0.y, R0.z, carry
            MOV none, 0
            SUB term, none, sum
            MOV R2.x, term
            ADDC R1.z, _, R0.x, R2.x, carry
            SUBC sum, _, R0.z, R0.x, carry
            MUL term, sum, u32::MAX
            MADC R1.w, _, R0.y, 1, term, carry
            STORE(out) GID.x, R1
        }
    }
    let expected = [0, 1].map(|carry: i32| {
        let [x, y, z] = [100, 20, 3];
        [z - x - y, y - x - z, x - y - z, y - z + x + 2 * carry].map(i32::cast_unsigned)
    });
    on_every_device(|device| {
        let mut out = device.zeros(2)?;
        negated(device, 2, &device.upload(&[[100, 20, 3, 0], [100, 20, 3, 1]])?, &mut out)?;
        assert_eq!(out.to_vec()?, expected);
        Ok(())
    });
}

#[test]
fn rows_of_products_make_a_wide_product() {
    kernel! {
        fn product<T in [u32, u64], const LIMBS in [2, 4]>(x: &[T], out: &mut [T]) {
            REG a: [T; LIMBS], b: [T; LIMBS], sum: [T; LIMBS], at: u32, carry: bool
            MUL at, GID.x, 2 * LIMBS
            LOAD(x) a, at
            LOAD(x) b, at + LIMBS
            VECMOV sum, 0
            UNROLL i IN 0..LIMBS {
                MOV carry, false
                UNROLL j IN 0..LIMBS - i { MADC sum[i + j], carry, a[j], b[i], sum[i + j], carry }
                MOV carry, false
                UNROLL j IN 0..LIMBS - i - 1 { MADC.hi sum[i + j + 1], carry, a[j], b[i], sum[i + j + 1], carry }
            }
            MUL at, GID.x, LIMBS
            STORE(out) at, sum
        }
    }
    let pairs = wide_numbers();
    let expected: Vec<_> = pairs.iter().map(|&[a, b]| a.wrapping_mul(b)).collect();
    on_every_device(|device| {
        let x = device.upload_pod(&pairs)?;
        let (mut words, mut longs) = (device.zeros(4 * pairs.len())?, device.zeros(2 * pairs.len())?);
        product::<u32, 4>(device, pairs.len(), &x.cast()?, &mut words)?;
        product::<u64, 2>(device, pairs.len(), &x.cast()?, &mut longs)?;
        assert_eq!(words.to_pod_vec::<u128>()?, expected);
        assert_eq!(longs.to_pod_vec::<u128>()?, expected);
        Ok(())
    });
}
