//! From a launch's arguments to those of the kernel as a driver sees it.

use amdil_core::ir::{Input, SlotId};
use amdil_core::lower::{self, Lowered};

use crate::buffer::Allocation;
use crate::launch::{Argument, Content};

/// What one launch brings.
#[derive(Clone, Copy)]
pub(crate) struct Launch<'a, 'l> {
    pub range: [u32; 3],
    /// See [`Input::Patience`].
    pub patience: u32,
    pub arguments: &'l [Argument<'a>],
}

/// What a driver is given for one argument.
pub(crate) enum Given<'a, 'v> {
    Buffer(&'a Allocation),
    FaultRecord,
    Log,
    /// A buffer for this slot of the lowered kernel, all zero.
    Zeroed(SlotId),
    Value(&'v [u8]),
}

/// Calls `give` with each argument and its position. `arguments` suit the kernel, which a fault record knows as `id`.
pub(crate) fn bind<'a, E>(
    lowered: &Lowered,
    id: u32,
    Launch { range, patience, arguments }: Launch<'a, '_>,
    mut give: impl FnMut(usize, Given<'a, '_>) -> Result<(), E>,
) -> Result<(), E> {
    let region =
        |slot: SlotId| arguments.iter().filter_map(Argument::region).nth(slot.0).expect("arguments match parameters");
    for (position, &argument) in lowered.arguments.iter().enumerate() {
        let lower::Argument::Value(lanes, input) = argument else {
            let memory = match argument {
                lower::Argument::Buffer(slot, _) | lower::Argument::Image(slot) => {
                    Given::Buffer(region(slot).allocation)
                }
                lower::Argument::Zeroed(slot) => Given::Zeroed(slot),
                lower::Argument::Log(_) => Given::Log,
                _ => Given::FaultRecord,
            };
            give(position, memory)?;
            continue;
        };
        let mut value = |bytes: &[u8]| give(position, Given::Value(bytes));
        let mut length = |length: usize| match lanes.scalar.bytes() {
            4 => value(&(length as u32).to_ne_bytes()),
            _ => value(&(length as u64).to_ne_bytes()),
        };
        match input {
            Input::Start(slot) => length(region(slot).start),
            Input::Len64(slot) => length(region(slot).len),
            Input::Size(slot) => {
                let width =
                    arguments.iter().filter(|it| it.region().is_some()).nth(slot.0).map_or(1, |image| image.width);
                value(bytemuck::bytes_of(&[width as u32, (region(slot).len / width) as u32]))
            }
            Input::Patience => value(&patience.to_ne_bytes()),
            Input::Range => value(bytemuck::bytes_of(&[range[0], range[1], range[2], 0])),
            Input::Value(parameter) => match arguments[parameter].content {
                Content::Value(bytes) if bytes.len() == lanes.ty().bytes() => value(bytes),
                Content::Value(bytes) => value(bytemuck::cast_slice(&widened(bytes, lanes.picks.len()))),
                Content::Buffer(_) => unreachable!("arguments match parameters"),
            },
            _ => value(&id.to_ne_bytes()),
        }?;
    }
    Ok(())
}

/// A word for each of `lanes` bytes or shorts.
fn widened(bytes: &[u8], lanes: usize) -> Vec<u32> {
    let word = |lane: &[u8]| if let &[a, b] = lane { u16::from_ne_bytes([a, b]).into() } else { lane[0].into() };
    bytes.chunks(bytes.len() / lanes).map(word).collect()
}
