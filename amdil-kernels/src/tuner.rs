//! Finding the fastest right variant of a kernel, and remembering it.
//!
//! A record is a text file: a heading that says all that the result depends on, and then the winner. It counts only if
//! it is exactly what would be written now, so one that is damaged or outdated is passed over. It is renamed into
//! place, so no other process can read half of it.

use std::fmt;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::Duration;

use amdil::{Device, Kernel};
use etcetera::BaseStrategy;

use crate::{Error, Result};

const ROUNDS: usize = 7;

/// Times the variants of a kernel, and keeps the winner for each problem, device and driver.
pub struct Tuner {
    folder: Option<PathBuf>,
    show: Box<dyn Fn(&str) + Send + Sync>,
}

impl Default for Tuner {
    fn default() -> Tuner {
        let cache = etcetera::choose_base_strategy().ok().map(|folders| folders.cache_dir().join("amdil"));
        Tuner { folder: cache, show: Box::new(|line| eprintln!("{line}")) }
    }
}

impl fmt::Debug for Tuner {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Tuner").field("folder", &self.folder).finish_non_exhaustive()
    }
}

impl Tuner {
    /// One that keeps its records in `amdil` in the user's cache folder, and shows progress on standard error.
    pub fn new() -> Tuner {
        Tuner::default()
    }

    /// Keeps the records in `folder`, which is made when it is needed.
    pub fn in_folder(self, folder: impl Into<PathBuf>) -> Tuner {
        Tuner { folder: Some(folder.into()), ..self }
    }

    /// Gives each line of progress to `show`.
    pub fn on_progress(self, show: impl Fn(&str) + Send + Sync + 'static) -> Tuner {
        Tuner { show: Box::new(show), ..self }
    }

    /// The fastest of `variants` that gives the right result, such as those of [`Kernel::variants`].
    ///
    /// For each, `prepare` makes fresh outputs, `run` launches it, and `is_right` judges what it left. Then `run` is
    /// timed by the device's clock, so other threads should leave the device alone. A variant is also rejected if `run`
    /// fails or it faults. `problem` names whatever else decides the winner, such as sizes and types.
    ///
    /// If the winner is remembered, none of the three is called.
    pub fn tune<'k, Outputs, Queued>(
        &self,
        device: &Device,
        problem: &str,
        variants: &'k [Kernel],
        mut prepare: impl FnMut() -> Result<Outputs>,
        mut run: impl FnMut(&Kernel, &mut Outputs) -> Result<Queued>,
        mut is_right: impl FnMut(&Outputs) -> Result<bool>,
    ) -> Result<&'k Kernel> {
        let record = Record::new(self.folder.as_deref(), device, problem, variants);
        if let Some(winner) = record.read(variants) {
            return Ok(winner);
        }
        // A fault from before is the caller's, and must not be taken for a variant's.
        device.finish()?;
        let (mut timed, mut rejections) = (Vec::new(), String::new());
        for (number, variant) in (1..).zip(variants) {
            let mut outputs = prepare()?;
            device.finish()?;
            let ran = run(variant, &mut outputs).map(drop).map_err(|error| error.to_string());
            let verdict = match device.take_fault()?.map_or(ran, |fault| Err(fault.to_string())) {
                Ok(()) if is_right(&outputs)? => median_time(device, || run(variant, &mut outputs).map(drop))?,
                Ok(()) => Err("its result is wrong".into()),
                Err(reason) => Err(reason),
            };
            let (name, count) = (variant.variant_name(), variants.len());
            let shown = match &verdict {
                Ok(time) => format!("takes {:.1} µs", 1e6 * time.as_secs_f64()),
                Err(reason) => format!("rejected: {reason}"),
            };
            (self.show)(&format!("tuning {problem}, {number} of {count}: `{name}` {shown}"));
            match verdict {
                Ok(time) => timed.push((time, variant)),
                Err(reason) => rejections += &format!("\n`{name}`: {reason}"),
            }
        }
        let winner = timed.into_iter().min_by_key(|&(time, _)| time).map(|(_, variant)| variant);
        let winner = winner.ok_or_else(|| Error::NoVariant(format!("no variant works for {problem}{rejections}")))?;
        let trouble = record.write(winner).err().map(|error| format!(", but that cannot be remembered: {error}"));
        (self.show)(&format!("tuning {problem}: `{}` wins{}", winner.variant_name(), trouble.unwrap_or_default()));
        Ok(winner)
    }
}

/// The time of `run`, or why it failed.
fn median_time(device: &Device, mut run: impl FnMut() -> Result<()>) -> Result<Result<Duration, String>> {
    let mut times = [Duration::ZERO; ROUNDS];
    for time in &mut times {
        match device.time(|| Ok(run())).map_err(Error::from).and_then(|(ran, timing)| ran.map(|()| timing)) {
            Ok(timing) => *time = timing.kernel,
            Err(error) => return Ok(Err(device.take_fault()?.map_or(error.to_string(), |fault| fault.to_string()))),
        }
    }
    times.sort();
    Ok(Ok(times[ROUNDS / 2]))
}

struct Record {
    path: Option<PathBuf>,
    heading: String,
}

fn label(variant: &Kernel) -> String {
    format!("{:016x} {}", variant.fingerprint(), variant.variant_name())
}

impl Record {
    fn new(folder: Option<&Path>, device: &Device, problem: &str, variants: &[Kernel]) -> Record {
        let (name, route, units) = (device.name(), device.route(), device.limits().compute_units);
        let mut heading = format!(
            "amdil tuning 1\nproblem {problem:?}\ndevice {name:?}, {units} units, {route:?}\ndriver {:?}\n",
            device.driver()
        );
        // The name leaves out the kernels' text, so that a record replaces the one that it outdates.
        let mut hasher = DefaultHasher::new();
        (&heading, variants.iter().map(Kernel::variant_name).collect::<Vec<_>>()).hash(&mut hasher);
        heading.extend(variants.iter().map(|variant| format!("variant {}\n", label(variant))));
        Record { path: folder.map(|folder| folder.join(format!("{:016x}.txt", hasher.finish()))), heading }
    }

    fn text(&self, winner: &Kernel) -> String {
        format!("{}winner {}\n", self.heading, label(winner))
    }

    fn read<'k>(&self, variants: &'k [Kernel]) -> Option<&'k Kernel> {
        let text = std::fs::read_to_string(self.path.as_ref()?).ok()?;
        variants.iter().find(|variant| self.text(variant).split_whitespace().eq(text.split_whitespace()))
    }

    fn write(&self, winner: &Kernel) -> Result<(), String> {
        let (path, folder) = (self.path.as_ref().and_then(|path| Some((path, path.parent()?))))
            .ok_or("there is no home folder; name one with `Tuner::in_folder`")?;
        let write = || -> std::io::Result<()> {
            std::fs::create_dir_all(folder)?;
            let mut file = tempfile::NamedTempFile::new_in(folder)?;
            file.write_all(self.text(winner).as_bytes())?;
            Ok(file.persist(path).map(drop)?)
        };
        write().map_err(|error| format!("{}: {error}", path.display()))
    }
}
