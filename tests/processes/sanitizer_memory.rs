//! The simulator in a process with little memory: long loops fit in it, and what does not fit is an error.

use amdil::{Argument, Device, Error, FaultKind, Route, Sanitizer};

use crate::support::{compile, skip};

const MIB: usize = 1 << 20;

/// Runs the ignored test `name` in a child with a gibibyte of address space.
fn in_small_child(name: &str) {
    if !cfg!(target_os = "linux") {
        return skip("only Linux is known to enforce `ulimit -v`");
    }
    let mut command = crate::child(&format!("sanitizer_memory::{name}"), Some(1 << 30));
    // What glibc sets aside for threads, and keeps of freed blocks, would otherwise vary with the cores and the past.
    command.env("MALLOC_ARENA_MAX", "1").env("MALLOC_MMAP_THRESHOLD_", "131072");
    assert!(crate::output_of(command).contains("1 passed"), "there is no test `{name}`");
}

/// Takes all the address space but about `spare` mebibytes, for as long as the result is kept.
pub fn leave_only(spare: usize) -> Vec<Vec<u8>> {
    let mut ballast = Vec::with_capacity(2048);
    loop {
        assert!(ballast.len() < ballast.capacity(), "this test needs `ulimit -v`");
        let mut block = Vec::new();
        if block.try_reserve_exact(MIB).is_err() {
            break;
        }
        ballast.push(block);
    }
    // The first blocks may fill holes in the heap. The last are mappings of their own, which give addresses back.
    ballast.truncate(ballast.len() - spare);
    ballast
}

/// Launches the kernel in `text` with a buffer of `len` words, while the process has `spare` mebibytes.
fn launch(device: &Device, text: &str, range: &[usize], len: usize, spare: usize) -> amdil::Result<()> {
    let kernel = compile(text);
    let mut y = device.zeros::<u32>(len).unwrap();
    let _ballast = leave_only(spare);
    kernel.launch(device, range, &[Argument::write(&mut y)]).map(drop)
}

#[track_caller]
fn assert_out_of_memory(outcome: amdil::Result<()>, says: &str) {
    assert!(matches!(&outcome, Err(Error::OutOfMemory(message)) if message.contains(says)), "{says}: {outcome:?}");
}

#[test]
#[ignore = "another test runs it in a child process"]
fn outgrow_the_host_with_a_history() {
    let device = Device::simulator();
    // The groups that wait for the one that runs out must not hang.
    let resident = "#[resident] fn k(y: &mut [u32]) {
        GDS done: [u32; 1]
        IF GID.x == 0 { FOR i IN 0..y.len STEP 1024 { STORE(y) i, 1 }  ATOMIC_OR(done) _, 0, 1 }
        IF GROUP.x == 1 { LOOP { ATOMIC_OR(done) R0.x, 0, 0  IF R0.x != 0 { BREAK } } }
        GRID_BARRIER
    }";
    assert_out_of_memory(launch(&device, resident, &[], 1 << 25, 200), "Sanitizer::OFF");

    let strides = "fn k(y: &mut [u32]) { MUL R0.x, GID.x, 1024  LOAD(y) R0.y, R0.x  STORE(y) R0.x, 1 }";
    let hand_offs = "fn k(y: &mut [u32]) { FENCE ATOMIC_ADD(y) _, GID.x, 1 }";
    // Each amount makes another allocation the one that fails.
    for spare in [1, 3, 9, 20, 41, 70, 100] {
        for (text, range, len) in [(strides, 1 << 13, 1 << 23), (hand_offs, 1 << 20, 1 << 20)] {
            device.set_sanitizer(Sanitizer::ON);
            assert_out_of_memory(launch(&device, text, &[range], len, spare), "Sanitizer::OFF");
            // The advice works, on the same device.
            device.set_sanitizer(Sanitizer::OFF);
            launch(&device, text, &[range], len, spare).unwrap();
        }
    }
    device.set_sanitizer(Sanitizer::ON);
    let lds = "fn k(y: &mut [u32]) { LDS t: [u8; 1048576]  STORE(t) LID.x, 1  LOAD(t) R0.x, LID.x }";
    assert_out_of_memory(launch(&device, lds, &[64], 1, 20), "Sanitizer::OFF");
    assert_eq!(device.take_fault().unwrap(), None);
}

#[test]
fn a_history_that_does_not_fit_is_an_error() {
    in_small_child("outgrow_the_host_with_a_history");
}

#[test]
#[ignore = "another test runs it in a child process"]
fn outgrow_the_host_with_the_rest() {
    let device = Device::simulator();
    device.set_sanitizer(Sanitizer::OFF);
    let registers = "#[group(1024)] fn k(y: &mut [u32]) { UNROLL i IN 0..2000 { REG v: u32x4  VECMOV v, i } }";
    assert_out_of_memory(launch(&device, registers, &[1024], 1, 30), "registers");
    let gds: String = (0..16).map(|number| format!("GDS g{number}: [u32; 262144] ")).collect();
    assert_out_of_memory(launch(&device, &format!("fn k(y: &mut [u32]) {{ {gds} }}"), &[1], 1, 12), "GDS");
    assert_out_of_memory(launch(&device, "#[resident] fn k(y: &mut [u32]) { GRID_BARRIER }", &[], 1, 4), "thread");
    let prints = format!("fn k(y: &mut [u32]) {{ PRINT \"{}\" }}", "x".repeat(4000));
    assert_out_of_memory(launch(&device, &prints, &[60_000], 1, 30), "print less");

    let machine = device.with_route(Route::Vliw("cypress".parse().unwrap())).unwrap();
    let stores = "#[group(256)] fn k(y: &mut [u32]) { FOR i IN 0..1000 { STORE(y) GID.x, i } }";
    assert_out_of_memory(launch(&machine, stores, &[256], 256, 4), "the simulator gave up");
}

#[test]
fn registers_threads_and_output_that_do_not_fit_are_errors() {
    in_small_child("outgrow_the_host_with_the_rest");
}

#[test]
#[ignore = "another test runs it in a child process"]
fn loop_for_long_in_little_memory() {
    let device = Device::simulator();
    // Each makes over three million accesses, so ten bytes for each would not fit.
    for round in [
        "FENCE ATOMIC_ADD(y) _, 0, 1",
        "FENCE ATOMIC_ADD(y) _, 0, 1  BARRIER",
        "FENCE ATOMIC_ADD(y) _, i, 1",
        "LOAD(t) R0.x, LID.x",
    ] {
        let text = format!(
            "fn k(y: &mut [u32]) {{ LDS t: [u32; 64]  STORE(t) LID.x, 0  BARRIER  FOR i IN 0..50000 {{ {round} }} }}"
        );
        launch(&device, &text, &[64], 50_000, 30).unwrap();
        assert_eq!(device.take_fault().unwrap(), None, "{round}");
    }

    let copies = "fn k(x: &[u32]) { LDS t: [u32; 64]  FOR i IN 0..50000 { ASYNC_COPY(t) LID.x, x, 0, 1 } }";
    let (kernel, x) = (compile(copies), device.zeros::<u32>(1).unwrap());
    let _ballast = leave_only(30);
    kernel.launch(&device, &[64], &[Argument::read(&x)]).unwrap();
    assert!(matches!(device.take_fault().unwrap().unwrap().kind, FaultKind::InFlight { .. }));
}

#[test]
fn the_history_does_not_grow_with_the_steps() {
    in_small_child("loop_for_long_in_little_memory");
}
