//! The maps by which Hopper's copy engine finds a view. It moves nothing outside the sizes that a map has.
#![expect(unsafe_code, reason = "this is the driver layer")]

use std::ffi::{c_int, c_uint};

use amdil_core::ir::LINE_BYTES;
use amdil_core::lower;

use super::library::{Library, Outcome, Status};
use crate::argument::Argument;

/// A `CUtensorMap`.
#[repr(C, align(128))]
pub(super) struct Map(pub [u8; lower::Argument::MAP_BYTES]);

/// `cuTensorMapEncodeTiled`.
pub(super) type Encode = unsafe extern "system" fn(
    *mut Map,
    c_int,
    c_uint,
    u64,
    *const [u64; 4],
    *const [u64; 3],
    *const [u32; 4],
    *const [u32; 4],
    c_int,
    c_int,
    c_int,
    c_int,
) -> Status;

impl Map {
    /// For `view`, whose allocation is at `address`, and of which a copy moves so many `rows` of one panel.
    pub fn of(cuda: &Library, address: u64, view: &Argument, rows: u32) -> Outcome<Map> {
        const NOT_INTERLEAVED: c_int = 0;
        const LINES_OF_128_BYTES: c_int = 3;
        const FETCH_128_BYTES: c_int = 2;
        const FETCH_256_BYTES: c_int = 3;
        const ZEROS_OUTSIDE: c_int = 0;
        let (shape, region) = view.shape.zip(view.region()).expect("it is a view");
        let bytes = view.ty.bytes() as u64;
        // The unsigned integer of that size. The engine only moves bits.
        let element = if bytes == 8 { 4 } else { bytes.ilog2().cast_signed() };
        let start = address + region.start as u64 * bytes;
        let sizes = shape.sizes.map(u64::from);
        // Any stride serves an axis of one element, and NVIDIA's manual does not say that 0 does.
        let strides = [1, 2, 3].map(|axis| bytes * if sizes[axis] == 1 { sizes[0] } else { shape.strides[axis] });
        let (moved, steps) = ([LINE_BYTES / bytes as u32, rows, 1, 1], [1; 4]);
        // Rows that start within a cache line are read faster if a miss brings no more than that line.
        let fetched = if strides[0].is_multiple_of(128) { FETCH_256_BYTES } else { FETCH_128_BYTES };
        let encode = cuda.encode_map.ok_or(Status::NOT_SUPPORTED)?;
        let mut map = Map([0; _]);
        // SAFETY: each array has an entry for each dimension, but for the first's stride. It writes only the map.
        let status = unsafe {
            encode(
                &mut map,
                element,
                4,
                start,
                &sizes,
                &strides,
                &moved,
                &steps,
                NOT_INTERLEAVED,
                LINES_OF_128_BYTES,
                fetched,
                ZEROS_OUTSIDE,
            )
        };
        status.outcome().map(|()| map)
    }
}
