//! The calls that amdil makes in a stream of the program's, and while the program captures that.
//!
//! Stream 3 is amdil's own queue, and stream 4 the program's.
#![expect(unsafe_code, reason = "it plays the program's part")]

use std::ffi::{c_int, c_void};

use amdil::{Device, Error, Result, cuda};
use libloading::Library;

use super::{Driver, NOTHING_LEFT, calls, count, step};

/// The mock runs no kernel, so nothing is there.
const TENSOR: u64 = 0x1000;

/// A program with one stream.
struct Program {
    mock: Library,
    stream: *mut c_void,
}

impl Program {
    fn new() -> Program {
        // SAFETY: the mock has that function.
        unsafe {
            let mock = Library::new("libcuda.so.1").unwrap();
            let stream = mock.get::<extern "C" fn() -> *mut c_void>("program_new_stream").unwrap()();
            Program { mock, stream }
        }
    }

    fn queue(&self, device: &Device) -> Result<Device> {
        // SAFETY: the stream is never destroyed.
        unsafe { cuda::on_stream(device, self.stream) }
    }

    fn capture(&self, is_captured: bool) {
        // SAFETY: the mock has that function.
        let capture = unsafe { self.mock.get::<extern "C" fn(*mut c_void, c_int)>("program_capture") };
        capture.unwrap()(self.stream, is_captured.into());
    }

    fn destroy_graph(&self) {
        // SAFETY: the mock has that function.
        unsafe { self.mock.get::<extern "C" fn()>("program_destroy_graph") }.unwrap()();
    }
}

fn tensor(queue: &Device) -> Result<cuda::ForeignMut<'static, u32>> {
    // SAFETY: nothing touches it.
    unsafe { cuda::slice_mut(queue, TENSOR, 64) }
}

#[test]
#[ignore = "another test runs it in a child process"]
fn work_in_their_stream() -> Result<()> {
    let device = Device::best()?;
    let program = Program::new();
    let (first, second) = (program.queue(&device)?, program.queue(&device)?);
    let mut x = tensor(&first)?;
    count(&first, 64, &mut x)?;
    step("launch");
    count(&second, 64, &mut x)?;
    step("event");
    let event = second.event()?;
    step("refusals");
    assert!(count(&device, 64, &mut x).unwrap_err().to_string().contains("only in the stream that it was made for"));
    assert!(device.record(&mut x, |x| count(&device, 64, *x).map(drop)).is_err());
    step("end");
    event.wait()
}

#[test]
fn a_tensor_works_in_any_queue_of_its_own_stream_and_costs_no_other_call() {
    let Some(driver) = Driver::mock() else { return };
    let said = driver.run("cuda::adoption::work_in_their_stream", &[]);
    assert_eq!(calls(&said, "launch"), "stream 4: launch 1x1x1 with 0");
    assert_eq!(calls(&said, "event"), "stream 4: event 2");
    assert_eq!(calls(&said, "refusals"), "");
    assert!(said.contains(NOTHING_LEFT), "{said}");
}

#[test]
#[ignore = "another test runs it in a child process"]
fn be_captured() -> Result<()> {
    let device = Device::best()?;
    let program = Program::new();
    let (mut sums, other) = (device.zeros::<u32>(64)?, device.zeros::<u32>(64)?);
    let mut graph = device.record(device.zeros(64)?, |own| count(&device, 64, own).map(drop))?;
    let queue = program.queue(&device)?;
    program.capture(true);
    step("with no queue named");
    assert!(matches!(sums.fill(0), Err(Error::Recording(_))));
    assert!(matches!(sums.copy_from(&other), Err(Error::Recording(_))));
    assert!(matches!(graph.replay(), Err(Error::Recording(_))));
    step("with it");
    queue.fill(&mut sums, 0)?;
    queue.copy(&other, &mut sums)?;
    graph.replay_on(&queue)?;
    step("drop");
    program.capture(false);
    drop((sums, other, graph));
    step("destroy");
    program.destroy_graph();
    queue.finish()?;
    step("end");
    Ok(())
}

#[test]
fn no_command_slips_past_a_capture_and_the_graph_keeps_its_buffers() {
    let Some(driver) = Driver::mock() else { return };
    let said = driver.run("cuda::adoption::be_captured", &[]);
    assert_eq!(calls(&said, "with no queue named"), "");
    let captured = calls(&said, "with it");
    let in_streams: Vec<_> = captured.split(", ").filter(|call| call.starts_with("stream")).collect();
    assert_eq!(in_streams, ["stream 4: fill 256", "stream 4: copy 256", "stream 4: launch 1x1x1 with 0"]);
    assert!(!calls(&said, "drop").contains("free"), "{said}");
    assert_eq!(calls(&said, "destroy").matches("free 256").count(), 3, "{said}");
    assert!(said.contains(NOTHING_LEFT), "{said}");
}

#[test]
#[ignore = "another test runs it in a child process"]
fn leave_during_a_capture() -> Result<()> {
    let device = Device::best()?;
    let program = Program::new();
    let queue = program.queue(&device)?;
    count(&queue, 64, &mut tensor(&queue)?)?;
    program.capture(true);
    step("drop");
    drop((queue, device));
    step("end");
    Ok(())
}

#[test]
fn a_launch_keeps_its_code_and_fault_record_if_a_capture_forbids_waiting_for_it() {
    let Some(driver) = Driver::mock() else { return };
    let said = driver.run("cuda::adoption::leave_during_a_capture", &[]);
    let dropping = calls(&said, "drop");
    assert!(!dropping.contains("unload") && !dropping.contains("free"), "{dropping}");
}

#[test]
#[ignore = "another test runs it in a child process"]
fn launch_and_then_share_the_stream() -> Result<()> {
    let device = Device::best()?;
    let mut x = device.zeros(8)?;
    count(&device, 8, &mut x)?;
    step("own");
    count(&device, 8, &mut x)?;
    step("share");
    cuda::stream(&device)?;
    step("shared");
    count(&device, 8, &mut x)?;
    step("end");
    Ok(())
}

#[test]
fn a_kernel_starts_early_only_on_hopper_and_in_a_stream_that_no_other_library_has() {
    let Some(driver) = Driver::mock() else { return };
    for (capability, version, is_early) in [("90", "12030", true), ("90", "12020", false), ("89", "13000", false)] {
        let variables = [("MOCK_CAPABILITY", capability), ("MOCK_VERSION", version)];
        let said = driver.run("cuda::adoption::launch_and_then_share_the_stream", &variables);
        assert!(calls(&said, "own").contains(if is_early { "launch early 1x1x1" } else { "launch 1x1x1" }), "{said}");
        assert!(calls(&said, "shared").contains("launch 1x1x1"), "{said}");
    }
}
