//! Streams, and the events that mark places in them.
#![expect(unsafe_code, reason = "this is the driver layer")]

use std::any::Any;
use std::ffi::c_int;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Mutex};
use std::thread::{self, ThreadId};
use std::time::Duration;

use super::context::Context;
use super::library::{Handle, Outcome, Status, call};
use crate::driver::StreamName;
use crate::error::Result;
use crate::signal::Signal;

pub(super) struct Stream {
    pub context: Arc<Context>,
    handle: Handle,
    /// Set if the handle is `CU_STREAM_PER_THREAD`, which means this stream only on this thread.
    thread: Option<ThreadId>,
    /// No other `Stream` of the process has it, even one with the same handle.
    pub number: u64,
    /// Whether the program made it, and will destroy it.
    pub is_adopted: bool,
    /// Whether the program has its handle.
    pub is_exposed: AtomicBool,
    /// An adopted stream is promised to last only as long as its queue. Memory may last longer, and asks here.
    pub is_usable: Mutex<bool>,
}

pub(super) struct Event {
    context: Arc<Context>,
    pub handle: Handle,
    /// The number of the stream that it was recorded in.
    pub stream: u64,
}

impl Stream {
    pub fn new(context: Arc<Context>, priority: c_int) -> Result<Stream> {
        let handle = context.new_stream(priority)?;
        Ok(Stream::of(context, handle, false))
    }

    pub fn of(context: Arc<Context>, handle: Handle, is_adopted: bool) -> Stream {
        const PER_THREAD: usize = 2;
        static MADE: AtomicU64 = AtomicU64::new(0);
        let number = MADE.fetch_add(1, Ordering::Relaxed);
        let thread = (handle.0.addr() == PER_THREAD).then(|| thread::current().id());
        let is_exposed = AtomicBool::new(is_adopted);
        Stream { context, handle, thread, number, is_adopted, is_exposed, is_usable: Mutex::new(true) }
    }

    pub fn name(&self) -> StreamName {
        StreamName { handle: self.handle.0.addr(), thread: self.thread }
    }

    /// Its handle, if this thread has one for it.
    #[inline]
    pub fn handle(&self) -> Outcome<Handle> {
        match self.thread {
            Some(own) if own != thread::current().id() => Err(Status::OTHER_THREAD),
            _ => Ok(self.handle),
        }
    }

    /// Whether the program is capturing it in a graph.
    #[inline]
    pub fn is_captured(&self) -> Outcome<bool> {
        if !self.is_exposed.load(Ordering::Acquire) || self.handle().is_err() {
            return Ok(false);
        }
        let mut status = 0;
        // SAFETY: it writes one `int`.
        self.context.queueing(|cuda| unsafe { call!(cuda.cuStreamIsCapturing(self.handle, &mut status)) })?;
        Ok(status != 0)
    }

    /// An event after all that is in the stream.
    pub fn event(&self, has_time: bool) -> Outcome<Event> {
        const DISABLE_TIMING: u32 = 2;
        let stream = self.handle()?;
        self.context.queueing(|cuda| {
            let mut handle = Handle::NULL;
            // SAFETY: it writes one handle.
            unsafe { call!(cuda.cuEventCreate(&mut handle, if has_time { 0 } else { DISABLE_TIMING })) }?;
            let event = Event { context: self.context.clone(), handle, stream: self.number };
            // SAFETY: both are live, and of this context.
            unsafe { call!(cuda.cuEventRecord(handle, stream)) }?;
            Ok(event)
        })
    }

    pub fn finish(&self) -> Outcome<()> {
        // SAFETY: the stream is live.
        self.context.calling(|cuda| unsafe {
            match self.handle() {
                Ok(stream) => call!(cuda.cuStreamSynchronize(stream)),
                // This is the only way to wait for another thread's stream.
                Err(_) => call!(cuda.cuCtxSynchronize()),
            }
        })
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        if !self.is_adopted {
            // SAFETY: it made the stream, and the driver lets its work end.
            _ = self.context.calling(|cuda| unsafe { call!(cuda.cuStreamDestroy_v2(self.handle)) });
        }
    }
}

impl Event {
    /// The event that a signal of a CUDA queue is.
    pub fn of(signal: &dyn Signal) -> &Event {
        (signal as &dyn Any).downcast_ref().expect("a sibling has the same driver")
    }

    /// Makes later work in `stream`, which is live and of the same context, wait for it.
    pub fn precede(&self, stream: Handle) -> Outcome<()> {
        // SAFETY: both are live.
        self.context.queueing(|cuda| unsafe { call!(cuda.cuStreamWaitEvent(stream, self.handle, 0)) })
    }

    /// Waits for it, and gives the time since `start`. Both have times.
    pub fn since(&self, start: &Event) -> Result<Duration> {
        self.wait()?;
        let mut milliseconds = 0.0;
        // SAFETY: it writes one `float`.
        self.context.run("time a kernel", |cuda| unsafe {
            call!(cuda.cuEventElapsedTime(&mut milliseconds, start.handle, self.handle))
        })?;
        Ok(Duration::try_from_secs_f32(milliseconds / 1000.0).unwrap_or_default())
    }
}

impl Signal for Event {
    fn wait(&self) -> Result<()> {
        // SAFETY: the event is live.
        self.context.run("wait for its work", |cuda| unsafe { call!(cuda.cuEventSynchronize(self.handle)) })
    }

    fn has_fired(&self) -> bool {
        // SAFETY: the event is live.
        self.context.calling(|cuda| unsafe { call!(cuda.cuEventQuery(self.handle)) }) != Err(Status::NOT_READY)
    }
}

impl Drop for Event {
    fn drop(&mut self) {
        // SAFETY: it made the event, and the driver keeps it for any stream that still waits.
        _ = self.context.queueing(|cuda| unsafe { call!(cuda.cuEventDestroy_v2(self.handle)) });
    }
}
