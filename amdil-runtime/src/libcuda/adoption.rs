//! Working in the context and the stream of a program that already uses CUDA, and on its memory.
#![expect(unsafe_code, reason = "this is the driver layer")]

use std::ffi::{c_int, c_void};
use std::sync::Arc;
use std::sync::atomic::Ordering;

use super::context::{Context, within};
use super::hardware::CudaDevice;
use super::library::{Handle, call};
use super::memory::{Memory, Place};
use super::stream::Stream;
use super::{Cuda, devices, why_no_devices};
use crate::driver::fork;
use crate::error::{Error, Result};
use crate::hardware::Hardware;

/// The widest vector. The start of a whole buffer is promised to be aligned for it.
const ALIGNMENT: u64 = 128;

fn no_cuda() -> Error {
    Error::DeviceChoice(format!("CUDA cannot be used: {}", why_no_devices()))
}

/// The primary context of the device that CUDA numbers `ordinal`.
pub(crate) fn primary_context(ordinal: usize) -> Result<*mut c_void> {
    let any = devices().first().ok_or_else(no_cuda)?;
    fork::require_parent(&any.identity)?;
    let Some(device) = devices().iter().find(|device| usize::try_from(device.id) == Ok(ordinal)) else {
        return Err(Error::DeviceChoice(format!("CUDA has no device {ordinal} that amdil can use")));
    };
    Ok(Context::primary(device)?.handle.0)
}

fn device_of(context: Handle) -> Result<&'static CudaDevice> {
    let any = devices().first().ok_or_else(no_cuda)?;
    fork::require_parent(&any.identity)?;
    let refused = |reason: &str| Error::DeviceChoice(format!("cannot adopt the context: {reason}"));
    if context == Handle::NULL {
        return Err(refused("it is null"));
    }
    let mut id = 0;
    // SAFETY: it writes one `int`.
    within(any.cuda, context, |cuda| unsafe { call!(cuda.cuCtxGetDevice(&mut id)) })
        .map_err(|status| refused(&format!("the driver answers {}", any.cuda.name_of(status))))?;
    devices().iter().find(|device| device.id == id).ok_or_else(|| refused("its GPU is one that amdil passes over"))
}

fn context_of(device: &'static CudaDevice, handle: Handle) -> Result<Arc<Context>> {
    let cuda = device.cuda;
    let mut flags = 0;
    let mut is_active = 0;
    // SAFETY: it writes two numbers.
    unsafe { call!(cuda.cuDevicePrimaryCtxGetState(device.id, &mut flags, &mut is_active)) }
        .map_err(|status| device.error("adopt a context", status))?;
    // Only retaining the primary context gives its handle, and that would start it if no one had.
    if is_active != 0 {
        let primary = Context::primary(device)?;
        if primary.handle == handle {
            return Ok(primary);
        }
    }
    Context::new(device, handle)
}

/// What the driver knows of an address. All of it is 0 if it knows nothing.
#[derive(Default)]
struct Pointer {
    context: usize,
    memory_type: u32,
    is_managed: u32,
    device: c_int,
    allocation: u64,
    allocation_bytes: usize,
}

impl Cuda {
    /// A driver that works in `stream` of `context`, and its device.
    ///
    /// # Safety
    /// Both must be live for as long as anything that is made with the result.
    pub unsafe fn adopt(context: *mut c_void, stream: *mut c_void) -> Result<(Cuda, &'static dyn Hardware)> {
        let device = device_of(Handle(context))?;
        Ok((Cuda::in_stream(context_of(device, Handle(context))?, Handle(stream))?, device))
    }

    /// A sibling that works in `stream`.
    ///
    /// # Safety
    /// It must be live for as long as the result.
    pub unsafe fn sibling_in(&self, stream: *mut c_void) -> Result<Cuda> {
        Cuda::in_stream(self.context().clone(), Handle(stream))
    }

    fn in_stream(context: Arc<Context>, handle: Handle) -> Result<Cuda> {
        let mut own = Handle::NULL;
        // SAFETY: it writes one handle.
        context.run("adopt a stream", |cuda| unsafe { call!(cuda.cuStreamGetCtx(handle, &mut own)) })?;
        if own != context.handle {
            return Err(Error::DeviceChoice("cannot adopt the stream: it is of another context".into()));
        }
        Ok(Cuda { stream: Arc::new(Stream::of(context, handle, true)) })
    }

    pub fn raw_context(&self) -> *mut c_void {
        self.context().handle.0
    }

    /// Its stream, which from now on may be captured. Its family must be tracked by now.
    pub fn expose_stream(&self) -> Result<*mut c_void> {
        let stream = &self.stream;
        if !stream.is_exposed.load(Ordering::Acquire) {
            // Memory that is dropped during a capture is freed there, after only the uses that were tracked.
            let ordered = stream.event(false).and_then(|event| event.precede(self.context().freeing_stream));
            self.explained("share its stream", ordered)?;
            stream.is_exposed.store(true, Ordering::Release);
        }
        Ok(self.explained("share its stream", stream.handle())?.0)
    }

    /// Memory that holds the `bytes` at `address`, and how many bytes lie before those in it.
    ///
    /// Kernels take a buffer's start to be aligned for any vector, and check the rest. So it starts at the last such
    /// address, although what lies between is not the caller's and is never touched.
    pub fn borrow(&self, address: u64, bytes: usize) -> Result<(Memory, usize)> {
        if bytes > 0 {
            let refused = |reason| Error::Shape(format!("cannot use the {bytes} bytes at {address:#x}: {reason}"));
            self.objection(address, bytes)?.map_or(Ok(()), |reason| Err(refused(reason)))?;
        }
        let before = (address % ALIGNMENT) as usize;
        Ok((Memory::new(&self.stream, Place::Borrowed(address - before as u64), before + bytes), before))
    }

    /// What the driver can see to be wrong with using the `bytes` at `address`.
    fn objection(&self, address: u64, bytes: usize) -> Result<Option<String>> {
        const HOST: u32 = 1;
        let context = self.context();
        let pointer = self.describe(address)?;
        if pointer.memory_type == 0 {
            // Memory that a graph allocates does not exist until the graph runs.
            let is_captured = self.explained("describe a stream", self.stream.is_captured())?;
            let reason = "CUDA has allocated nothing there; it may be the host's memory, or have been freed";
            return Ok((!is_captured || address == 0).then(|| reason.into()));
        }
        if pointer.is_managed == 0 {
            if pointer.memory_type == HOST {
                return Ok(Some("that is pinned memory of the host's; copy it to the GPU".into()));
            }
            if pointer.device != context.device.id {
                return Ok(Some(format!(
                    "they are on GPU {}, and the `Device` is GPU {}",
                    pointer.device, context.device.id
                )));
            }
            // Memory from a pool is of no context.
            if pointer.context != 0 && pointer.context != context.handle.0.addr() {
                return Ok(Some("they are of another context than the `Device`".into()));
            }
        }
        let left = (pointer.allocation + pointer.allocation_bytes as u64).saturating_sub(address);
        let is_too_long = pointer.allocation_bytes > 0 && bytes as u64 > left;
        Ok(is_too_long.then(|| format!("their allocation ends after {left} of them")))
    }

    fn describe(&self, address: u64) -> Result<Pointer> {
        let mut pointer = Pointer::default();
        // Each number is that of a `CUpointer_attribute`.
        let questions: [(c_int, *mut c_void); 6] = [
            (1, (&raw mut pointer.context).cast()),
            (2, (&raw mut pointer.memory_type).cast()),
            (8, (&raw mut pointer.is_managed).cast()),
            (9, (&raw mut pointer.device).cast()),
            (11, (&raw mut pointer.allocation).cast()),
            (12, (&raw mut pointer.allocation_bytes).cast()),
        ];
        let attributes = questions.map(|(attribute, _)| attribute);
        let places = questions.map(|(_, place)| place);
        // SAFETY: each place has the type of its attribute.
        self.context().run("describe an address", |cuda| unsafe {
            call!(cuda.cuPointerGetAttributes(attributes.len() as u32, attributes.as_ptr(), places.as_ptr(), address))
        })?;
        Ok(pointer)
    }
}
