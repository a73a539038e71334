//! Arrays in NumPy's `.npy` files.
//!
//! A file is read once from start to end and its size is never asked for, so it may be a pipe. Its header is not
//! trusted: memory is taken as the elements arrive, and memory that runs out is an error.

use std::fs::File;
use std::io::{BufReader, ErrorKind, Read, Write};

use amdil_core::types::{Scalar, Type};
use npyz::{AutoSerialize, DType, NpyFile, Order, WriteOptions, WriterBuilder};

use crate::Outcome;
use crate::stored::Stored;

/// Elements that are saved at a time, and that reading first makes room for.
pub const CHUNK: usize = 1 << 16;

/// The header of an array of numbers takes about 100 bytes. This is the most that the first version of the format holds.
const HEADER_BYTES: u32 = u16::MAX as u32;

/// How the elements of an array lie. The kernel sees them in the order of the file.
pub struct Layout {
    pub shape: Vec<u64>,
    pub order: Order,
}

/// The array in the file at `path`, for elements of `ty`, whose lanes are `T`s.
pub fn read<T: Stored>(path: &str, ty: Type) -> Outcome<(Layout, Vec<T>)> {
    let npy = open(path)?;
    let layout = Layout { shape: npy.shape().to_vec(), order: npy.order() };
    let found = npy.dtype();
    let Ok(elements) = npy.data::<T::Npy>() else {
        return Err(wrong_type::<T>(&found, ty).into());
    };
    let values = collect::<T>(elements, element_count(&layout.shape)?)?;
    Ok((layout, values))
}

/// Writes an array that comes in `parts`.
pub fn write<T: Stored>(
    file: &mut dyn Write,
    layout: &Layout,
    parts: impl IntoIterator<Item = Outcome<Vec<T>>>,
) -> Outcome<()> {
    let options = WriteOptions::new().default_dtype().shape(&layout.shape).order(layout.order);
    let mut writer = options.writer(file).begin_nd()?;
    for part in parts {
        writer.extend(part?.into_iter().map(T::to_npy))?;
    }
    Ok(writer.finish()?)
}

pub fn element_count(shape: &[u64]) -> Outcome<usize> {
    let mut count: usize = 1;
    for &size in shape {
        count = count.checked_mul(size.try_into()?).ok_or("that is too many elements")?;
    }
    Ok(count)
}

/// Reads the header.
fn open(path: &str) -> Outcome<NpyFile<impl Read>> {
    let mut file = BufReader::new(File::open(path)?);
    // The magic string, the version, and from version 2 on the header's length in four bytes.
    let mut start = Vec::new();
    file.by_ref().take(12).read_to_end(&mut start)?;
    if start.starts_with(b"PK") {
        return Err("this is a `.npz` or another ZIP archive, not one array; \
                    take one out with `np.save('x.npy', np.load('all.npz')['x'])`"
            .into());
    }
    // The library would take as much memory as the length says, unchecked.
    if let Some(&[2 | 3, _, a, b, c, d]) = start.strip_prefix(b"\x93NUMPY")
        && u32::from_le_bytes([a, b, c, d]) > HEADER_BYTES
    {
        return Err(format!("this `.npy` file is damaged: its header is longer than {HEADER_BYTES} bytes").into());
    }
    let whole = std::io::Cursor::new(start).chain(file);
    Ok(NpyFile::new(whole).map_err(|error| format!("this is not a `.npy` file: {error}"))?)
}

fn wrong_type<T: Stored>(found: &DType, ty: Type) -> String {
    let found = found.descr();
    let wanted = T::Npy::default_dtype().descr();
    let remark = match found.trim_matches(['\'', '<', '>']) {
        "i8" => "NumPy's integers are `int64` by default; ",
        "f8" => "NumPy's floats are `float64` by default; ",
        _ => "",
    };
    let converted = match ty.scalar {
        // `astype(np.uint16)` would round each value to an integer.
        Scalar::Bf16 => "x.astype(ml_dtypes.bfloat16).view('uint16')".to_owned(),
        Scalar::F8e4m3 => "x.astype(ml_dtypes.float8_e4m3fn).view('uint8')".to_owned(),
        Scalar::F8e5m2 => "x.astype(ml_dtypes.float8_e5m2).view('uint8')".to_owned(),
        _ => format!("x.astype('{}')", T::NUMPY_NAME),
    };
    format!("the array holds {found}, and `{ty}` needs {wanted}\nhelp: {remark}save `{converted}`")
}

/// The `count` elements that a header promised.
fn collect<T: Stored>(elements: impl Iterator<Item = std::io::Result<T::Npy>>, count: usize) -> Outcome<Vec<T>> {
    let mut values = Vec::new();
    for element in elements {
        let read = values.len();
        let element = element.map_err(|error| match error.kind() {
            ErrorKind::UnexpectedEof => {
                format!("the file is too short for its shape: it has {read} of {count} elements")
            }
            _ => format!("cannot read element {read}: {error}"),
        })?;
        if read == values.capacity() {
            // The room doubles, but never past what was promised.
            let more = read.max(CHUNK).min(count - read);
            values
                .try_reserve_exact(more)
                .map_err(|_| format!("the host has too little memory for {count} elements"))?;
        }
        values.push(T::from_npy(element));
    }
    Ok(values)
}
