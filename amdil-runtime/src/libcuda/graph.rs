//! CUDA's graphs: making one of amdil's own, and being part of one that the program captures.
#![expect(unsafe_code, reason = "this is the driver layer")]

use std::any::Any;
use std::ffi::c_void;
use std::ptr::null_mut;
use std::sync::Arc;

use super::context::{Context, RELAXED_CAPTURE};
use super::library::{Handle, Outcome, Status, call};
use super::stream::Stream;
use crate::error::Result;
use crate::sync::lock;

/// A graph that is ready to launch.
pub(crate) struct Graph {
    context: Arc<Context>,
    handle: Handle,
}

impl Graph {
    /// A graph of what `work` puts in `stream`, which nothing else uses.
    pub(super) fn capture(stream: &Stream, work: impl FnOnce() -> Result<()>) -> Result<Graph> {
        const ACTION: &str = "record a graph";
        let context = &stream.context;
        let stream = stream.handle().map_err(|status| context.device.error(ACTION, status))?;
        // SAFETY: the stream is live.
        context.run(ACTION, |cuda| unsafe { call!(cuda.cuStreamBeginCapture_v2(stream, RELAXED_CAPTURE)) })?;
        let worked = work();
        // The capture must end even if the work has failed.
        let made = context.run(ACTION, |cuda| {
            let mut nodes = Handle::NULL;
            let mut handle = Handle::NULL;
            // SAFETY: two of the calls write one handle each. What is instantiated does not need its nodes.
            unsafe {
                call!(cuda.cuStreamEndCapture(stream, &mut nodes))?;
                let instantiated = call!(cuda.cuGraphInstantiateWithFlags(&mut handle, nodes, 0));
                _ = call!(cuda.cuGraphDestroy(nodes));
                instantiated.map(|()| Graph { context: context.clone(), handle })
            }
        });
        worked.and(made)
    }

    pub(super) fn launch(&self, stream: &Stream) -> Outcome<()> {
        // SAFETY: both are live. Whoever has the graph keeps the memory and the functions of its commands.
        self.context.queueing(|cuda| unsafe { call!(cuda.cuGraphLaunch(self.handle, stream.handle()?)) })
    }
}

impl Drop for Graph {
    fn drop(&mut self) {
        // SAFETY: it made the graph, and the driver lets its launches end.
        _ = self.context.calling(|cuda| unsafe { call!(cuda.cuGraphExecDestroy(self.handle)) });
    }
}

/// What a graph of the program's keeps alive.
struct Kept {
    context: Arc<Context>,
    things: Box<dyn Any + Send>,
}

/// The driver calls this once the graph, its copies and their launches are all gone.
///
/// It may not call the driver, so it only hands the things to the context, which drops them later.
unsafe extern "system" fn release(kept: *mut c_void) {
    // SAFETY: `keep_with_capture` made the pointer, and the driver calls this once.
    let Kept { context, things } = *unsafe { Box::from_raw(kept.cast::<Kept>()) };
    lock(&context.released).push(things);
}

/// Keeps `things`, which hold the context of `stream`, for as long as the graph that it is being captured in.
pub(super) fn keep_with_capture(stream: &Stream, things: Box<dyn Any + Send>) -> Outcome<()> {
    /// The one flag that the driver allows and requires.
    const NO_DESTRUCTOR_SYNC: u32 = 1;
    stream.context.calling(|cuda| {
        let mut status = 0;
        let mut graph = Handle::NULL;
        // SAFETY: it writes one `int` and one handle, and leaves out each answer that has no place.
        unsafe {
            call!(cuda.cuStreamGetCaptureInfo_v2(
                stream.handle()?,
                &mut status,
                null_mut(),
                &mut graph,
                null_mut(),
                null_mut()
            ))
        }?;
        if graph == Handle::NULL {
            return Err(Status::CAPTURE_INVALIDATED);
        }
        let kept = Box::into_raw(Box::new(Kept { context: stream.context.clone(), things }));
        let mut object = Handle::NULL;
        // SAFETY: the object owns `kept` from here on. The graph takes a reference of its own before this one is given up.
        unsafe {
            call!(cuda.cuUserObjectCreate(&mut object, kept.cast(), release, 1, NO_DESTRUCTOR_SYNC))?;
            let retained = call!(cuda.cuGraphRetainUserObject(graph, object, 1, 0));
            _ = call!(cuda.cuUserObjectRelease(object, 1));
            retained
        }
    })
}
