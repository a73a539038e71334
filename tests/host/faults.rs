//! A fault stays with its device until it is taken.

use crate::support::{fault, on_every_device};
use crate::{add, churn};

#[test]
fn every_wait_and_read_back_fails_until_the_fault_is_taken() {
    on_every_device(|device| {
        let (mut x, other) = (device.upload(&[1, 2])?, device.upload(&[5u8])?);
        let earlier = add(device, 2, 1, &mut x)?;
        let event = add(device, 3, 10, &mut x)?;
        churn(device, 3, 0, &mut x)?;
        let from_a_thread = std::thread::scope(|scope| scope.spawn(|| other.to_vec()).join().unwrap());
        for error in [
            event.wait().err(),
            earlier.wait().err(),
            device.clone().finish().err(),
            x.to_vec().err(),
            from_a_thread.err(),
        ] {
            assert_eq!(error.unwrap().fault().unwrap().kernel, "add");
        }
        assert!(format!("{:?}", device.finish().unwrap_err()).contains("until `device.take_fault()`"));
        assert!(device.with_route(device.route())?.finish().is_ok());

        assert_eq!(fault(device).at.instruction, "LOAD(x) R0.x, GID.x");
        assert_eq!(device.take_fault()?, None);
        assert_eq!(x.to_vec()?, [12, 13]);
        churn(device, 3, 0, &mut x)?;
        assert_eq!(fault(device).kernel, "churn");
        Ok(())
    });
}

#[test]
fn a_launch_that_cannot_fault_does_not_hide_one_before_it() {
    amdil::kernel! { fn harmless(x: &mut [u32]) { STORE.clip(x) 0, 1 } }
    on_every_device(|device| {
        let mut x = device.zeros(2)?;
        harmless(device, 1, &mut x)?.wait()?;
        add(device, 3, 1, &mut x)?;
        assert!(harmless(device, 1, &mut x)?.wait().is_err());
        assert_eq!(fault(device).kernel, "add");
        harmless(device, 1, &mut x)?.wait()
    });
}

#[test]
fn no_fault_is_lost_to_a_thread_that_takes_them() {
    on_every_device(|device| {
        let mut x = device.zeros(1)?;
        for _ in 0..200 {
            let taken = std::thread::scope(|scope| {
                let taker = scope.spawn(|| device.take_fault().unwrap());
                add(device, 2, 1, &mut x).unwrap();
                taker.join().unwrap()
            });
            assert_ne!(taken.is_some(), device.take_fault()?.is_some());
        }
        Ok(())
    });
}
