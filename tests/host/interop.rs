//! Fitting in: arrays, pinned memory, and another program's queue and buffers.
#![expect(unsafe_code, reason = "opencl3's calls are unsafe")]

use std::ptr::null_mut;

use amdil::{Device, DeviceKind, Error, interop};
use ndarray::{Array2, ShapeBuilder, array, s};
use opencl3::command_queue::{CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE, CommandQueue};
use opencl3::context::Context;
use opencl3::memory::{Buffer, CL_MEM_READ_WRITE, CL_MEM_USE_HOST_PTR};
use opencl3::types::CL_BLOCKING;

use crate::add;
use crate::support::{fault, native_devices, on_every_device};

#[test]
fn an_array_goes_in_by_rows_whatever_its_layout_and_comes_out_in_any_shape() {
    on_every_device(|device| {
        let whole = array![[1u32, 2, 3], [4, 5, 6]];
        assert_eq!(device.upload_array(&whole.t())?.to_vec()?, [1, 4, 2, 5, 3, 6]);
        assert_eq!(device.upload_array(&whole.slice(s![..;-1, ..;2]))?.to_vec()?, [4, 6, 1, 3]);
        let mut x = device.upload_array(&whole)?;
        add(device, 6, 10, &mut x)?;
        assert_eq!((x.to_array((2, 3))?, x.to_array((3, 2).f())?), (&whole + 10, &whole.t() + 10));
        assert_eq!(x.slice(6..)?.to_array((0, 5))?, Array2::zeros((0, 5)));
        assert_eq!(x.to_array((2, 2)).unwrap_err().to_string(), "6 elements do not make an array of [2, 2]");
        assert!(matches!(x.to_array((usize::MAX, 2)), Err(Error::Shape(_))));
        let endless = array![1u32];
        assert!(matches!(device.upload_array(&endless.broadcast(1 << 62).unwrap()), Err(Error::OutOfMemory(_))));
        Ok(())
    });
}

#[test]
fn pinned_memory_is_a_slice_of_zeros_that_outlives_its_device() {
    on_every_device(|device| {
        let own = device.with_route(device.route())?;
        let (mut host, mut x) = (own.pinned::<u32>(1000)?, own.zeros(999)?);
        assert!(host.len() == 1000 && host.iter().all(|&word| word == 0) && own.pinned::<bool>(0)?.is_empty());
        host.iter_mut().zip(0..).for_each(|(word, at)| *word = at);
        x.write(&host[1..])?;
        add(&own, 999, 5, &mut x)?;
        assert!(x.read_into(&mut host).unwrap_err().to_string().contains("cannot copy 999 elements over 1000"));
        x.read_into(&mut host[..999])?;
        assert!(matches!(own.pinned::<u64>(usize::MAX / 4), Err(Error::OutOfMemory(_))));
        drop((x, own));
        assert!(std::thread::spawn(move || host.iter().copied().eq((6..1005).chain([999]))).join().unwrap());
        Ok(())
    });
}

/// A context of its own on each OpenCL device that is being tested.
fn contexts() -> Vec<Context> {
    // NVIDIA's OpenCL driver can crash if two threads make the first call to it. Under `AMDIL_DRIVER=cuda` that is here.
    static LISTING: std::sync::Mutex<()> = std::sync::Mutex::new(());
    let _alone = LISTING.lock();
    let tested: Vec<_> = native_devices().into_iter().filter(|device| device.kind() != DeviceKind::Simulator).collect();
    let ids = opencl3::device::get_all_devices(opencl3::device::CL_DEVICE_TYPE_ALL).unwrap_or_default();
    let devices = ids.into_iter().map(opencl3::device::Device::new);
    let devices = devices.filter(|it| tested.iter().any(|own| own.name() == it.name().unwrap().trim()));
    devices.map(|device| Context::from_device(&device).unwrap()).collect()
}

fn words(context: &Context, len: usize) -> Buffer<u32> {
    // SAFETY: no host memory is involved.
    unsafe { Buffer::create(context, CL_MEM_READ_WRITE, len, null_mut()) }.unwrap()
}

#[test]
fn an_adopted_queue_keeps_its_order_and_an_adopted_buffer_its_bounds() -> amdil::Result<()> {
    for context in contexts() {
        let (queue, mut theirs) = (CommandQueue::create_default(&context, 0).unwrap(), words(&context, 1001));
        let device = interop::device(&queue)?;
        // SAFETY: it is adopted once, and used only in this queue.
        let mut ours = unsafe { interop::buffer(&device, &theirs)? };
        let mut found = vec![0; 1001];
        for round in 0..20 {
            // SAFETY: the fill copies its pattern, and the read blocks.
            unsafe {
                queue.enqueue_fill_buffer(&mut theirs, &[round], 0, 4004, &[]).unwrap();
                if round % 7 == 3 {
                    assert!(!device.time(|| add(&device, 1001, 5, &mut ours))?.1.kernel.is_zero());
                } else {
                    add(&device, 1001, 5, &mut ours)?;
                }
                queue.enqueue_read_buffer(&theirs, CL_BLOCKING, 0, &mut found, &[]).unwrap();
            }
            assert_eq!(found, [round + 5; 1001]);
        }
        drop((queue, theirs, context));
        add(&device, 1002, 1, &mut ours)?;
        assert!(fault(&device).to_string().contains("index 1001 is out of range"));
        assert_eq!(ours.to_vec()?, [25; 1001]);
    }
    Ok(())
}

#[test]
fn what_cannot_be_adopted_is_named() -> amdil::Result<()> {
    for (context, other) in contexts().into_iter().zip(contexts()) {
        let unordered = CommandQueue::create_default(&context, CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE).unwrap();
        assert!(interop::device(&unordered).unwrap_err().to_string().contains("out of order"));
        let (device, mut host) = (interop::device(&CommandQueue::create_default(&context, 0).unwrap())?, [0u32; 80]);
        let odd = host.iter_mut().find(|word| (&raw const **word).addr() % 128 == 4).unwrap();
        // SAFETY: `host` has 16 words from `odd` on and outlives the buffer, and no adoption succeeds.
        let refusals = unsafe {
            let unaligned = Buffer::create(&context, CL_MEM_USE_HOST_PTR, 16, (&raw mut *odd).cast()).unwrap();
            [(&device, words(&other, 4)), (&Device::simulator(), words(&context, 4)), (&device, unaligned)]
                .map(|(device, buffer)| interop::buffer(device, &buffer).unwrap_err().to_string())
        };
        for (refusal, says) in refusals.iter().zip(["another context", "the simulator cannot", "not aligned"]) {
            assert!(refusal.contains(says), "{refusal}");
        }
    }
    Ok(())
}

#[test]
fn an_event_does_not_wait_for_a_later_launch_that_is_held_up() -> Result<(), Box<dyn std::error::Error>> {
    use opencl3::event::{CL_COMPLETE, Event, create_user_event, set_user_event_status};
    for context in contexts() {
        let queue = CommandQueue::create_default(&context, 0)?;
        let device = interop::device(&queue)?;
        let (mut x, mut y) = (device.zeros(2)?, device.zeros(2)?);
        let first = add(&device, 2, 1, &mut x)?;
        add(&device, 2, 1, &mut y)?;
        let gate = Event::new(create_user_event(context.get()).unwrap());
        // SAFETY: the event is live.
        unsafe { queue.enqueue_barrier_with_wait_list(&[gate.get()]) }?;
        add(&device, 2, 10, &mut x)?;
        crate::ends_while_held_up(|| first.wait().unwrap(), || set_user_event_status(gate.get(), CL_COMPLETE).unwrap());
        assert_eq!(x.to_vec()?, [11, 11]);
    }
    Ok(())
}
