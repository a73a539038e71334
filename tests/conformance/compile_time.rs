//! Constants, `UNROLL`, `DEF`, generics, and the places where kernels can be written.

use amdil::{Device, Result, kernel};

use crate::support::{fault, on_every_device};

#[test]
fn constants_follow_rust() {
    kernel! {
        pub CONST N: usize = 2 + 3 * 4 - (1 << 2 | 1) % 3;
        pub CONST NEGATIVE: i64 = -7 / 2;
        pub CONST IS_BIG: bool = N > 10 && !(N == 3);
        fn constants(whole: &mut [i64], float: &mut [f32]) {
            CONST N = N * 2
            STORE(whole) 0, [N, NEGATIVE, -7 % 2, !5 & 0xff]
            STORE(whole) 4, [i64::MIN, 1 << 100 >> 98, 300 as u8 as i64, -2.9 as i64]
            STORE(float) 0, [0.1, 7.038531e-26, 16_777_216, 1.0 / N as f32]
            IF IS_BIG || 1 / 0 > 0 { STORE(whole) 8, 0b101 } ELSE { STORE(whole) missing, 1.5 }
        }
    }
    assert_eq!((N, NEGATIVE, IS_BIG), (12, -3, true));
    on_every_device(|device| {
        let (mut whole, mut float) = (device.zeros(9)?, device.zeros(4)?);
        constants(device, 1, &mut whole, &mut float)?;
        assert_eq!(whole.to_vec()?, [24, -3, -1, 250, i64::MIN, 4, 44, -2, 5]);
        // The second rounds differently by way of `f64`.
        assert_eq!(float.to_vec()?, [0.1, 7.038531e-26, 16_777_216.0, 1.0 / 24.0]);
        Ok(())
    });
}

#[test]
fn a_def_works_on_its_arguments_and_keeps_its_locals() {
    kernel! {
        DEF swap(a, b) {
            MOV R0.x, a
            MOV a, b
            MOV b, R0.x
        }
        fn expanded(out: &mut [i32]) {
            REG t: i32, list: [i32; 3]
            VECMOV R0, [1i32, 2, 3, 4]
            MOV t, 10
            swap(R0.x, R0.w)
            UNROLL i IN 0..5 STEP 2 { twice(list[i / 2], -R0[i / 2], i) }
            emit(out, GID.x + 4, list)
            STORE(out) 0, R0
            STORE(out) 7, t
        }
        DEF twice(d, a, extra) {
            REG t: i32
            ADD t, a, a
            ADD d, t, extra
        }
        DEF emit(slot, first, values) {
            UNROLL i IN 0..3 { STORE(slot) first + i, values[i] }
        }
    }
    on_every_device(|device| {
        let mut out = device.zeros(8)?;
        expanded(device, 1, &mut out)?;
        assert_eq!(out.to_vec()?, [4, 2, 3, 1, -8, -2, -2, 10]);
        Ok(())
    });
}

#[test]
fn layout_and_letter_case_carry_no_meaning() {
    kernel! {
        fn loose(step: i32, lane: i32, out: &mut [i32]) {
            DEF add(d) { SUB d, d, 1 }
            reg max: i32; mov max, 0; for i in -2..step step step { Max max, max,
                    lane if i<-1 { add(max) } else { ADD max, max, 10 } }
            /// A doc comment is a comment.
            store(0) gid.X, max;
        }
    }
    on_every_device(|device| {
        let mut out = device.zeros(1)?;
        loose(device, 1, 3, 5, &mut out)?;
        assert_eq!(out.to_vec()?, [15]);
        Ok(())
    });
}

#[test]
#[forbid(non_snake_case, dead_code)]
fn names_never_become_code() {
    kernel! {
        fn größe(kernel: u32, local: &[u32], float4: &mut [u32], device: u32, range: u32, M_PI: u32, r#fn: u32) {
            REG end: u32, größe: u32
            LOAD(local) end, kernel
            MAD größe, end, device, range
            MAD größe, größe, M_PI, r#fn
            STORE(float4) 0, größe
        }
    }
    mod größe {}
    const M_PI: u32 = 5;
    on_every_device(|device| {
        let mut out = device.zeros(1)?;
        größe(device, 1, 1, &device.upload(&[0, 2])?, &mut out, 3, 4, M_PI, 6)?;
        assert_eq!(out.to_vec()?, [56]);
        Ok(())
    });
}

/// Kernels in a scope where every name that a launcher might use means something else.
#[no_implicit_prelude]
#[expect(dead_code, non_upper_case_globals, non_camel_case_types, unused_macros)]
mod crowded {
    static device: () = ();
    const range: () = ();
    static x: () = ();
    struct a;
    struct image(());
    enum Letters {
        y,
    }
    use Letters::y;

    struct Result;
    struct Ok;
    struct Err;
    struct usize;
    struct u32;
    struct str;
    struct N;
    struct T;
    const TOKENS: () = ();
    const VARIANTS: () = ();
    const VARIANT: () = ();
    const UNUSED: Letters = y;
    mod amdil {}
    mod core {}
    mod std {}
    mod diagnostic {}
    mod clippy {}
    macro_rules! include_bytes {
        () => {};
    }

    trait TakesEveryMethod: ::core::marker::Sized {
        fn kernel(self) {}
        fn after(self) {}
        fn launch(self) {}
    }
    impl<Any> TakesEveryMethod for Any {}

    ::amdil::kernel! {
        pub CONST BIAS: u32 = 100
        pub CONST HALF: f32 = 0.5
        pub fn generic<T in [u32, f32], const N in [2, 4], const VARIANTS in [1, 3]>(a: T, x: &[[T; N]], y: &mut [T]) {
            REG v: [T; N]
            LOAD(x) v, 0
            VECMAD v, v, a, VARIANTS
            STORE(y) 0, v
        }
        #[group(1, 1)]
        pub fn many(device: u32, range: u32, device_: u32, A: u32, a: u32, many_description: &mut [u32]) {
            STORE(many_description) 0, device
            STORE(many_description) 1, range
            STORE(many_description) 2, device_
            STORE(many_description) 3, A
            STORE(many_description) 4, a
            STORE(many_description) 5, BIAS
        }
        pub unsafe fn pictured(image: &Image2D<f32>) { }
    }
    ::amdil::include_kernel!("shared.kernel", "included.kernel");
}

#[test]
fn launchers_use_nothing_from_the_scope_around_them() -> Result<()> {
    let device = Device::simulator();
    let mut out = device.zeros(6)?;
    crowded::many(&device, [1, 1], 1, 2, 3, 4, 5, &mut out)?;
    assert_eq!(out.to_vec()?, [1, 2, 3, 4, 5, 100]);
    crowded::generic::<u32, 2, 3>(&device, 1, 10, &device.upload(&[[6, 7]])?, &mut out)?;
    assert_eq!(out.to_vec()?[..2], [63, 73]);
    assert_eq!((crowded::BIAS, crowded::HALF), (100, 0.5));
    Ok(())
}

#[test]
fn generic_rust_names_the_bound() {
    kernel! {
        #[group(4 * N)]
        fn offset<const N in [2, 8], T in [u32, f32], const BY in [-1, 1], const SKIP in [false, true]>(x: &mut [[T; N]]) {
            IF SKIP { RET }
            REG v: [T; N]
            LOAD(x) v, GID.x
            IF BY < 0 { VECSUB v, v, N } ELSE { VECADD v, v, N }
            STORE(x) GID.x, v
        }
    }
    fn run<const N: usize, T: OffsetGenerics<N, BY, SKIP>, const BY: isize, const SKIP: bool>(
        device: &Device,
        value: T,
    ) -> Result<[T; N]> {
        assert_eq!(offset_description::<N, T, BY, SKIP>()?.group(), [4 * N as u32]);
        let mut x = device.upload(&[[value; N]])?;
        offset::<N, T, BY, SKIP>(device, 1, &mut x)?;
        Ok(x.to_vec()?[0])
    }
    on_every_device(|device| {
        assert_eq!(run::<2, u32, -1, false>(device, 10)?, [8; 2]);
        assert_eq!(run::<8, f32, 1, false>(device, 0.5)?, [8.5; 8]);
        assert_eq!(run::<8, u32, 1, true>(device, 10)?, [10; 8]);
        Ok(())
    });
}

#[test]
fn macro_rules_can_write_a_kernel() {
    macro_rules! apply {
        ($visibility:vis $name:ident, $ty:ty, $op:ident, $n:expr, $dest:expr, $small:literal) => {
            kernel! {
                $visibility fn $name(x: &mut [$ty]) {
                    LOAD(x) $dest, GID.x
                    $op $dest, $dest, $n * $small
                    STORE(x) GID.x, $dest
                }
            }
        };
    }
    apply!(pub(crate) scale, [i32; 2], VECMUL, 1 + 2, R3.yz, -10);
    on_every_device(|device| {
        let mut x = device.upload(&[[1, 2]])?;
        scale(device, 1, &mut x)?;
        assert_eq!(x.to_vec()?, [[-30, -60]]);
        Ok(())
    });
}

#[test]
fn included_files_are_one_block_of_kernels() {
    amdil::include_kernel!("shared.kernel", "included.kernel");
    on_every_device(|device| {
        let mut out = device.zeros(1)?;
        scaled(device, 2, &device.upload(&[7.0, 8.0])?, &mut out)?;
        let found = fault(device).at;
        assert!(found.file.ends_with("shared.kernel") && found.line == 2, "{found}");
        assert!(found.call_file.unwrap().ends_with("included.kernel") && found.call_line == Some(7));
        scaled(device, 1, &device.zeros(0)?, &mut device.zeros(1)?)?;
        let found = fault(device).at;
        assert!(found.file.ends_with("included.kernel") && found.line == 5, "{found}");
        assert_eq!(out.to_vec()?, [7.0 * SCALE]);
        Ok(())
    });
}
