//! Taking over the queue and the buffers of a program that made them with opencl3.

use opencl3::command_queue::{CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE, CommandQueue};
use opencl3::error_codes::ClError;
use opencl3::memory::ClMem;

use super::driver::{Context, Memory, Queue};
use super::{Hardware, OpenCl, hardware};
use crate::{Error, Result};

/// The widest vector. A whole buffer is promised to be aligned for it.
const ALIGNMENT: usize = 128;

impl OpenCl {
    pub fn adopt(queue: &CommandQueue) -> Result<OpenCl> {
        let refused = |reason: &str| Error::DeviceChoice(format!("cannot adopt the queue: {reason}"));
        let unanswered = |ClError(status)| refused(&format!("its driver answers {}", ClError(status)));
        hardware().first().map_or(Ok(()), Hardware::require_own_process)?;
        let id = queue.device().map_err(unanswered)?;
        let hardware = hardware().iter().find(|hardware| hardware.id.0 == id);
        let hardware = hardware.ok_or_else(|| refused("its device is part of another, or is older than OpenCL 1.2"))?;
        if queue.properties().map_err(unanswered)? & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE != 0 {
            return Err(refused("it is out of order"));
        }
        let failed = |status| hardware.error("share a queue", status);
        let (context, queue) = (Context::of(queue).map_err(failed)?, Queue::shared(queue).map_err(failed)?);
        OpenCl::in_queue(hardware, None, context.into(), queue)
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
        Ok((self.explained("share a buffer", Memory::shared(buffer))?, bytes))
    }
}
