//! `amdil run`.

use std::path::Path;
use std::rc::Rc;

use amdil_core::ir::Parameter;
use amdil_runtime::{Device, Error, FaultKind, Kernel, Passing, Sanitizer, Timing};

use crate::arrays::{self, Given};
use crate::kernels::Kernels;
use crate::output::{self, Output};
use crate::{Outcome, png_files};

#[derive(clap::Args)]
pub struct Run {
    #[command(flatten)]
    kernels: Kernels,
    /// The work-items along each axis, unless the kernel is `#[resident]`.
    #[arg(long, value_delimiter = ',', value_name = "X,Y,Z")]
    range: Vec<usize>,
    /// One for each parameter: `a=2.5`, `v=1,2,3,4`, `x=input.npy`, `p=photo.png`, or `y=zeros:4x8`. Without names, in order.
    #[arg(value_name = "NAME=VALUE", allow_negative_numbers = true)]
    arguments: Vec<String>,
    /// Writes a buffer or an image to a `.npy` file after the launch, or an image to a `.png`. Of any other that was written, `run` prints the start.
    #[arg(long, value_name = "NAME=FILE")]
    save: Vec<String>,
    /// The steps that a group may take in the simulator before it is held to be stuck. Other devices have no limit.
    #[arg(long, value_name = "STEPS", value_parser = clap::value_parser!(u64).range(1..))]
    step_limit: Option<u64>,
    /// Has the simulator look for no races and set no step limit, which is faster and takes far less memory.
    #[arg(long)]
    no_sanitizer: bool,
}

/// One `--save`.
#[derive(PartialEq)]
struct Save<'a> {
    /// Which parameter.
    position: usize,
    file: &'a Path,
}

/// The position of the parameter that is named before the `=` of `text`, and what follows that.
fn named<'a>(parameters: &[Parameter], text: &'a str) -> Outcome<Option<(usize, &'a str)>> {
    let Some((name, value)) = text.split_once('=') else { return Ok(None) };
    let names: Vec<_> = parameters.iter().map(|parameter| parameter.name.as_str()).collect();
    match names.iter().position(|known| *known == name) {
        Some(position) => Ok(Some((position, value))),
        None => Err(format!("there is no parameter `{name}`; the kernel takes `{}`", names.join("`, `")).into()),
    }
}

/// A fault says which kernel it is from, and its advice is for this command's user.
pub fn explain(error: Error) -> String {
    match error.fault() {
        Some(fault) if matches!(fault.kind, FaultKind::StepLimit(_)) && !fault.is_endless => format!(
            "kernel `{}` faulted: {}\n  at {}\n  if it needs more, give a larger `--step-limit`",
            fault.kernel, fault.kind, fault.at
        ),
        Some(fault) => fault.to_string(),
        None => error.to_string().replace("`device.set_sanitizer(Sanitizer::OFF)`", "`--no-sanitizer`"),
    }
}

/// A launch that is ready, with its arguments on the device.
pub struct Prepared<'a> {
    pub device: Device,
    pub kernel: Kernel,
    range: &'a [usize],
    given: Vec<Box<dyn Given>>,
    saves: Vec<Save<'a>>,
}

impl Prepared<'_> {
    pub fn launch(&mut self) -> amdil_runtime::Result<()> {
        let pairs = self.given.iter_mut().zip(&self.kernel.program().parameters);
        let arguments = pairs.map(|(given, parameter)| given.argument().regrouped(parameter.ty.lanes));
        self.kernel.launch(&self.device, self.range, &arguments.collect::<Result<Vec<_>, _>>()?).map(drop)
    }

    /// The start of each buffer that was written, and is not saved.
    fn previews(&self) -> Outcome<String> {
        let mut previews = String::new();
        for (position, parameter) in self.kernel.program().parameters.iter().enumerate() {
            let is_written = !matches!(parameter.passing, Passing::Value | Passing::Read | Passing::Image);
            if is_written && self.saves.iter().all(|save| save.position != position) {
                previews += &format!("{} = {}\n", parameter.name, self.given[position].preview()?);
            }
        }
        Ok(previews)
    }

    /// Prints `report`, and writes the files that were asked for.
    pub fn with_saves(self, report: String) -> Output {
        let (mut output, given) = (Output::printing(report), Rc::new(self.given));
        for Save { position, file } in self.saves {
            let (given, name) = (given.clone(), file.to_owned());
            output.add(file, move |writer| given[position].save(&name, writer));
        }
        output
    }
}

impl Run {
    pub fn execute(self) -> Outcome<Output> {
        let mut prepared = self.prepare(Device::best)?;
        let (device, name) = (prepared.device.clone(), prepared.kernel.name().to_owned());
        let ((), Timing { kernel, build, .. }) = device.time(|| prepared.launch()).map_err(explain)?;
        let report = format!("{name} ran in {kernel:.1?} on {device:?}, after {build:.1?} to build it\n");
        let previews = prepared.previews()?;
        Ok(prepared.with_saves(report + &previews))
    }

    /// The device is opened only once the command line has been found good.
    pub fn prepare(&self, open: impl FnOnce() -> amdil_runtime::Result<Device>) -> Outcome<Prepared<'_>> {
        let kernel = self.kernels.one()?;
        let parameters = &kernel.program().parameters;
        let texts = self.texts(parameters)?;
        let saves = self.saves(parameters)?;
        let device = open()?;
        let sanitizer = if self.no_sanitizer { Sanitizer::OFF } else { Sanitizer::ON };
        device.set_sanitizer(self.step_limit.map_or(sanitizer, |steps| sanitizer.with_step_limit(steps)));
        let mut given = Vec::new();
        for (parameter, text) in parameters.iter().zip(texts) {
            let argument = arrays::given(&device, parameter, text);
            let mut argument = argument.map_err(|error| format!("`{}={text}`: {error}", parameter.name))?;
            // Here the error can still name its parameter.
            argument
                .argument()
                .regrouped(parameter.ty.lanes)
                .map_err(|error| format!("`{}`: {error}", parameter.name))?;
            given.push(argument);
        }
        Ok(Prepared { device, kernel, range: &self.range, given, saves })
    }

    /// What the command line gives for each parameter.
    fn texts(&self, parameters: &[Parameter]) -> Outcome<Vec<&str>> {
        let mut found = vec![None; parameters.len()];
        for (order, text) in self.arguments.iter().enumerate() {
            let (position, value) = named(parameters, text)?.unwrap_or((order, text));
            let place = found.get_mut(position).ok_or_else(|| format!("`{text}` is one argument too many"))?;
            if place.replace(value).is_some() {
                return Err(format!("`{}` is given twice", parameters[position].name).into());
            }
        }
        let mut texts = Vec::new();
        for (parameter, text) in parameters.iter().zip(found) {
            let Some(text) = text else {
                let kind = match parameter.passing {
                    Passing::Value => "a value",
                    Passing::Image | Passing::WriteImage => "an image",
                    _ => "an array",
                };
                return Err(format!("`{}` is missing: it takes {kind} of `{}`", parameter.name, parameter.ty).into());
            };
            texts.push(text);
        }
        Ok(texts)
    }

    /// The `--save`s, which are judged before a launch that may be long.
    fn saves(&self, parameters: &[Parameter]) -> Outcome<Vec<Save<'_>>> {
        let mut saves = Vec::new();
        for text in &self.save {
            let save = match named(parameters, text)? {
                Some((position, file)) if parameters[position].passing != Passing::Value => {
                    Save { position, file: Path::new(file) }
                }
                _ => {
                    return Err(format!(
                        "`--save` takes the name of a buffer or an image, `=` and a file, not `{text}`"
                    )
                    .into());
                }
            };
            if png_files::is_one(save.file) {
                let Parameter { name, passing, ty, .. } = &parameters[save.position];
                if !passing.is_image() {
                    return Err(format!("`{name}` is a buffer, and only an image can be saved as PNG").into());
                }
                png_files::require_suitable(*ty)?;
            }
            // Saying the same thing twice loses nothing.
            if !saves.contains(&save) {
                saves.push(save);
            }
        }
        output::require_distinct(saves.iter().map(|save| save.file))?;
        Ok(saves)
    }
}
