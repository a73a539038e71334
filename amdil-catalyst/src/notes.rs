//! The notes of a CAL image, which tell the driver how to set the chip up for a kernel.
//!
//! What does not depend on the kernel is as AMD's compiler sets it for Cypress.

use super::image::{Encoding, Note, PROGRAM_INFO};
use crate::Chip;
use crate::metadata::Metadata;
use crate::vliw::{Executable, Program, SIMD_REGISTERS, WAVEFRONT, resource};

const CONSTANT_BUFFERS: u32 = 10;
const UAVS: u32 = 16;
const UAV_MASK: u32 = 17;
/// Its low byte is the registers, and the next the entries of the stack.
const RESOURCES: u32 = 0xa235;
/// The keys from here on are the driver's own, and those below are registers of the chip.
const DRIVER: u32 = 0x8000_0000;

/// The notes of `executable`, in AMD's order.
pub(super) fn write(metadata: &Metadata, executable: &Executable) -> Vec<Note> {
    let mut mask = vec![0; 32];
    mask[0] = 1 << resource::UAV;
    let notes = [
        (2, vec![]),
        (3, vec![]),
        // The raw UAV, and the arena that Evergreen needs declared.
        (UAVS, vec![resource::UAV, 0, 0, 5, 8, 3, 0, 5]),
        (4, vec![0]),
        (5, vec![]),
        (6, if executable.program.inner_loops().is_empty() { vec![] } else { vec![0, 16] }),
        (7, vec![]),
        (8, vec![0]),
        (9, vec![]),
        (CONSTANT_BUFFERS, vec![1, metadata.rows(), 0, 15]),
        (11, vec![]),
        (13, vec![0]),
        (12, vec![]),
        (PROGRAM_INFO, program_info(metadata.group, executable).into_iter().flat_map(<[_; 2]>::from).collect()),
        (14, vec![]),
        (15, vec![0]),
        (UAV_MASK, mask),
    ];
    notes.into_iter().map(|(kind, words)| Note { kind, words }).collect()
}

fn program_info(
    group: Option<[u32; 3]>,
    Executable { program, registers, stack, lds_bytes }: &Executable,
) -> Vec<(u32, u32)> {
    let (lds_words, [x, y, z]) = (lds_bytes / 4, group.unwrap_or([0; 3]));
    let size = if group.is_some() { x * y * z } else { Chip::GROUP_SIZE };
    let updates = u32::from(program.writes().any(|write| !write.op.is_store()));
    let returns = u32::from(program.writes().any(|write| write.op.returns()));
    let chip = [
        (0xa234, 0),
        (RESOURCES, 0x3000_0000 | stack << 8 | registers),
        // Doubles keep their subnormals.
        (0xa236, 0xc0),
        (0xa1b2, 0),
        (0x2363, 0),
        // All the SIMD's registers, wavefronts and stack go to compute kernels.
        (0x2301, 0x4000_0000),
        (0x2303, SIMD_REGISTERS << 16),
        (0xa1be, 0x3e00_0000),
        (0xa1c1, 0),
        (0xa1c2, 0x1f),
        (0x2306, 0),
        (0x2307, SIMD_REGISTERS << 8),
        // R0 and R1 start as the work-item's and the group's places.
        (0xa1ba, 7),
        (0xa23a, size.div_ceil(WAVEFRONT as u32) << 14 | lds_words),
    ];
    // Each is a key, and the values of that and of those that follow it.
    let runs: [(u32, &[u32]); 19] = [
        (0x02, &[0, 0, 0]),
        (0x06, &[size]),
        (0x1c, &[x, y, z]),
        (0x07, &[0]),
        (0x0a, &[1, 0, 1]),
        (0x1f, &[1 << resource::UAV, updates << resource::UAV]),
        (0x78, &[WAVEFRONT as u32, SIMD_REGISTERS]),
        (0x80, &[*registers, Chip::LDS_BYTES as u32, lds_words, 512, *stack]),
        (0x10, &[0; 12]),
        (0x21, &[1]),
        (0x27, &[1]),
        (0x22, &[12, 8, returns, 0, 0]),
        // For each UAV its number on the chip, and the resources that read it past the cache and through it.
        (0x30, &[0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, resource::UAV]),
        (0x40, &[154, 155, 156, 157, 158, 159, 160, 161, 162, 163, 164, resource::UNCACHED]),
        (0x50, &[144, 145, 146, 148, 149, 150, 151, 152, 0, 0, 0, resource::CACHED]),
        // The resources that read old values, and the type of each.
        (0x60, &[resource::RETURNS, 166, 167, 168, 169, 170, 171, 172]),
        (0x70, &[5, 4, 1, 0, 3, 2, 6, 7]),
        (0x90, &[0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, resource::CACHED_PAIRS]),
        (0xa0, &[0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, resource::CACHED_QUADS]),
    ];
    let driver = runs.into_iter().flat_map(|(first, values)| (DRIVER + first..).zip(values.iter().copied()));
    chip.into_iter().chain(driver).collect()
}

/// The program in `encoding`, and what its notes set aside for it.
pub(super) fn read(encoding: &Encoding, chip: Chip) -> Result<Executable, String> {
    let value = |wanted| {
        let found = encoding.program_info().find(|&[key, _]| key == wanted);
        found.map(|[_, value]| value).ok_or_else(|| format!("its program info lacks the key {wanted:#x}"))
    };
    let (resources, lds_bytes) = (value(RESOURCES)?, 4 * (value(0xa23a)? & 0x3fff));
    let program = Program::decode(encoding.code, chip)?;
    Ok(Executable { program, registers: resources & 0xff, stack: resources >> 8 & 0xff, lds_bytes })
}
