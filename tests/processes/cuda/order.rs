//! The calls that each operation makes, in order.
//!
//! Streams 1 and 2 are the context's own, for small reads and for frees. Stream 3 is the first queue.

use amdil::{Device, Result, kernel};

use super::{Driver, NOTHING_LEFT, calls, count, step};

#[test]
#[ignore = "another test runs it in a child process"]
fn use_one_queue() -> Result<()> {
    step("open");
    let device = Device::best()?;
    step("zeros");
    let mut x = device.zeros(100)?;
    step("launches");
    count(&device, 100, &mut x)?;
    count(&device, 100, &mut x)?;
    step("event");
    let kept = count(&device, 1, &mut x)?;
    count(&device, 100, &mut x)?;
    kept.wait()?;
    step("drop a buffer");
    drop((x, kept));
    step("drop the device");
    drop(device);
    Ok(())
}

#[test]
fn one_queue_makes_no_call_that_it_does_not_need() {
    let Some(driver) = Driver::mock() else { return };
    let said = driver.run("cuda::order::use_one_queue", &[]);
    assert_eq!(calls(&said, "open"), "retain, stream 1: allocate 36, stream 1: fill 36, wait for stream 1");
    assert_eq!(calls(&said, "zeros"), "stream 3: allocate 400, stream 3: fill 400");
    assert_eq!(
        calls(&said, "launches"),
        "load .version 7.0 .target sm_50, stream 3: launch 2x1x1 with 0, stream 3: launch 2x1x1 with 0"
    );
    // The fault record is read beside the queue, so the later launch is not waited for.
    assert_eq!(
        calls(&said, "event"),
        "stream 3: launch 1x1x1 with 0, stream 3: event 1, stream 3: launch 2x1x1 with 0, wait for event 1, \
         stream 1: download 4, wait for stream 1"
    );
    assert_eq!(calls(&said, "drop a buffer"), "stream 3: free 400");
    assert_eq!(calls(&said, "drop the device"), "stream 3: event 2, wait for event 2, unload, stream 3: free 36");
    assert!(said.contains(NOTHING_LEFT), "{said}");

    let said = driver.run("cuda::order::use_one_queue", &[("MOCK_NO_POOLS", "1")]);
    assert_eq!(calls(&said, "zeros"), "allocate 400, stream 3: fill 400");
    assert_eq!(calls(&said, "drop a buffer"), "wait for stream 3, free");
    assert!(said.contains(NOTHING_LEFT), "{said}");
}

#[test]
#[ignore = "another test runs it in a child process"]
fn use_two_queues() -> Result<()> {
    let first = Device::best()?;
    let (mut x, host) = (first.zeros(100)?, first.pinned::<u32>(50)?);
    count(&first, 1, &mut x)?;
    step("new queue");
    let second = first.new_queue()?;
    step("halves");
    second.start_upload(&host, .., &mut x.slice_mut(50..)?)?;
    count(&first, 1, &mut x.slice_mut(..50)?)?;
    step("whole");
    count(&first, 1, &mut x)?;
    step("drop");
    second.start_upload(&host, .., &mut x.slice_mut(..50)?)?;
    drop((x, host));
    step("end");
    Ok(())
}

#[test]
fn a_queue_follows_only_the_work_that_it_conflicts_with() {
    let Some(driver) = Driver::mock() else { return };
    let said = driver.run("cuda::order::use_two_queues", &[]);
    assert_eq!(calls(&said, "new queue"), "stream 3: event 1");
    assert_eq!(
        calls(&said, "halves"),
        "stream 4: follow event 1, stream 4: upload 200, stream 4: event 2, \
         stream 3: launch 1x1x1 with 0, stream 3: event 3"
    );
    assert_eq!(calls(&said, "whole"), "stream 3: follow event 2, stream 3: launch 1x1x1 with 0, stream 3: event 4");
    assert_eq!(
        calls(&said, "drop"),
        "stream 4: follow event 4, stream 4: upload 200, stream 4: event 5, \
         stream 2: follow event 4, stream 2: follow event 5, stream 3: event 6, stream 2: follow event 6, \
         stream 2: free 400, wait for event 5, free pinned memory"
    );
    assert!(said.contains(NOTHING_LEFT), "{said}");
}

#[test]
#[ignore = "another test runs it in a child process"]
fn launch_unusual_kernels() -> Result<()> {
    kernel! {
        #[group(1, 1)] fn tall() {}
        #[resident] #[group(32)] fn resident() { GRID_BARRIER }
        fn large(x: &mut [u32]) { LDS all: [u32; 40 << 10]  STORE(all) 0, 1  LOAD(all) R0.x, 0  STORE(x) 0, R0.x }
    }
    let device = Device::best()?;
    let mut x = device.zeros(1)?;
    step("tall");
    tall(&device, [2, 70_000])?;
    step("resident");
    resident(&device)?;
    step("large");
    large(&device, 1, &mut x)?;
    step("record");
    let mut graph = device.record(&mut x, |x| count(&device, 1, *x).and_then(|_| x.fill(7)))?;
    step("replay");
    graph.replay()?;
    step("end");
    Ok(())
}

#[test]
fn each_kind_of_launch_is_made_as_the_driver_needs() {
    let Some(driver) = Driver::mock() else { return };
    let said = driver.run("cuda::order::launch_unusual_kernels", &[]);
    assert!(calls(&said, "tall").ends_with("launch 2x65535x1 with 0, stream 3: launch 2x4465x1 with 0"), "{said}");
    assert!(calls(&said, "resident").ends_with("fill 16, stream 3: launch together 30x1x1 with 0"), "{said}");
    assert!(calls(&said, "large").ends_with("allow 163840 bytes of LDS, stream 3: launch 1x1x1 with 163840"), "{said}");
    assert!(calls(&said, "record").ends_with(
        "stream 4: begin a capture, stream 4: launch 1x1x1 with 0, stream 4: fill 4, stream 4: end the capture"
    ));
    assert_eq!(calls(&said, "replay"), "stream 3: replay");
    assert!(said.contains(NOTHING_LEFT), "{said}");

    let said = driver.run("cuda::order::launch_unusual_kernels", &[("MOCK_FAIL", "cuLaunchCooperativeKernel 720")]);
    assert!(calls(&said, "resident").ends_with("stream 3: launch 30x1x1 with 0"), "{said}");
}

#[test]
#[ignore = "another test runs it in a child process"]
fn use_many_threads() -> Result<()> {
    let shared = Device::best()?;
    let work = |thread: u32| {
        let device = match thread % 3 {
            0 => shared.clone(),
            1 => shared.new_queue()?,
            _ => Device::best()?,
        };
        for round in 0..100 {
            let mut x = device.upload(&[thread, round])?;
            let event = count(&device, 2, &mut x)?;
            x.slice_mut(1..)?.fill(round + 1)?;
            event.wait()?;
            assert_eq!((x.to_vec()?, device.take_fault()?), (vec![thread, round + 1], None));
        }
        Ok(())
    };
    std::thread::scope(|scope| {
        let threads: Vec<_> = (0..9).map(|thread| scope.spawn(move || work(thread))).collect();
        threads.into_iter().try_for_each(|thread| thread.join().unwrap())
    })
}

#[test]
fn threads_each_make_the_context_current_and_share_one_build() {
    let Some(driver) = Driver::mock() else { return };
    let said = driver.run("cuda::order::use_many_threads", &[]);
    let counts = ["call retain", "call load", ": launch "].map(|call| said.matches(call).count());
    assert_eq!(counts, [1, 4, 900]);
    assert!(said.contains(NOTHING_LEFT));
}
