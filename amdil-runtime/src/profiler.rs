//! Asking the simulator for a [`Profile`].

use std::sync::Mutex;

use crate::device::Device;
use crate::error::{Error, Result};
use crate::profile::{Profile, Recorder};
use crate::sync::lock;
use crate::target::Target;

/// The settings of a [`Profile`]. [`Device::profile`] uses the defaults.
#[derive(Clone, Copy, Debug, Default)]
#[must_use]
pub struct Profiler {
    most_groups: Option<u64>,
    target: Option<Target>,
}

/// Ends the recording when it is dropped, as by an error or a panic.
struct Recording<'a>(&'a Mutex<Option<Recorder>>);

impl Drop for Recording<'_> {
    fn drop(&mut self) {
        *lock(self.0) = None;
    }
}

impl Profiler {
    /// It runs every group, and has no target.
    pub fn new() -> Profiler {
        Profiler::default()
    }

    /// Runs only so many `groups` of each launch, and at least one, and scales their counts up to the whole.
    ///
    /// They are spread over the launch. **The others write nothing**, so the results are incomplete. A `#[resident]`
    /// kernel runs all of its groups.
    pub fn sample(self, groups: u64) -> Profiler {
        Profiler { most_groups: Some(groups), ..self }
    }

    /// Marks the lines that `target` builds from plainer instructions.
    pub fn target(self, target: Target) -> Profiler {
        Profiler { target: Some(target), ..self }
    }

    /// Runs `work`, and counts what is launched on `simulator` meanwhile, by any thread. A fault is an error.
    pub fn run<T, E: From<Error>>(
        self,
        simulator: &Device,
        work: impl FnOnce() -> Result<T, E>,
    ) -> Result<(T, Profile), E> {
        let Some(recorder) = simulator.queue().recorder() else {
            let problem = format!("only `Device::simulator()` can be profiled, and this is {simulator:?}");
            return Err(Error::DeviceChoice(problem).into());
        };
        let recording = match &mut *lock(recorder) {
            Some(_) => return Err(Error::DeviceChoice("this simulator is being profiled already".into()).into()),
            idle => {
                *idle = Some(Recorder::new(self.most_groups.unwrap_or(u64::MAX)));
                Recording(recorder)
            }
        };
        let value = work()?;
        simulator.finish()?;
        let recorded = lock(recording.0).replace(Recorder::new(0)).expect("only its own drop ends a recording");
        Ok((value, recorded.finish(self.target)?))
    }
}

impl Device {
    /// Runs `work` on this [simulator](Self::simulator), and says what each line of each kernel did.
    ///
    /// A [`Profiler`] can also sample a large launch, and takes work with an error type of its own.
    pub fn profile<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<(T, Profile)> {
        Profiler::new().run(self, work)
    }
}
