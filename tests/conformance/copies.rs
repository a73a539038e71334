//! Asynchronous copies, prefetches, and LDS beyond 48 KiB.

use amdil::kernel;

use crate::support::{fault, on_every_device};

#[test]
fn each_size_arrives_by_its_wait() {
    kernel! {
        #[group(32)]
        fn stages(x: &[u16], out: &mut [u16]) {
            LDS tile: [u16; 14 * 32]
            VECMUL R0.xyz, LID.x, [8, 4, 2]
            ASYNC_COPY(tile) R0.x, x, R0.x, 8
            ASYNC_COMMIT
            ASYNC_COPY(tile) R0.y + 256, x, R0.y + 256, 4
            ASYNC_COPY(tile) R0.z + 384, x, R0.z + 384, 2
            ASYNC_COMMIT
            UNROLL batch IN 0..2 {
                ASYNC_WAIT 1 - batch
                BARRIER
                FOR i IN 256 * batch..256 + 192 * batch STEP 32 {
                    ADD R1.x, i, LID.x
                    LOAD(tile) R1.y, R1.x
                    STORE(out) R1.x, R1.y
                }
            }
        }
    }
    let x: Vec<u16> = (0..14 * 32).map(|i| 100 * i + 1).collect();
    on_every_device(|device| {
        let mut out = device.zeros(x.len())?;
        stages(device, 32, &device.upload(&x)?, &mut out)?;
        assert_eq!(out.to_vec()?, x);
        Ok(())
    });
}

#[test]
fn a_copy_past_the_end_brings_zeros() {
    kernel! {
        #[group(3)]
        fn edge<const CLIPS in [false, true]>(x: &[u32], out: &mut [u32]) {
            LDS tile: [u32; 12]
            MUL R0.x, LID.x, 4
            VECMOV R1, 9
            STORE(tile) R0.x, R1
            IF CLIPS { ASYNC_COPY.clip(tile) R0.x, x, R0.x, 4 } ELSE { ASYNC_COPY(tile) R0.x, x, R0.x, 4 }
            ASYNC_COMMIT
            ASYNC_WAIT 0
            LOAD(tile) R1, R0.x
            STORE(out) R0.x, R1
        }
    }
    on_every_device(|device| {
        let (x, mut out) = (device.upload(&(1..=13).collect::<Vec<_>>())?, device.zeros(12)?);
        edge::<true>(device, 3, &x.slice(..6)?, &mut out)?;
        assert_eq!(out.to_vec()?, [1, 2, 3, 4, 5, 6, 0, 0, 0, 0, 0, 0]);
        edge::<false>(device, 3, &x.slice(..10)?, &mut out)?;
        assert!(fault(device).kind.to_string().contains("out of range for `x`, whose length is 10"));
        assert_eq!(out.to_vec()?, [1, 2, 3, 4, 5, 6, 7, 8, 0, 0, 0, 0]);
        edge::<false>(device, 1, &x.slice(1..)?, &mut out)?;
        assert!(matches!(fault(device).kind, amdil::FaultKind::Misaligned { .. }));
        Ok(())
    });
}

#[test]
fn a_whole_vector_arrives_or_is_zeros() {
    kernel! {
        #[group(3)]
        fn vectors<const CLIPS in [false, true]>(first: u32, x: &[u32x4], out: &mut [u32x4]) {
            LDS tile: [u32; 12]
            MUL R0.x, LID.x, 4
            ADD R0.y, LID.x, first
            VECMOV R1, 9
            STORE(tile) R0.x, R1
            IF CLIPS { ASYNC_COPY.clip(tile) R0.x, x, R0.y, 1 } ELSE { ASYNC_COPY(tile) R0.x, x, R0.y, 1 }
            ASYNC_COMMIT
            ASYNC_WAIT 0
            LOAD(tile) R1, R0.x
            STORE(out) LID.x, R1
        }
    }
    assert!(!vectors_description::<true>().unwrap().listing(amdil::Target::Ptx).unwrap().contains("ld.global"));
    on_every_device(|device| {
        let (x, mut out) = (device.upload(&[[1; 4], [2; 4], [3; 4]])?, device.zeros(3)?);
        vectors::<true>(device, 3, u32::MAX, &x.slice(..1)?, &mut out)?;
        assert_eq!(out.to_vec()?, [[0; 4], [1; 4], [0; 4]]);
        vectors::<false>(device, 3, 0, &x.slice(..2)?, &mut out)?;
        assert!(fault(device).kind.to_string().contains("out of range for `x`, whose length is 2"));
        assert_eq!(out.to_vec()?, [[1; 4], [2; 4], [0; 4]]);
        Ok(())
    });
}

#[test]
fn large_lds_works_or_is_refused() {
    kernel! {
        #[group(256)]
        fn large(out: &mut [u32]) {
            LDS cells: [u32; 200 << 8]
            FOR i IN LID.x..cells.len STEP 256 { STORE(cells) i, i }
            BARRIER
            MUL R0.x, LID.x, 200
            LOAD(cells) R0.x, R0.x + 199
            STORE(out) LID.x, R0.x
        }
    }
    on_every_device(|device| {
        let mut out = device.zeros(256)?;
        match large(device, 256, &mut out) {
            Ok(_) => assert_eq!(out.to_vec()?, (0..256).map(|item| 200 * item + 199).collect::<Vec<_>>()),
            Err(error) => {
                assert!(error.to_string().contains("LDS"), "{error}");
                assert!(device.limits().lds_bytes < 200 << 10 || matches!(device.route(), amdil::Route::AmdIl(_)));
            }
        }
        Ok(())
    });
}

#[test]
fn a_prefetch_changes_nothing_wherever_it_points() {
    kernel! {
        #[group(4)]
        fn ahead(x: &[f32x2], far: i64, #[write_only] out: &mut [f32x2]) {
            PREFETCH(x) GID.x + 2
            PREFETCH(x) far
            PREFETCH(out) 3
            LOAD(x) R0.xy, GID.x
            STORE(out) GID.x, R0.xy
        }
    }
    let x = [[1.0, 2.0], [3.0, 4.0], [5.0, 6.0], [7.0, 8.0]];
    on_every_device(|device| {
        for far in [-1, 1 << 40] {
            let mut out = device.zeros(4)?;
            ahead(device, 4, &device.upload(&x)?, far, &mut out)?;
            assert_eq!(out.to_vec()?, x);
        }
        Ok(())
    });
    for target in [amdil::Target::Ptx, amdil::Target::OpenClC] {
        let code = String::from_utf8(ahead_description().unwrap().binary(target).unwrap()).unwrap();
        assert_eq!(code.matches("prefetch").count(), 3, "{code}");
    }
}
