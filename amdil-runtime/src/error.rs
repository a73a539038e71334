//! The one error type.

use std::fmt;

use amdil_core::fault::Fault;

/// The result of anything in amdil that can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What happened, and what to do about it. `Debug` prints the same message as `Display`, so `main` can return it.
#[derive(Clone, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A kernel did something wrong. The device keeps returning this until [`take_fault`](crate::Device::take_fault).
    #[error("{0}\nthe device's results are in doubt until `device.take_fault()` is called")]
    Fault(Box<Fault>),
    /// No device matches `AMDIL_DEVICE`, or a device cannot take the driver, the route or the profile that was asked for.
    #[error("{0}")]
    DeviceChoice(String),
    /// A kernel's source has errors.
    #[error("the kernel does not compile:\n{0}")]
    Source(String),
    /// A [`Module`](crate::Module) has no kernel of that name, or several; or a kernel has no such generic.
    #[error("{0}")]
    NoSuchKernel(String),
    /// A binary is damaged, of another format, or lacks what was asked of it.
    #[error("cannot use the binary: {0}")]
    Binary(String),
    /// A kernel needs more than the device has.
    #[error("kernel `{kernel}` cannot run on {device}: {reason}")]
    #[non_exhaustive]
    Unsupported {
        /// The kernel's name.
        kernel: String,
        /// The device's name.
        device: String,
        /// What it needs, and what the device has.
        reason: String,
    },
    /// A launch's range or arguments do not suit the kernel.
    #[error("cannot launch `{kernel}`: {reason}")]
    #[non_exhaustive]
    Launch {
        /// The kernel's name.
        kernel: String,
        /// What does not suit.
        reason: String,
    },
    /// A slice, view or copy does not fit its buffer, or a buffer does not suit its device.
    #[error("{0}")]
    Shape(String),
    /// The device or the host has too little memory.
    #[error("{0}")]
    OutOfMemory(String),
    /// Something that no graph can hold was asked for while one was being recorded or captured.
    #[error("{0}")]
    Recording(String),
    /// The driver refused something.
    #[error("the driver of {device} could not {action}: {reason}")]
    #[non_exhaustive]
    Driver {
        /// The device's name.
        device: String,
        /// What it was asked to do.
        action: String,
        /// What it answered, with any build log.
        reason: String,
        /// The driver's own code for that, such as OpenCL's -5 or CUDA's 700, if it gave one.
        status: Option<i32>,
    },
}

impl Error {
    /// The fault, if this is one.
    pub fn fault(&self) -> Option<&Fault> {
        match self {
            Error::Fault(fault) => Some(fault),
            _ => None,
        }
    }

    /// The same error, with a build's `log` after a driver's reason.
    pub(crate) fn with_log(mut self, log: &str) -> Error {
        if let Error::Driver { reason, .. } = &mut self {
            *reason = format!("{reason}\n{log}");
        }
        self
    }

    pub(crate) fn unless_clear(fault: &Option<Fault>) -> Result<()> {
        fault.clone().map_or(Ok(()), |fault| Err(Error::Fault(Box::new(fault))))
    }
}

impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
