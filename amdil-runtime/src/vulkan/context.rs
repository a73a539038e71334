//! An opened device: its queues, its memory, and what waits to be freed.

use std::any::Any;
use std::collections::VecDeque;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};

use ash::vk;

use super::Outcome;
use super::hardware::VulkanDevice;
use super::heap::{Heap, Span};
use super::timeline::Point;
use crate::driver::fork;
use crate::signal::Signal;
use crate::sync::lock;

/// amdil's queues take turns at up to this many of the driver's.
const MOST_QUEUES: u32 = 4;
/// With more than this waiting to be freed, an allocation first waits for the oldest.
const MOST_RETIRED_BYTES: usize = 128 << 20;
/// What anything that waits is counted as, at least.
const LEAST_RETIRED_BYTES: usize = 8 << 10;

pub(super) struct Context {
    pub device: &'static VulkanDevice,
    pub functions: ash::Device,
    pub family: u32,
    /// The bits of a timestamp that count. There may be none.
    pub clock_bits: u32,
    /// That of every pipeline: only push constants.
    pub layout: vk::PipelineLayout,
    pub on_device: Heap,
    pub on_host: Heap,
    queues: Vec<Mutex<vk::Queue>>,
    queues_taken: AtomicUsize,
    retired: Mutex<Retired>,
}

/// What has been dropped and may still be in use, oldest first.
#[derive(Default)]
struct Retired {
    entries: VecDeque<Entry>,
    bytes: usize,
}

struct Entry {
    last_uses: Vec<Point>,
    bytes: usize,
    _kept: Box<dyn Any + Send>,
}

impl Context {
    pub fn open(device: &'static VulkanDevice) -> Outcome<Context> {
        let (instance, handle) = (device.instance, device.handle);
        // SAFETY: the handle is of this instance.
        let (families, memory) = unsafe {
            let functions = &instance.functions;
            (
                functions.get_physical_device_queue_family_properties(handle),
                functions.get_physical_device_memory_properties(handle),
            )
        };
        // One that cannot draw does not hold up the display.
        let able = (0..).zip(families).filter(|(_, it)| it.queue_flags.contains(vk::QueueFlags::COMPUTE));
        let best = able.min_by_key(|(_, it)| it.queue_flags.contains(vk::QueueFlags::GRAPHICS));
        let (family, described) = best.ok_or(vk::Result::ERROR_FEATURE_NOT_PRESENT)?;
        let count = described.queue_count.min(MOST_QUEUES);
        let functions = device.abilities.open(instance, handle, family, count)?;

        let pushed = [vk::PushConstantRange {
            stage_flags: vk::ShaderStageFlags::COMPUTE,
            offset: 0,
            size: device.abilities.options.push_bytes,
        }];
        let layout = vk::PipelineLayoutCreateInfo::default().push_constant_ranges(&pushed);
        // SAFETY: the device was opened with these queues, and takes that many push constants.
        let (queues, layout) = unsafe {
            let queues = (0..count).map(|number| Mutex::new(functions.get_device_queue(family, number))).collect();
            (queues, functions.create_pipeline_layout(&layout, None)?)
        };
        Ok(Context {
            device,
            functions,
            family,
            clock_bits: described.timestamp_valid_bits,
            layout,
            on_device: Heap::on_device(memory, device.abilities.is_integrated),
            on_host: Heap::on_host(memory),
            queues,
            queues_taken: AtomicUsize::new(0),
            retired: Mutex::default(),
        })
    }

    pub fn next_queue(&self) -> &Mutex<vk::Queue> {
        &self.queues[self.queues_taken.fetch_add(1, Ordering::Relaxed) % self.queues.len()]
    }

    /// Drops `kept`, which holds so many `bytes`, once each of its `last_uses` has been passed.
    pub fn retire(&self, kept: impl Any + Send, bytes: usize, mut last_uses: Vec<Point>) {
        if fork::has_happened() {
            return std::mem::forget((kept, last_uses));
        }
        last_uses.retain(|point| !point.has_fired());
        if !last_uses.is_empty() {
            let (mut retired, bytes) = (lock(&self.retired), bytes.max(LEAST_RETIRED_BYTES));
            retired.bytes += bytes;
            retired.entries.push_back(Entry { last_uses, bytes, _kept: Box::new(kept) });
        }
    }

    /// Drops what is no longer in use, and waits for more until at most `most_bytes` are left.
    pub fn free_retired(&self, most_bytes: usize) {
        loop {
            let mut retired = lock(&self.retired);
            let is_due = |oldest: &Entry| retired.bytes > most_bytes || oldest.last_uses.iter().all(Point::has_fired);
            if !retired.entries.front().is_some_and(is_due) {
                return;
            }
            let oldest = retired.entries.pop_front().expect("it was just seen");
            retired.bytes -= oldest.bytes;
            drop(retired);
            if !oldest.last_uses.iter().all(|point| point.wait().is_ok() || point.has_fired()) {
                // The wait itself has failed, so it may still be in use.
                std::mem::forget(oldest);
            }
        }
    }

    /// Frees all that has been dropped, and gives it back to the system.
    pub fn release_memory(&self) {
        self.free_retired(0);
        for heap in [&self.on_device, &self.on_host] {
            heap.release(self);
        }
    }

    pub fn allocate(&'static self, heap: &'static Heap, bytes: usize) -> Outcome<Span> {
        self.free_retired(MOST_RETIRED_BYTES);
        heap.allocate(self, bytes).or_else(|_| {
            self.release_memory();
            heap.allocate(self, bytes)
        })
    }
}
