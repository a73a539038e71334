//! Commands on their way to a queue.
//!
//! Submitting costs as much as dozens of launches, so commands are recorded in *batches*. One is submitted when it is full,
//! when anything waits for it, or else by a thread of its own a moment after it was begun. So work starts by itself.

use std::collections::VecDeque;
use std::sync::atomic::Ordering;
use std::sync::mpsc::{self, Sender};
use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

use ash::vk::{self, AccessFlags as Access, PipelineStageFlags as Stages};

use super::Outcome;
use super::abilities::ARGUMENT_BYTES;
use super::context::Context;
use super::heap::{Place, Span};
use super::timeline::{Point, Refusal, Timeline};
use crate::signal::Signal;
use crate::sync::lock;

const COMMANDS_IN_BATCH: usize = 256;
/// With this many running, a new batch waits for the oldest.
const MOST_BATCHES: usize = 64;
const LONGEST_DELAY: Duration = Duration::from_micros(200);

pub(super) struct Batches {
    context: &'static Context,
    queue: &'static Mutex<vk::Queue>,
    timeline: Arc<Timeline>,
    pool: vk::CommandPool,
    open: Option<Batch>,
    running: VecDeque<Batch>,
    /// Where the arguments go that are too many to push. The commands are in order, so they can all use it.
    arguments: Option<Span>,
    /// Tells the thread that a batch has been begun. The thread is started by the first.
    alarm: Option<Sender<()>>,
    own: Weak<Mutex<Batches>>,
}

struct Batch {
    buffer: vk::CommandBuffer,
    end: Point,
    commands: usize,
    /// The points of other queues that it waits for.
    awaited: Vec<Point>,
}

impl Batches {
    pub fn new(timeline: Arc<Timeline>) -> Outcome<Arc<Mutex<Batches>>> {
        let (context, flags) = (timeline.context, vk::CommandPoolCreateFlags::RESET_COMMAND_BUFFER);
        let request = vk::CommandPoolCreateInfo::default().queue_family_index(context.family).flags(flags);
        // SAFETY: the device was opened with that family.
        let pool = unsafe { context.functions.create_command_pool(&request, None) }?;
        let (queue, running) = (context.next_queue(), VecDeque::new());
        Ok(Arc::new_cyclic(|own| {
            let own = own.clone();
            Mutex::new(Batches {
                context,
                queue,
                timeline,
                pool,
                open: None,
                running,
                arguments: None,
                alarm: None,
                own,
            })
        }))
    }

    /// Has `command` record one command, which comes after all that are earlier.
    #[inline]
    pub fn record(&mut self, command: impl FnOnce(&ash::Device, vk::CommandBuffer)) -> Outcome<()> {
        let functions = &self.context.functions;
        let batch = self.open()?;
        let all_accesses = Access::SHADER_READ | Access::SHADER_WRITE | Access::TRANSFER_READ | Access::TRANSFER_WRITE;
        barrier(functions, batch.buffer, Stages::COMPUTE_SHADER | Stages::TRANSFER, all_accesses);
        command(functions, batch.buffer);
        batch.commands += 1;
        if batch.commands >= COMMANDS_IN_BATCH { self.submit() } else { Ok(()) }
    }

    /// Makes later commands wait for `point`, whose batch has been submitted.
    pub fn follow(&mut self, point: &Point) -> Outcome<()> {
        point.require_submitted()?;
        // The wait holds up a whole batch, and the commands so far need not wait.
        if self.open.as_ref().is_some_and(|batch| batch.commands > 0) {
            self.submit()?;
        }
        self.open()?.awaited.push(point.clone());
        Ok(())
    }

    pub fn room_for_arguments(&mut self) -> Outcome<Place> {
        if self.arguments.is_none() {
            self.arguments = Some(self.context.on_device.allocate(self.context, ARGUMENT_BYTES)?);
        }
        Ok(self.arguments.as_ref().expect("it was just made").start)
    }

    fn open(&mut self) -> Outcome<&mut Batch> {
        if self.open.is_none() {
            self.open = Some(self.begin()?);
        }
        Ok(self.open.as_mut().expect("it was just begun"))
    }

    fn begin(&mut self) -> Outcome<Batch> {
        self.timeline.end().require_submitted()?;
        let functions = &self.context.functions;
        let buffer = match self.running.front() {
            Some(oldest) if self.running.len() >= MOST_BATCHES || oldest.end.has_fired() => {
                oldest.end.reach()?;
                self.running.pop_front().expect("it was just seen").buffer
            }
            _ => {
                let request = vk::CommandBufferAllocateInfo::default().command_pool(self.pool).command_buffer_count(1);
                // SAFETY: the lock round `self` keeps other threads from the pool.
                unsafe { functions.allocate_command_buffers(&request) }?[0]
            }
        };
        let once = vk::CommandBufferBeginInfo::default().flags(vk::CommandBufferUsageFlags::ONE_TIME_SUBMIT);
        // SAFETY: the buffer is new, or its batch has ended.
        unsafe { functions.begin_command_buffer(buffer, &once) }?;
        self.set_alarm()?;
        self.timeline.latest.fetch_add(1, Ordering::Release);
        Ok(Batch { buffer, end: self.timeline.end(), commands: 0, awaited: Vec::new() })
    }

    fn set_alarm(&mut self) -> Outcome<()> {
        if self.alarm.is_none() {
            let ((alarm, rings), own) = (mpsc::channel(), self.own.clone());
            let submit_in_time = move || {
                while rings.recv().is_ok() {
                    std::thread::sleep(LONGEST_DELAY);
                    rings.try_iter().for_each(drop);
                    // The timeline keeps a refusal for whoever comes next.
                    _ = own.upgrade().map(|batches| lock(&batches).submit());
                }
            };
            let thread = std::thread::Builder::new().name("amdil vulkan".into()).spawn(submit_in_time);
            thread.map_err(|_| vk::Result::ERROR_OUT_OF_HOST_MEMORY)?;
            self.alarm = Some(alarm);
        }
        _ = self.alarm.as_ref().map(|alarm| alarm.send(()));
        Ok(())
    }

    /// Submits the open batch, if there is one.
    pub fn submit(&mut self) -> Outcome<()> {
        let Some(batch) = self.open.take() else { return self.timeline.end().require_submitted() };
        let functions = &self.context.functions;
        barrier(functions, batch.buffer, Stages::HOST, Access::HOST_READ);
        let (awaited, values): (Vec<_>, Vec<_>) =
            batch.awaited.iter().map(|it| (it.timeline.semaphore, it.batch)).unzip();
        let stages = vec![Stages::ALL_COMMANDS; awaited.len()];
        let (buffers, own, number) = ([batch.buffer], [self.timeline.semaphore], [batch.end.batch]);
        let mut numbers =
            vk::TimelineSemaphoreSubmitInfo::default().wait_semaphore_values(&values).signal_semaphore_values(&number);
        let request = (vk::SubmitInfo::default().wait_semaphores(&awaited).wait_dst_stage_mask(&stages))
            .command_buffers(&buffers)
            .signal_semaphores(&own)
            .push_next(&mut numbers);
        // SAFETY: the queue is locked, and all that the commands use is retired only after their batch.
        let submitted = unsafe {
            let ended = functions.end_command_buffer(batch.buffer);
            ended.and_then(|()| functions.queue_submit(*lock(self.queue), &[request], vk::Fence::null()))
        };
        self.running.push_back(batch);
        submitted.inspect_err(|&status| _ = self.timeline.refusal.set(Refusal { batch: number[0], status }))
    }
}

/// Makes these `stages` wait for all earlier commands, and their `accesses` see what those wrote.
fn barrier(functions: &ash::Device, buffer: vk::CommandBuffer, stages: Stages, accesses: Access) {
    let memory = vk::MemoryBarrier::default().src_access_mask(Access::SHADER_WRITE | Access::TRANSFER_WRITE);
    let (earlier, flags) = (Stages::COMPUTE_SHADER | Stages::TRANSFER, vk::DependencyFlags::empty());
    // SAFETY: the buffer is being recorded.
    unsafe {
        functions.cmd_pipeline_barrier(buffer, earlier, stages, flags, &[memory.dst_access_mask(accesses)], &[], &[])
    };
}

impl Drop for Batches {
    fn drop(&mut self) {
        // SAFETY: it is retired only after its last batch.
        unsafe { self.context.functions.destroy_command_pool(self.pool, None) };
    }
}
