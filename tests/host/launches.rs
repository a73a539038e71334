//! Launches that are refused, shared between threads, abandoned, described and timed.

use std::time::Duration;

use amdil::{__Embedded as Embedded, Argument};
use amdil::{Device, DeviceKind, Error, Passing, Target, kernel};

use crate::support::{devices, on_every_device};
use crate::work::{add, add_description, churn};

#[test]
fn threads_that_share_a_kernel_each_get_their_own_result() {
    on_every_device(|device| {
        std::thread::scope(|scope| {
            for amount in 1..=8 {
                let device = device.clone();
                scope.spawn(move || {
                    let mut x = device.zeros(amount as usize).unwrap();
                    (0..1000).for_each(|_| _ = add(&device, x.len(), amount, &mut x).unwrap());
                    assert_eq!(x.to_vec().unwrap(), vec![1000 * amount; x.len()]);
                });
            }
        });
        Ok(())
    });
}

#[test]
fn queued_work_keeps_its_buffers() {
    on_every_device(|device| {
        let (mut slow, mut out) = (device.upload(&[1; 64])?, device.zeros(1 << 16)?);
        churn(device, 64, 100_000, &mut slow)?;
        out.copy_from(&device.upload(&[3u32; 1 << 16])?)?;
        let _reuses_the_memory = device.upload(&[4u32; 1 << 16])?;
        assert!(out.to_vec()? == [3; 1 << 16]);
        Ok(())
    });
}

#[test]
fn a_launch_that_does_not_suit_says_why() {
    kernel! {
        #[group(8, 8)]
        fn together() { BARRIER }
    }
    on_every_device(|device| {
        let reason = |result: amdil::Result<_>| match result {
            Err(Error::Launch { reason, .. }) => reason,
            other => panic!("{other:?}"),
        };
        assert!(reason(together(device, [16, 12])).contains("the range 12 is not a multiple of the group's 8"));
        assert!(reason(together(device, [1 << 30, 1 << 30])).contains("a launch has at most 4294967295"));
        assert!(reason(add(device, usize::MAX, 1, &mut device.zeros(1)?)).contains("a range is at most 4294967295"));
        assert!(
            reason(add(device, 1, 1, &mut Device::simulator().zeros(1)?)).contains("`x` belongs to another `Device`")
        );
        together(device, [0, 8]).map(drop)
    });
}

#[test]
fn a_kernel_that_needs_too_much_is_refused_before_the_driver() {
    kernel! {
        fn much_lds() {
            LDS tile: [u8; 1 << 20]
            STORE(tile) LID.x, 1
        }
        /// Few registers are in scope at once, but PoCL would overflow its stack with a place for each.
        #[group(1024)]
        fn many_kept(y: &mut [f32x16]) {
            UNROLL i IN 0..140 { REG r: f32x16  LOAD(y) r, LID.x  BARRIER  STORE(y) LID.x, r }
        }
        #[group(1024)]
        fn many_registers() {
            REG private: [f64x16; 1000]
            BARRIER
        }
    }
    for device in &devices() {
        let limits = device.limits();
        let is_too_wide = limits.group_size < 1024;
        let keeps_registers_on_a_stack =
            device.kind() == DeviceKind::Cpu && device.driver_kind() == amdil::DriverKind::OpenCl;
        for (result, is_too_much) in [
            (much_lds(device, 1), limits.lds_bytes < 1 << 20),
            (many_kept(device, 1024, &mut device.zeros(1024).unwrap()), is_too_wide || keeps_registers_on_a_stack),
            (many_registers(device, 1024), is_too_wide || device.kind() != DeviceKind::Simulator),
        ] {
            assert_eq!(matches!(result, Err(Error::Unsupported { .. })), is_too_much, "{result:?}");
        }
    }
}

#[test]
fn the_hidden_interface_cannot_forge_a_launch() {
    fn embedded(text: &str) -> Embedded {
        let source = amdil_core::source::Source::from_text("forged", text).unwrap();
        let tokens = source.embed([amdil_core::source::Span { start: 0, end: text.split(' ').count() as u32 }]);
        Embedded::new("forged", tokens.leak(), "k", 0)
    }
    let device = Device::simulator();
    assert!(matches!(embedded("fn k ( x : & [ u32 ] ) { STORE ( x ) 0 , 1 }").kernel(), Err(Error::Source(_))));
    assert!(matches!(Embedded::new("forged", "0 1 1 99 fn", "k", 0).kernel(), Err(Error::Source(_))));
    assert!(embedded("unsafe fn k ( ) { }").kernel().unwrap().launch(&device, &[1], &[]).is_err());

    let (kernel, x, mut floats) =
        (add_description().unwrap(), device.zeros::<u32>(1).unwrap(), device.zeros::<f32>(1).unwrap());
    let mut y = device.zeros::<u32>(1).unwrap();
    assert!(kernel.launch(&device, &[1], &[Argument::value(&1u32), Argument::read(&x)]).is_err());
    assert!(kernel.launch(&device, &[1], &[Argument::value(&1u32), Argument::write(&mut floats)]).is_err());
    assert!(kernel.launch(&device, &[1], &[Argument::value(&1u32), Argument::value(&1u32)]).is_err());
    assert!(kernel.launch(&device, &[1], &[Argument::value(&1u32)]).is_err());
    let right = [Argument::value(&1u32), Argument::write(&mut y)];
    assert!(kernel.launch(&device, &[1, 1], &right).is_err() && kernel.launch(&device, &[1], &right).is_ok());
}

#[test]
fn a_description_has_the_group_the_parameters_and_the_listing() {
    let kernel = add_description().unwrap();
    assert_eq!((kernel.name(), kernel.group(), kernel.lds_bytes()), ("add", &[64][..], 0));
    let parameters: Vec<_> = kernel.parameters().into_iter().map(|it| (it.name, it.passing, it.element)).collect();
    assert_eq!(
        parameters,
        [("amount".into(), Passing::Value, "u32".into()), ("x".into(), Passing::ReadWrite, "u32".into())]
    );
    for (target, became) in [(Target::Ptx, "add.u32 "), (Target::OpenClC, " + ")] {
        let listing = kernel.listing(target).unwrap();
        let mut after = listing.lines().skip_while(|line| !line.ends_with(": ADD R0.x, R0.x, amount")).skip(1);
        assert!(after.next().unwrap().contains(became) && after.next().unwrap().contains("STORE(x)"), "{listing}");
    }
}

#[test]
fn time_is_charged_to_what_ran() {
    on_every_device(|device| {
        let (mut x, uploading) = device.time(|| device.upload(&[1; 64]))?;
        assert!(uploading.transfer > Duration::ZERO && uploading.kernel.is_zero() && uploading.build.is_zero());
        let (inner, first) = device.time(|| Ok(device.time(|| churn(device, 64, 100, &mut x))?.1))?;
        assert!(first == inner && first.kernel > Duration::ZERO && first.transfer.is_zero());
        assert_eq!(first.build.is_zero(), device.route() == amdil::Route::Simulator);
        let again = device.time(|| churn(device, 64, 100, &mut x))?.1;
        assert!(again.kernel > Duration::ZERO && again.build.is_zero());
        churn(device, 64, 100, &mut x)?;
        assert_eq!(device.time(|| Ok(()))?.1, amdil::Timing::default());
        Ok(())
    });
}
