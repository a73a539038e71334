//! Taking over the queue and the buffers of a program that made them with opencl3.

use opencl3::command_queue::{CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE, CommandQueue};
use opencl3::error_codes::ClError;
use opencl3::memory::ClMem;

use super::calls::{self, Context, Queue};
use super::{Memory, OpenCl, devices};
use crate::driver::fork;
use crate::error::{Error, Result};
use crate::hardware::Hardware;

/// The widest vector. A whole buffer is promised to be aligned for it.
const ALIGNMENT: usize = 128;

impl OpenCl {
    /// A driver that works in `queue`, and its device.
    pub fn adopt(queue: &CommandQueue) -> Result<(OpenCl, &'static dyn Hardware)> {
        if let Some(any) = devices().first() {
            fork::require_parent(&any.identity)?;
        }
        let refused = |reason: &str| Error::DeviceChoice(format!("cannot adopt the queue: {reason}"));
        let unanswered = |ClError(status)| refused(&format!("its driver answers {}", ClError(status)));
        let id = queue.device().map_err(unanswered)?;
        let device = devices().iter().find(|device| device.id.0 == id);
        let device = device.ok_or_else(|| refused("its device is part of another, or is older than OpenCL 1.2"))?;
        if queue.properties().map_err(unanswered)? & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE != 0 {
            return Err(refused("it is out of order"));
        }
        let failed = |status| device.error("share a queue", status);
        let context = Context::of(queue).map_err(failed)?;
        let queue = Queue::shared(queue).map_err(failed)?;
        Ok((OpenCl::new(device, context.into(), queue), device))
    }

    /// The memory, and its size.
    pub fn adopt_memory(&self, buffer: &impl ClMem) -> Result<(Memory, usize)> {
        let ask = || Ok::<_, ClError>((buffer.context()?, buffer.host_ptr()?, buffer.size()?));
        let (context, host, bytes) = self.explained("describe a buffer", ask().map_err(|ClError(status)| status))?;
        if !self.context.is(context) {
            return Err(Error::Shape("cannot adopt a buffer of another context than the device's".into()));
        }
        if !host.cast_unsigned().is_multiple_of(ALIGNMENT) {
            return Err(Error::Shape(format!(
                "cannot adopt a buffer whose host memory is not aligned to {ALIGNMENT} bytes"
            )));
        }
        let handle = self.explained("share a buffer", calls::Memory::shared(buffer))?;
        Ok((self.memory(handle, bytes, None), bytes))
    }
}
