//! Launches that are recorded once and replayed many times.

use std::any::Any;
use std::fmt;
use std::marker::PhantomData;
use std::panic::{RefUnwindSafe, UnwindSafe};

use crate::command::Command;
use crate::device::{Device, Event};
use crate::error::{Error, Result};
use crate::recording::{self, Recording};

/// Launches, copies and fills that [`Device::record`] has recorded.
///
/// It holds all that the recording borrowed. What was passed as `held` can be used between replays, to write new inputs
/// and read results.
pub struct Graph<'a, H> {
    /// What the driver made of the commands, if it has graphs of its own.
    instance: Option<Box<dyn Any + Send + Sync>>,
    commands: Vec<Command>,
    device: Device,
    held: H,
    borrows: PhantomData<&'a ()>,
}

// Only `held` ever changes.
impl<H: UnwindSafe> UnwindSafe for Graph<'_, H> {}
impl<H: RefUnwindSafe> RefUnwindSafe for Graph<'_, H> {}

impl Device {
    /// Records the launches, copies and fills that `work` asks for, and runs none of them.
    ///
    /// That is what this thread asks of this device, or of any that shares its buffers. Values and ranges are fixed as
    /// they are now. A buffer that `work` makes with [`zeros`](Self::zeros) is zeroed again in each replay. Whatever
    /// needs the host, such as a wait, an upload or a read, is an [`Error::Recording`].
    ///
    /// `work` is lent `held`, which is usually a tuple of buffers or of borrows of them.
    pub fn record<'a, H>(&self, held: H, work: impl FnOnce(&mut H) -> Result<()> + 'a) -> Result<Graph<'a, H>> {
        self.try_record(held, work)
    }

    /// As [`record`](Self::record), for work that has an error type of its own, as the ready kernels do.
    pub fn try_record<'a, H, E: From<Error>>(
        &self,
        mut held: H,
        work: impl FnOnce(&mut H) -> Result<(), E> + 'a,
    ) -> Result<Graph<'a, H>, E> {
        let queue = self.live_queue("record another graph")?;
        let recording = Recording::begin(self.owner());
        work(&mut held)?;
        let commands = recording.end();
        let instance = queue.instantiate(&commands, self.clock())?;
        Ok(Graph { instance, commands, device: self.clone(), held, borrows: PhantomData })
    }
}

impl<H> Graph<'_, H> {
    /// Queues all that was recorded, in order, on the device that recorded it.
    pub fn replay(&mut self) -> Result<Event> {
        self.device.require_no_capture_beside("graph.replay_on(&queue)")?;
        self.queue_on(&self.device)
    }

    /// The same in another queue that shares its buffers.
    pub fn replay_on(&mut self, queue: &Device) -> Result<Event> {
        if !queue.shares_buffers_with(&self.device) {
            return Err(Error::Shape(format!("the graph belongs to another `Device` ({})", self.device.name())));
        }
        self.queue_on(queue)
    }

    fn queue_on(&self, device: &Device) -> Result<Event> {
        if device.is_recording() {
            for command in &self.commands {
                recording::add(device.owner(), command.clone());
            }
            return Ok(device.event_at(None));
        }
        let ticket = device.queue().replay(&self.commands, self.instance.as_deref(), device.clock())?;
        Ok(device.event_at(ticket))
    }

    /// What it was given to hold.
    pub fn held(&self) -> &H {
        &self.held
    }

    /// The same, to write. If a buffer is replaced by another, replays still work on the one that was recorded.
    pub fn held_mut(&mut self) -> &mut H {
        &mut self.held
    }

    /// Gives up the graph. Replays that have been queued still run.
    pub fn into_held(self) -> H {
        self.held
    }
}

impl<H> fmt::Debug for Graph<'_, H> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Graph({} commands on {})", self.commands.len(), self.device.name())
    }
}
