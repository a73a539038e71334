//! Timing one launch by the device's clock.

use std::time::Duration;

use ash::vk;

use super::Outcome;
use super::context::Context;
use super::timeline::Point;

/// The timestamps before and after a launch.
pub(super) struct Timestamps {
    context: &'static Context,
    pool: vk::QueryPool,
}

impl Timestamps {
    pub fn new(context: &'static Context) -> Outcome<Timestamps> {
        let request = vk::QueryPoolCreateInfo::default().query_type(vk::QueryType::TIMESTAMP).query_count(2);
        // SAFETY: the request is whole.
        Ok(Timestamps { context, pool: unsafe { context.functions.create_query_pool(&request, None) }? })
    }

    /// Records them round the command that `launch` records in `buffer`.
    pub fn round(&self, buffer: vk::CommandBuffer, launch: impl FnOnce()) {
        let (functions, stage) = (&self.context.functions, vk::PipelineStageFlags::COMPUTE_SHADER);
        // SAFETY: the buffer is being recorded, and the pool has two queries.
        unsafe {
            functions.cmd_reset_query_pool(buffer, self.pool, 0, 2);
            functions.cmd_write_timestamp(buffer, stage, self.pool, 0);
            launch();
            functions.cmd_write_timestamp(buffer, stage, self.pool, 1);
        }
    }
}

impl Drop for Timestamps {
    fn drop(&mut self) {
        // SAFETY: it is retired only after its batch.
        unsafe { self.context.functions.destroy_query_pool(self.pool, None) };
    }
}

/// Timestamps that have been recorded.
pub(super) struct Stopwatch {
    timestamps: Option<Timestamps>,
    end: Point,
}

impl Stopwatch {
    pub fn new(timestamps: Timestamps, end: Point) -> Stopwatch {
        Stopwatch { timestamps: Some(timestamps), end }
    }

    pub fn elapsed(&self) -> Outcome<Duration> {
        self.end.reach()?;
        let Timestamps { context, pool } = self.timestamps.as_ref().expect("it has them until it is dropped");
        let (mut ticks, flags) = ([0u64; 2], vk::QueryResultFlags::TYPE_64 | vk::QueryResultFlags::WAIT);
        // SAFETY: both have been written.
        unsafe { context.functions.get_query_pool_results(*pool, 0, &mut ticks, flags) }?;
        let ticks = ticks[1].wrapping_sub(ticks[0]) & u64::MAX >> (64 - context.clock_bits);
        Ok(Duration::from_nanos((ticks as f64 * f64::from(context.device.abilities.tick)) as u64))
    }
}

impl Drop for Stopwatch {
    fn drop(&mut self) {
        self.end.timeline.context.retire(self.timestamps.take(), 0, vec![self.end.clone()]);
    }
}
