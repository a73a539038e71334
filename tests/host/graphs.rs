//! Recording launches, and replaying them.

use amdil::Error;

use crate::support::{fault, on_every_device};
use crate::{add, churn, churned, slow_rounds};

#[test]
fn a_graph_runs_only_when_replayed_and_sees_new_inputs() {
    on_every_device(|device| {
        let (mut x, mut y) = (device.upload(&[1, 2, 3])?, device.zeros::<u32>(4)?);
        let mut graph = device.record((&mut x, &mut y), |(x, y)| {
            add(device, 3, 10, *x)?;
            add(device, 0, 10, *x)?;
            y.slice_mut(..3)?.copy_from(*x)?;
            y.slice_mut(3..)?.fill(7)?;
            y.slice_mut(4..)?.fill(8)?;
            add(device, 4, 100, *y).map(drop)
        })?;
        assert_eq!(graph.held().0.to_vec()?, [1, 2, 3]);
        graph.replay()?;
        graph.replay()?.wait()?;
        assert_eq!(graph.held().1.to_vec()?, [121, 122, 123, 107]);
        graph.held_mut().0.write(&[5, 5, 5])?;
        graph.replay()?;
        drop(graph);
        assert_eq!(y.to_vec()?, [115, 115, 115, 107]);
        device.record((), |()| Ok(()))?.replay()?.wait()
    });
}

#[test]
fn a_buffer_made_while_recording_is_kept_and_zeroed_for_each_replay() {
    on_every_device(|device| {
        let mut graph = device.record(device.zeros::<u32>(2)?, |out| {
            let mut sums = device.zeros(2)?;
            add(device, 2, 3, &mut sums)?;
            out.copy_from(&sums)
        })?;
        let bystander = device.upload(&[9u32, 9])?;
        graph.replay()?;
        graph.replay()?;
        assert_eq!((graph.into_held().to_vec()?, bystander.to_vec()?), (vec![3, 3], vec![9, 9]));
        Ok(())
    });
}

#[test]
fn what_needs_the_host_is_refused_and_leaves_the_device_usable() {
    on_every_device(|device| {
        let (mut x, host) = (device.upload(&[1])?, device.pinned::<u32>(1)?);
        let outcome = device.record(&mut x, |x| {
            let errors = [
                add(device, 1, 1, *x)?.wait().err(),
                x.to_vec().err(),
                x.write(&[2]).err(),
                device.upload(&[2]).err(),
                device.start_upload(&host, .., *x).err(),
                device.finish().err(),
                device.take_fault().err(),
                device.time(|| Ok(())).err(),
                device.record((), |()| Ok(())).err(),
            ];
            assert!(errors.iter().all(|error| matches!(error, Some(Error::Recording(_)))), "{errors:?}");
            device.finish()
        });
        assert!(
            outcome.unwrap_err().to_string().starts_with("cannot wait for a device while a graph is being recorded")
        );
        assert!(std::panic::catch_unwind(|| device.record((), |()| panic!("in the recording")).map(drop)).is_err());
        add(device, 1, 5, &mut x)?;
        assert_eq!(x.to_vec()?, [6]);
        Ok(())
    });
}

#[test]
fn another_thread_is_not_recorded() {
    on_every_device(|device| {
        let (mut x, mut y) = (device.zeros::<u32>(1)?, device.zeros::<u32>(1)?);
        let mut graph = device.record(&mut x, |x| {
            std::thread::scope(|scope| scope.spawn(|| add(device, 1, 1, &mut y)?.wait()).join().unwrap())?;
            add(&device.new_queue()?, 1, 10, *x).map(drop)
        })?;
        graph.replay()?;
        graph.replay()?;
        drop(graph);
        assert_eq!((x.to_vec()?, y.to_vec()?), (vec![20], vec![1]));
        Ok(())
    });
}

#[test]
fn a_replay_is_in_order_with_other_queues() {
    on_every_device(|device| {
        let (other, rounds) = (device.new_queue()?, slow_rounds(device));
        let mut graph = other.record(device.upload(&[1])?, |x| churn(&other, 1, rounds, x).map(drop))?;
        churn(device, 1, rounds, graph.held_mut())?;
        graph.replay()?;
        graph.replay_on(device)?;
        assert_eq!(graph.held().to_vec()?, [churned(3 * rounds, 1)]);
        assert!(graph.replay_on(&amdil::Device::simulator()).unwrap_err().to_string().contains("another `Device`"));
        Ok(())
    });
}

#[test]
fn each_replay_can_fault_be_timed_or_be_recorded() {
    on_every_device(|device| {
        let mut graph = device.record(device.zeros::<u32>(1)?, |x| add(device, 2, 1, x).map(drop))?;
        device.finish()?;
        for _ in 0..2 {
            assert!(graph.replay()?.wait().is_err());
            assert_eq!(fault(device).kernel, "add");
        }
        let mut inner = device.record(graph.into_held(), |x| add(device, 1, 10, x).map(drop))?;
        assert!(!device.time(|| inner.replay())?.1.kernel.is_zero());
        let mut outer = device.record(inner, |inner| inner.replay().and_then(|_| inner.replay()).map(drop))?;
        outer.replay()?;
        assert_eq!(outer.held().held().to_vec()?, [32]);
        Ok(())
    });
}

#[test]
fn gds_images_and_resident_kernels_are_replayed() {
    amdil::kernel! {
        #[resident] #[group(32)]
        fn tally(picture: &Image2D<u32>, out: &mut [u32]) {
            GDS count: [u32; 1]
            VECMOV R1.xy, 0
            LOAD(picture) R0.x, R1.xy
            ATOMIC_ADD(count) _, 0, R0.x
            GRID_BARRIER
            IF GID.x == 0 {
                ATOMIC_ADD(count) R0.y, 0, 0
                DIV R0.y, R0.y, RANGE.x
                ATOMIC_ADD(out) _, 0, R0.y
            }
        }
    }
    on_every_device(|device| {
        let picture = device.image(1, &[5u32])?;
        let mut graph = device.record(device.zeros::<u32>(1)?, |out| tally(device, &picture, out).map(drop))?;
        for _ in 0..3 {
            graph.replay()?;
        }
        assert_eq!(graph.held().to_vec()?, [15]);
        Ok(())
    });
}
