//! A CUDA context, and calling the driver in it without disturbing the program's own use of CUDA.
//!
//! A thread has a current context, which may be another library's. Each call here makes this one current only for
//! its own length.
#![expect(unsafe_code, reason = "this is the driver layer")]

use std::any::Any;
use std::ffi::c_int;
use std::sync::{Arc, Mutex};

use super::hardware::CudaDevice;
use super::library::{Handle, Library, Outcome, Status, call};
use crate::driver::fork;
use crate::error::Result;
use crate::sync::lock;

/// `CU_STREAM_CAPTURE_MODE_RELAXED`.
pub(super) const RELAXED_CAPTURE: c_int = 2;
/// The driver takes any lower number for its highest. Such a stream never queues behind an ordinary one.
pub(super) const HIGHEST_PRIORITY: c_int = -100;

pub(super) struct Context {
    pub device: &'static CudaDevice,
    pub handle: Handle,
    /// For small reads and allocations that must wait for no queue. Only the host waits for it.
    pub side_stream: Handle,
    /// Memory is freed here after work in several queues, so that none of them waits for another.
    pub freeing_stream: Handle,
    /// What graphs of the program's have let go of. The driver says so on a thread that may not call it.
    pub released: Mutex<Vec<Box<dyn Any + Send>>>,
}

impl Context {
    /// The primary context of `device`, which CUDA's runtime, PyTorch and cudarc use too.
    pub fn primary(device: &'static CudaDevice) -> Result<Arc<Context>> {
        let mut primary = lock(&device.primary);
        if let Some(context) = &*primary {
            return Ok(context.clone());
        }
        let (cuda, mut handle) = (device.cuda, Handle::NULL);
        // SAFETY: it writes one handle. The reference is never released.
        unsafe { call!(cuda.cuDevicePrimaryCtxRetain(&mut handle, device.id)) }
            .map_err(|status| device.error("open it", status))?;
        Ok(primary.insert(Context::new(device, handle)?).clone())
    }

    /// `handle` is a context of `device` that outlives the result.
    pub fn new(device: &'static CudaDevice, handle: Handle) -> Result<Arc<Context>> {
        let mut context = Context {
            device,
            handle,
            side_stream: Handle::NULL,
            freeing_stream: Handle::NULL,
            released: Mutex::default(),
        };
        context.side_stream = context.new_stream(HIGHEST_PRIORITY)?;
        context.freeing_stream = context.new_stream(0)?;
        Ok(Arc::new(context))
    }

    /// A stream that is in no order with the default one.
    pub fn new_stream(&self, priority: c_int) -> Result<Handle> {
        const NON_BLOCKING: u32 = 1;
        let mut stream = Handle::NULL;
        // SAFETY: it writes one handle.
        self.run("open a queue", |cuda| unsafe {
            call!(cuda.cuStreamCreateWithPriority(&mut stream, NON_BLOCKING, priority))
        })?;
        Ok(stream)
    }

    /// Runs `calls` that only put commands in a stream.
    #[inline]
    pub fn queueing<T>(&self, calls: impl FnOnce(&Library) -> Outcome<T>) -> Outcome<T> {
        within(self.device.cuda, self.handle, calls)
    }

    /// Runs any `calls`.
    ///
    /// While some thread captures a stream, the driver by default refuses every other thread's allocations and waits,
    /// and fails the capture too. Those of amdil concern no captured stream, so they are made in the relaxed mode.
    pub fn calling<T>(&self, calls: impl FnOnce(&Library) -> Outcome<T>) -> Outcome<T> {
        self.queueing(|cuda| {
            let mut mode = RELAXED_CAPTURE;
            // SAFETY: it swaps one `int` with the thread's mode.
            unsafe { call!(cuda.cuThreadExchangeStreamCaptureMode(&mut mode)) }?;
            let outcome = calls(cuda);
            // SAFETY: as above.
            _ = unsafe { call!(cuda.cuThreadExchangeStreamCaptureMode(&mut mode)) };
            outcome
        })
    }

    /// The same, with a failure put in words as one to do `action`.
    pub fn run<T>(&self, action: &str, calls: impl FnOnce(&Library) -> Outcome<T>) -> Result<T> {
        self.calling(calls).map_err(|status| self.device.error(action, status))
    }

    pub fn drop_released(&self) {
        // Not under the lock, which the driver's own thread may be waiting for.
        let released = std::mem::take(&mut *lock(&self.released));
        drop(released);
    }
}

/// Runs `calls` with `context` current, and then puts back the one that was.
#[inline]
pub(super) fn within<T>(cuda: &Library, context: Handle, calls: impl FnOnce(&Library) -> Outcome<T>) -> Outcome<T> {
    if fork::has_happened() {
        return Err(Status::DEINITIALIZED);
    }
    let mut current = Handle::NULL;
    // SAFETY: it writes one handle.
    unsafe { call!(cuda.cuCtxGetCurrent(&mut current)) }?;
    if current == context {
        return calls(cuda);
    }
    // SAFETY: the context is live.
    unsafe { call!(cuda.cuCtxPushCurrent_v2(context)) }?;
    let outcome = calls(cuda);
    // SAFETY: it writes one handle.
    _ = unsafe { call!(cuda.cuCtxPopCurrent_v2(&mut current)) };
    outcome
}

impl Drop for Context {
    fn drop(&mut self) {
        for stream in [self.side_stream, self.freeing_stream].into_iter().filter(|&stream| stream != Handle::NULL) {
            // SAFETY: it made the stream, and the driver lets its work end.
            _ = self.calling(|cuda| unsafe { call!(cuda.cuStreamDestroy_v2(stream)) });
        }
    }
}
