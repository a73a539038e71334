//! `amdil run`.

use std::path::Path;

use amdil_runtime::{Device, Passing};

use crate::kernels::Kernels;
use crate::{Outcome, arrays, files};

#[derive(clap::Args)]
pub struct Run {
    #[command(flatten)]
    kernels: Kernels,
    /// The work-items along each axis, unless the kernel is `#[resident]`.
    #[arg(long, value_delimiter = ',', value_name = "X,Y,Z")]
    range: Vec<usize>,
    /// One for each parameter: `a=2.5`, `v=1,2,3,4`, `x=input.npy`, or `y=zeros:4x8`. Without names, in order.
    #[arg(value_name = "NAME=VALUE", allow_negative_numbers = true)]
    arguments: Vec<String>,
    /// Writes a buffer to a file after the launch. Of any other that was written, the start is printed.
    #[arg(long, value_name = "NAME=FILE.npy")]
    save: Vec<String>,
}

/// The position in `names` of the name before the `=` of `text`, and what follows that.
fn named<'a>(names: &[&str], text: &'a str) -> Outcome<Option<(usize, &'a str)>> {
    let Some((name, value)) = text.split_once('=') else { return Ok(None) };
    match names.iter().position(|known| *known == name) {
        Some(position) => Ok(Some((position, value))),
        None => Err(format!("there is no parameter `{name}`; the kernel takes `{}`", names.join("`, `")).into()),
    }
}

impl Run {
    pub fn execute(self) -> Outcome<String> {
        let kernel = self.kernels.one()?;
        let parameters = &kernel.program().parameters;
        let names: Vec<_> = parameters.iter().map(|parameter| parameter.name.as_str()).collect();
        let mut texts = vec![None; names.len()];
        for (order, text) in self.arguments.iter().enumerate() {
            let (position, value) = named(&names, text)?.unwrap_or((order, text));
            let place = texts.get_mut(position).ok_or_else(|| format!("`{text}` is one argument too many"))?;
            if place.replace(value).is_some() {
                return Err(format!("`{}` is given twice", names[position]).into());
            }
        }
        let mut saved = Vec::new();
        for text in &self.save {
            let buffer = named(&names, text)?.filter(|&(position, _)| parameters[position].passing != Passing::Value);
            saved.push(buffer.ok_or_else(|| format!("`--save` takes a buffer's name, `=` and a file, not `{text}`"))?);
        }
        let (device, mut given) = (Device::best()?, Vec::new());
        for (parameter, text) in parameters.iter().zip(texts) {
            let (name, ty) = (&parameter.name, parameter.ty);
            let kind = if parameter.passing == Passing::Value { "a value" } else { "an array" };
            let text = text.ok_or_else(|| format!("`{name}` is missing: it takes {kind} of `{ty}`"))?;
            given.push(arrays::given(&device, parameter, text).map_err(|error| format!("`{name}={text}`: {error}"))?);
        }
        let arguments = given.iter_mut().zip(parameters).map(|(given, parameter)| {
            given.argument().regrouped(parameter.ty.lanes).map_err(|error| format!("`{}`: {error}", parameter.name))
        });
        let arguments = arguments.collect::<Result<Vec<_>, _>>()?;
        let (_, timing) = device
            .time(|| kernel.launch(&device, &self.range, &arguments))
            .map_err(|error| error.fault().map_or_else(|| error.to_string(), ToString::to_string))?;
        let outputs = saved.iter().map(|&(position, file)| Ok((Path::new(file), given[position].npy()?)));
        files::write(&outputs.collect::<Outcome<Vec<_>>>()?)?;
        let mut report = format!(
            "{} ran in {:.1?} on {device:?}, after {:.1?} to build it\n",
            kernel.name(),
            timing.kernel,
            timing.build
        );
        for (position, parameter) in parameters.iter().enumerate() {
            if !matches!(parameter.passing, Passing::Value | Passing::Read)
                && saved.iter().all(|&(other, _)| other != position)
            {
                report += &format!("{} = {}\n", parameter.name, given[position].preview()?);
            }
        }
        Ok(report)
    }
}
