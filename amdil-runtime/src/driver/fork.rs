//! Noticing that the process is a child of one that used a driver.
//!
//! `fork` copies a driver's memory but not its threads, so in the child a call into it waits for ever.
#![expect(unsafe_code, reason = "this is the driver layer")]

use std::sync::atomic::{AtomicBool, Ordering};

use crate::error::Result;
use crate::hardware::Identity;

static IS_CHILD: AtomicBool = AtomicBool::new(false);

const ADVICE: &str = "this process was made by `fork` after its parent had used the driver, whose threads a \
                          child does not get; fork before the first `Device` is opened, or start a new program";

/// Whether the driver belongs to a parent process, and must not be called.
pub fn has_happened() -> bool {
    IS_CHILD.load(Ordering::Relaxed)
}

/// Fails in a child of the process that loaded the driver of `identity`.
pub fn require_parent(identity: &Identity) -> Result<()> {
    if has_happened() { Err(identity.refusal("be used", ADVICE, None)) } else { Ok(()) }
}

/// From now on, a child knows that it is one.
#[cfg(unix)]
pub fn watch() {
    type Handler = Option<extern "C" fn()>;
    unsafe extern "C" {
        fn pthread_atfork(before: Handler, in_parent: Handler, in_child: Handler) -> std::ffi::c_int;
    }
    extern "C" fn note() {
        IS_CHILD.store(true, Ordering::Relaxed);
    }
    // SAFETY: the handler only stores to an atomic, which is allowed between `fork` and `exec`.
    unsafe { pthread_atfork(None, None, Some(note)) };
}

/// Other systems have no `fork`.
#[cfg(not(unix))]
pub fn watch() {}
