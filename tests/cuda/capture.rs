//! Launches inside a graph that the program captures.

use amdil::{Error, cuda as interop};

use super::raw::{Handle, capture, cuda, download, new_stream, on_cuda, upload};
use super::{adopt, borrow};
use crate::support::fault;
use crate::work::{add, churn, churned, slow_rounds};

fn replay(graph: Handle, stream: Handle) {
    cuda!(cuGraphLaunch(graph => Handle, stream => Handle));
}

#[test]
fn a_captured_graph_keeps_all_that_it_needs() {
    amdil::kernel! {
        #[resident] #[group(32)]
        fn add_first(amounts: &[u32], x: &mut [u32]) {
            GRID_BARRIER
            IF GID.x == 0 { LOAD(amounts) R0.x, 0  ATOMIC_ADD(x) _, 0, R0.x }
        }
    }
    on_cuda(|model| {
        let stream = new_stream();
        let address = upload(&[1], stream);
        // The device is made, its kernels are built, and it is dropped with its buffer, all within the capture.
        let graph = capture(stream, || {
            // SAFETY: neither handle is ever destroyed.
            let device = unsafe { interop::device(interop::context(model)?, stream) }?;
            let mut amounts = device.zeros(1)?;
            add(&device, 1, 10, &mut amounts)?;
            add_first(&device, &amounts, &mut borrow(&device, address, 1)?).map(drop)
        });
        let bystanders = [model.upload(&[7u32])?, model.upload(&[7u32])?, model.upload(&[7u32])?];
        assert_eq!(download(address, 1, stream), [1]);
        replay(graph, stream);
        replay(graph, stream);
        assert_eq!(download(address, 1, stream), [21]);
        cuda!(cuGraphExecDestroy(graph => Handle));
        for bystander in bystanders {
            assert_eq!(bystander.to_vec()?, [7]);
        }
        model.release_memory()
    });
}

#[test]
fn what_a_graph_cannot_hold_is_refused_and_the_capture_goes_on() {
    amdil::kernel! { fn talk() { PRINT "hello" } }
    on_cuda(|model| {
        let (device, stream) = adopt(model)?;
        let (mut x, dropped, rounds) = (device.upload(&[1])?, device.upload(&[1])?, slow_rounds(model));
        let earlier = add(&device, 1, 0, &mut x)?;
        churn(&device.new_queue()?, 1, rounds, &mut x)?;
        let mut own_graph = device.record(x, |x| add(&device, 2, 1, x).map(drop))?;
        let graph = capture(stream, || {
            let x = own_graph.held_mut();
            let errors = [
                add(&device, 1, 10, x)?.wait().err(),
                x.to_vec().err(),
                x.write(&[2]).err(),
                device.finish().err(),
                device.take_fault().err(),
                talk(&device, 1).err(),
            ];
            assert!(errors.iter().all(|error| matches!(error, Some(Error::Recording(_)))), "{errors:?}");
            drop(dropped);
            // Another device's allocations and waits would fail a capture that they were not careful of.
            assert_eq!(model.upload(&[3u8])?.to_vec()?, [3]);
            own_graph.replay().map(drop)
        });
        earlier.wait()?;
        replay(graph, stream);
        assert_eq!(fault(&device).kernel, "add");
        assert_eq!(own_graph.held().to_vec()?, [churned(rounds, 1).wrapping_add(11)]);
        cuda!(cuGraphExecDestroy(graph => Handle));
        Ok(())
    });
}
