//! Working in a CUDA program's own context, stream and memory. These need an NVIDIA GPU.
//!
//! They are a program of their own because they hold streams up, which some of the driver's calls on any thread wait for.
#![expect(unsafe_code, reason = "adoption and the driver's calls are unsafe")]

mod capture;
mod raw;
#[path = "../support/mod.rs"]
mod support;
#[path = "../host/work.rs"]
mod work;

use std::ptr::null_mut;

use amdil::{Device, DriverKind, Error, Route, cuda as interop, u32x4};
use raw::{Handle, cuda, download, hold_up, new_stream, on_cuda, upload};

use crate::support::fault;
use crate::work::{add, churn, churned, slow_rounds};

/// A device in a new stream of the context of `model`.
fn adopt(model: &Device) -> amdil::Result<(Device, Handle)> {
    let stream = new_stream();
    // SAFETY: neither is ever destroyed.
    Ok((unsafe { interop::device(interop::context(model)?, stream) }?, stream))
}

fn borrow(device: &Device, address: u64, len: usize) -> amdil::Result<interop::ForeignMut<'static, u32>> {
    // SAFETY: these tests free no memory while it is in use, and use it in one stream.
    unsafe { interop::slice_mut(device, address, len) }
}

#[test]
fn a_gpu_is_listed_once_and_can_change_its_driver() {
    on_cuda(|device| {
        let twins = Device::all()?.into_iter().filter(|it| it.name() == device.name());
        assert!(twins.into_iter().all(|it| it.driver_kind() == DriverKind::Cuda));
        assert_eq!(device.with_target(amdil::Target::PtxFor(61))?.driver_kind(), DriverKind::Cuda);
        if device.drivers() == [DriverKind::Cuda, DriverKind::OpenCl] {
            let by_opencl = device.with_route(Route::OpenClC)?;
            assert_eq!(by_opencl.driver_kind(), DriverKind::OpenCl);
            assert_eq!(by_opencl.with_target(device.target().unwrap())?.driver_kind(), DriverKind::Cuda);
            assert!(matches!(interop::stream(&by_opencl), Err(Error::DeviceChoice(_))));
        }
        Ok(())
    });
}

#[test]
fn a_kernel_runs_between_the_programs_own_commands_on_a_tensor_that_starts_anywhere() {
    amdil::kernel! {
        fn double(x: &mut [u32x4]) { LOAD(x) R0, GID.x  VECADD R0, R0, R0  STORE(x) GID.x, R0 }
    }
    on_cuda(|model| {
        let (device, stream) = adopt(model)?;
        let address = upload(&[1; 12], stream);
        let mut odd = borrow(&device, address + 4, 4)?;
        add(&device, 4, 10, &mut odd)?;
        assert!(odd.view::<u32x4>().unwrap_err().to_string().contains("from lane 1"));
        double(&device, 1, &mut borrow(&device, address + 16, 4)?.view_mut()?)?;
        assert_eq!(download(address, 12, stream), [1, 11, 11, 11, 22, 2, 2, 2, 1, 1, 1, 1]);

        add(&device, 5, 1, &mut odd)?;
        assert_eq!(fault(&device).kernel, "add");
        assert_eq!((odd.to_vec()?, download(address + 20, 1, stream)), (vec![12, 12, 12, 23], vec![2]));
        Ok(())
    });
}

#[test]
fn memory_that_the_driver_knows_to_be_wrong_is_refused() {
    on_cuda(|model| {
        let (device, stream) = adopt(model)?;
        let address = upload(&[0; 100], stream);
        let (on_stack, pinned) = ([0u32; 4], device.pinned::<u32>(4)?);
        for (address, len, reason) in [
            (address + 2, 1, "not aligned to 4 bytes"),
            (address + 4, 100, "their allocation ends after 396 of them"),
            (address, usize::MAX / 2, "no memory is that long"),
            (0, 1, "allocated nothing there"),
            (on_stack.as_ptr() as u64, 4, "allocated nothing there"),
            (pinned.as_ptr() as u64, 4, "pinned memory of the host's"),
        ] {
            let refusal = borrow(&device, address, len).unwrap_err();
            assert!(matches!(&refusal, Error::Shape(said) if said.contains(reason)), "{refusal}");
        }
        add(&device, 0, 1, &mut borrow(&device, 0, 0)?)?;
        let elsewhere = add(&device.new_queue()?, 1, 1, &mut borrow(&device, address, 100)?);
        assert!(elsewhere.unwrap_err().to_string().contains("only in the stream that it was made for"));
        Ok(())
    });
}

#[test]
fn a_context_of_the_programs_own_works_and_stays_current() {
    on_cuda(|model| {
        let (mut context, mut current, mut gpu) = (null_mut(), null_mut(), 0);
        cuda!(cuCtxGetDevice(&mut gpu => *mut i32));
        let in_primary = upload(&[1], null_mut());
        cuda!(cuCtxCreate_v2(&mut context => *mut Handle, 0 => u32, gpu => i32));
        // SAFETY: the context outlives the device, and the other handles are refused.
        let device = unsafe {
            assert!(interop::device(null_mut(), null_mut()).unwrap_err().to_string().contains("null"));
            let stray = interop::device(context, interop::stream(model)?);
            assert!(stray.unwrap_err().to_string().contains("of another context"));
            interop::device(context, null_mut())?
        };
        assert!(borrow(&device, in_primary, 1).unwrap_err().to_string().contains("of another context"));
        let (address, mut own) = (upload(&[1], null_mut()), device.upload(&[5])?);
        add(&device, 1, 1, &mut borrow(&device, address, 1)?)?;
        add(&device, 1, 1, &mut own)?;
        add(model, 1, 1, &mut model.zeros(1)?)?.wait()?;
        cuda!(cuCtxGetCurrent(&mut current => *mut Handle));
        assert_eq!((current, download(address, 1, null_mut()), own.to_vec()?), (context, vec![2], vec![6]));
        drop((own, device));
        cuda!(cuCtxDestroy_v2(context => Handle));
        Ok(())
    });
}

#[test]
fn the_program_can_use_a_buffer_after_amdils_work_in_any_queue() {
    on_cuda(|device| {
        let (mut x, rounds) = (device.upload(&[1, 2, 3])?, slow_rounds(device));
        churn(&device.new_queue()?, 3, rounds, &mut x)?;
        let stream = interop::stream(device)?;
        assert_eq!(download(interop::address(&x.slice(1..)?)?, 1, stream), [churned(rounds, 2)]);
        let address = interop::address_mut(&mut x)?;
        cuda!(cuMemsetD32Async(address => u64, 7 => u32, 2 => usize, stream => Handle));
        assert_eq!(x.to_vec()?, [7, 7, churned(rounds, 3)]);
        Ok(())
    });
}

#[test]
fn nothing_waits_for_a_stream_that_is_held_up() {
    on_cuda(|device| {
        let stream = new_stream();
        let address = upload(&[1], stream);
        // SAFETY: the stream is never destroyed.
        let queue = unsafe { interop::on_stream(device, stream) }?;
        let earlier = add(&queue, 1, 1, &mut queue.zeros(1)?)?;
        add(&queue, 1, 1, &mut borrow(&queue, address, 1)?)?;
        let release = hold_up(stream);
        let stream_number = stream.expose_provenance();
        let work = || {
            // SAFETY: as above.
            let queue = unsafe { interop::on_stream(device, std::ptr::with_exposed_provenance_mut(stream_number)) }?;
            let mut scratch = queue.zeros(1)?;
            add(&queue, 1, 10, &mut scratch)?;
            add(&queue, 1, 10, &mut borrow(&queue, address, 1)?)?;
            drop((scratch, queue));
            earlier.wait()
        };
        work::ends_while_held_up(|| work().unwrap(), release);
        assert_eq!(download(address, 1, stream), [12]);
        Ok(())
    });
}

#[test]
fn the_per_thread_stream_takes_work_from_its_own_thread_only() {
    on_cuda(|device| {
        let (per_thread, rounds) = (std::ptr::without_provenance_mut(2), slow_rounds(device));
        // SAFETY: that stream lasts as long as this thread.
        let queue = unsafe { interop::on_stream(device, per_thread) }?;
        let (mut x, mut y) = (device.upload(&[1])?, queue.zeros(1)?);
        churn(&queue, 1, rounds, &mut x)?;
        let elsewhere = move || add(&queue, 1, 1, &mut y).unwrap_err().to_string();
        assert!(std::thread::spawn(elsewhere).join().unwrap().contains("another thread's per-thread stream"));
        assert_eq!(x.to_vec()?, [churned(rounds, 1)]);
        Ok(())
    });
}

#[test]
fn the_pool_reuses_dropped_memory_and_gives_it_back_on_request() {
    let free_bytes = || {
        let (mut free, mut total) = (0, 0);
        cuda!(cuMemGetInfo_v2(&mut free => *mut usize, &mut total => *mut usize));
        free
    };
    on_cuda(|device| {
        let all = device.limits().buffer_bytes as usize;
        assert!(matches!(device.zeros::<u8>(all), Err(Error::OutOfMemory(_))));
        // Together these are twice the GPU's memory.
        for _ in 0..32 {
            drop(device.zeros::<u8>(all / 16)?);
        }
        device.finish()?;
        let while_kept = free_bytes();
        device.release_memory()?;
        assert!(free_bytes() > while_kept + all / 32);
        Ok(())
    });
}
