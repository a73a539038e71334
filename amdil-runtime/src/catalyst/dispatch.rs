//! What a Catalyst driver does to launch machine code, done for the simulator: it places the buffers in one UAV, and
//! fills the constant buffers as the metadata says.

use amdil_catalyst::metadata::{self, Kind, Metadata, ROW};
use amdil_catalyst::simulator::{Dispatch, Segment};
use amdil_catalyst::vliw::Executable;

use crate::argument::{Argument, Content};

/// Allocations start on a multiple of this, with as much between them.
const ALIGNMENT: u64 = 256;

/// A kernel's machine code, as a binary gives it.
pub(crate) struct MachineCode {
    pub metadata: Metadata,
    pub executable: Executable,
    /// The bytes for each `local` pointer argument.
    pub local_bytes: Vec<u32>,
}

impl MachineCode {
    /// A launch on whole groups. There is one of `arguments` for each that the metadata lists, but for the `local` ones.
    pub fn dispatch<'a>(
        &self,
        group: [u32; 3],
        range: [u32; 3],
        arguments: &[Argument<'a>],
    ) -> Result<Dispatch<'a>, String> {
        let (mut rows, mut segments) = (vec![[0; ROW as usize]; self.metadata.rows() as usize], Vec::new());
        let (mut given, mut sizes) = (arguments.iter(), self.local_bytes.iter());
        let (mut uav_end, mut lds_end) = (ALIGNMENT, self.metadata.lds_bytes);
        for described in &self.metadata.arguments {
            let rows = &mut rows[(described.offset / ROW) as usize..];
            let argument = match &described.kind {
                Kind::Pointer(pointer) if pointer.space == "hl" => {
                    lds_end = lds_end.next_multiple_of(ROW);
                    rows[0][..4].copy_from_slice(&lds_end.to_le_bytes());
                    lds_end += sizes.next().expect("each has a size");
                    continue;
                }
                _ => given.next().expect("the arguments suit the kernel"),
            };
            match argument.content {
                Content::Value(ref bytes) => {
                    let (scalar, size) = (argument.ty.scalar, argument.ty.scalar.bytes());
                    let places = (0..).map(|lane| metadata::place_of_lane(scalar, lane));
                    for (lane, (row, byte)) in bytes.chunks(size).zip(places).filter(|(_, at)| at.0 < described.rows())
                    {
                        rows[row as usize][byte..byte + size].copy_from_slice(lane);
                    }
                }
                Content::Buffer(region) => {
                    let [start, len] = [region.start, region.len].map(|elements| elements * argument.ty.bytes());
                    let pointer = uav_end + start as u64;
                    if u32::try_from(pointer + len as u64).is_err() {
                        return Err("its buffers do not fit in 4 GiB together".into());
                    }
                    rows[0][..4].copy_from_slice(&(pointer as u32).to_le_bytes());
                    let memory = region.storage.memory();
                    segments.push(Segment {
                        memory,
                        address: uav_end,
                        bytes: start..start + len,
                        is_writable: argument.is_writable,
                    });
                    uav_end = (pointer + len as u64 + ALIGNMENT).next_multiple_of(ALIGNMENT);
                }
            }
        }
        let groups = [0, 1, 2].map(|axis| range[axis].div_ceil(group[axis]));
        let dimensions = (0..3).rfind(|&axis| range[axis] > 1).unwrap_or(0) as u32 + 1;
        let row = |[x, y, z]: [u32; 3], w| [x, y, z, w];
        let mut launch = vec![[0; 4]; 15];
        launch[..3].copy_from_slice(&[row(range, dimensions), row(group, 0), row(groups, 0)]);
        launch[5] = [0.0, 0.5, 1.0, 2.0].map(f32::to_bits);
        let values = rows.into_iter().map(|bytes| bytemuck::cast::<_, [[u8; 4]; 4]>(bytes).map(u32::from_le_bytes));
        Ok(Dispatch { group, groups, constants: [launch, values.collect()], segments })
    }
}
