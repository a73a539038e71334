//! A program's constant data. A binary holds it in symbols, and IL text in comments:
//!
//! ```text
//! ;#DATASTART:2:32
//! ;#float:16:2:3f800000:40000000
//! ;#DATAEND:2
//! ```
//!
//! The first line has the constant buffer, if there is one, and the size in bytes. Each line after it has a type, an
//! offset in bytes, a count, and the bits of each lane in hex.

use std::collections::BTreeMap;

use amdil_core::limits;

use crate::metadata;

/// The bytes of each segment, by the constant buffer that it fills.
pub type Data = BTreeMap<u32, Vec<u8>>;

/// The number of the segment that fills no constant buffer, and lies among the buffers instead.
pub const IN_MEMORY: u32 = 0;

/// The segments in the comments `lines`. The error has a line's number.
///
/// Unless a kernel says that the data `is_needed`, malformed lines are only comments, and there is none.
pub fn read<'a>(lines: impl Iterator<Item = (u32, &'a str)>, is_needed: bool) -> Result<Data, (u32, String)> {
    segments(lines).or_else(|problem| if is_needed { Err(problem) } else { Ok(Data::new()) })
}

fn segments<'a>(lines: impl Iterator<Item = (u32, &'a str)>) -> Result<Data, (u32, String)> {
    let (mut data, mut open, mut room) = (Data::new(), None, limits::TABLE_BYTES);
    for (number, line) in lines {
        let Some(record) = line.trim().strip_prefix(";#") else { continue };
        let record = record.to_ascii_lowercase();
        let fields: Vec<_> = record.split(':').map(str::trim).collect();
        let malformed = || (number, "this line of constant data is malformed".to_owned());
        match (fields[0], open) {
            ("datastart", _) => {
                let (segment, bytes) = start(&fields[1..]).ok_or_else(malformed)?;
                let too_much = || (number, format!("there are more than {} bytes of data", limits::TABLE_BYTES));
                room = room.checked_sub(bytes).ok_or_else(too_much)?;
                data.insert(segment, vec![0; bytes]);
                open = Some(segment);
            }
            ("dataend", _) => open = None,
            (_, Some(segment)) => fill(data.entry(segment).or_default(), &fields).ok_or_else(malformed)?,
            (_, None) => {}
        }
    }
    Ok(data)
}

/// The number of a segment and its size.
fn start(fields: &[&str]) -> Option<(u32, usize)> {
    match fields {
        [bytes] => Some((IN_MEMORY, bytes.parse().ok()?)),
        [segment, bytes] => Some((segment.parse().ok()?, bytes.parse().ok()?)),
        _ => None,
    }
}

fn fill(segment: &mut [u8], fields: &[&str]) -> Option<()> {
    let [ty, offset, _count, lanes @ ..] = fields else { return None };
    // A vector's type is as in `v4i32`, and a struct is given byte by byte.
    let lane = ty.strip_prefix('v').map_or(*ty, |rest| rest.trim_start_matches(|c: char| c.is_ascii_digit()));
    let size = if matches!(lane, "struct" | "union") { 1 } else { metadata::scalar_named(lane)?.bytes() };
    let room = segment.get_mut(offset.parse().ok()?..)?.get_mut(..size * lanes.len())?;
    for (place, digits) in room.chunks_mut(size).zip(lanes) {
        place.copy_from_slice(&u64::from_str_radix(digits, 16).ok()?.to_le_bytes()[..size]);
    }
    Some(())
}
