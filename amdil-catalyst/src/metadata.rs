//! The text that tells AMD's loader a kernel's arguments. A binary holds it in a symbol, and IL repeats it in comments.
//!
//! The loader's parser checks nothing and depends on the order of the records, so `Display` owns that order.

use std::fmt;

use amdil_core::types::Scalar;

/// Bytes in a row of a constant buffer. Each argument starts a new row of `cb1`.
pub const ROW: u32 = 16;

/// What the loader knows of one kernel.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Metadata {
    /// The kernel's name.
    pub name: String,
    /// It decides how many fields a pointer has.
    pub version: [u32; 3],
    /// The chip's name, which the loader ignores.
    pub device: String,
    /// The number of the kernel's IL function.
    pub function: u32,
    /// Bytes of LDS, apart from those that arguments bring.
    pub lds_bytes: u32,
    /// The only group size that it runs with.
    pub group: Option<[u32; 3]>,
    /// Whether pointers have 64 bits.
    pub is_64_bit: bool,
    /// The arguments in order.
    pub arguments: Vec<Argument>,
    /// The functions that it calls.
    pub calls: Vec<u32>,
    /// Every other record, as written but for the `;`.
    pub others: Vec<String>,
}

/// One argument of a kernel.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Argument {
    /// Its name.
    pub name: String,
    /// The type of the value or of what is pointed at, such as `float`.
    pub ty: String,
    /// Its place in `cb1`, in bytes.
    pub offset: u32,
    /// What sort it is.
    pub kind: Kind,
}

/// The sorts of [`Argument`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Kind {
    /// This many lanes, or bytes of a `struct`.
    Value(u32),
    /// An offset into memory.
    Pointer(Pointer),
    /// An image or a counter: the record's name, and the fields between the type and the constant buffer.
    Other(String, String),
}

/// Where a pointer argument points.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Pointer {
    /// `uav` for a buffer, `hl` for LDS, `c` or `hc` for constants.
    pub space: String,
    /// The number by which instructions name that memory.
    pub id: u32,
    /// The size of what it points at.
    pub align: u32,
    /// `RO`, `RW` or `WO`, then whether it is `volatile` and `restrict`, as far as the version has these.
    pub traits: Vec<String>,
}

const TYPES: [(&str, Scalar); 11] = [
    ("i8", Scalar::I8),
    ("u8", Scalar::U8),
    ("i16", Scalar::I16),
    ("u16", Scalar::U16),
    ("i32", Scalar::I32),
    ("u32", Scalar::U32),
    ("i64", Scalar::I64),
    ("u64", Scalar::U64),
    ("half", Scalar::F16),
    ("float", Scalar::F32),
    ("double", Scalar::F64),
];

/// How metadata spells `scalar`, or else the unsigned integer of its size.
pub fn type_name(scalar: Scalar) -> &'static str {
    TYPES.iter().find(|(_, other)| *other == scalar).map_or_else(|| type_name(scalar.unsigned()), |(name, _)| name)
}

/// The type that metadata spells as `name`.
pub fn scalar_named(name: &str) -> Option<Scalar> {
    TYPES.iter().find(|(other, _)| *other == name).map(|&(_, scalar)| scalar)
}

/// The row of a value's lane, counted from the value's first, and the byte in that row. A row has at most four lanes.
pub fn place_of_lane(scalar: Scalar, lane: usize) -> (u32, usize) {
    let per_row = (ROW as usize / scalar.bytes()).min(4);
    ((lane / per_row) as u32, lane % per_row * scalar.bytes())
}

/// The name of the kernel's IL function.
pub fn function_name(kernel: &str) -> String {
    format!("__OpenCL_{kernel}_kernel")
}

/// The kernel that an IL function of this name is.
pub fn kernel_name(function: &str) -> Option<&str> {
    let name = function.get("__OpenCL_".len()..function.len().checked_sub("_kernel".len())?)?;
    function_name(name).eq_ignore_ascii_case(function).then_some(name)
}

impl Argument {
    /// The type of its lanes or elements, unless that is a `struct` or the like.
    pub fn scalar(&self) -> Option<Scalar> {
        scalar_named(&self.ty)
    }

    /// Where it points, if it is a pointer.
    pub fn pointer(&self) -> Option<&Pointer> {
        if let Kind::Pointer(pointer) = &self.kind { Some(pointer) } else { None }
    }

    /// How many rows of `cb1` it takes.
    pub fn rows(&self) -> u32 {
        match (&self.kind, self.scalar()) {
            (&Kind::Value(lanes), Some(scalar)) => place_of_lane(scalar, lanes.max(1) as usize - 1).0 + 1,
            (Kind::Value(bytes), None) => bytes.div_ceil(ROW),
            (Kind::Other(record, _), _) if record == "image" => 2,
            _ => 1,
        }
    }

    /// What a host passes for it, in words.
    pub fn description(&self) -> String {
        let ty = &self.ty;
        match &self.kind {
            Kind::Value(1) => ty.clone(),
            Kind::Value(lanes) if self.scalar().is_some() => format!("{ty} x {lanes}"),
            Kind::Value(bytes) => format!("{ty} of {bytes} bytes"),
            Kind::Pointer(pointer) => match pointer.space.as_str() {
                "uav" => format!("global {ty}*"),
                "hl" => format!("local {ty}*"),
                "c" | "hc" => format!("constant {ty}*"),
                space => format!("{ty}* in `{space}`"),
            },
            Kind::Other(record, _) => format!("{record} {ty}"),
        }
    }
}

impl Pointer {
    /// Whether the kernel says that it never writes through it.
    pub fn is_read_only(&self) -> bool {
        self.space == "c" || self.traits.first().is_some_and(|access| access == "RO")
    }
}

impl Metadata {
    /// Whether the kernel reads constant data.
    pub fn needs_data(&self) -> bool {
        self.others.iter().any(|record| record == "memory:datareqd")
    }

    /// Each kernel described in `lines`. Descriptions of other functions, and
    /// lines outside any, are passed over. The error has a line's number.
    pub fn all_in<'a>(lines: impl Iterator<Item = (u32, &'a str)>) -> Result<Vec<Metadata>, (u32, String)> {
        let (mut found, mut open) = (Vec::new(), None::<(u32, Metadata)>);
        for (number, line) in lines {
            let Some(record) = line.trim().strip_prefix(';').map(str::trim) else { continue };
            let (keyword, rest) = record.split_once(':').unwrap_or((record, ""));
            match (keyword.to_ascii_lowercase().as_str(), &mut open) {
                ("argstart", Some(_)) => break,
                ("argstart", None) => {
                    open = kernel_name(rest.trim())
                        .map(|name| (number, Metadata { name: name.into(), ..Default::default() }));
                }
                ("argend", _) => found.extend(open.take().map(|(_, metadata)| metadata)),
                (keyword, Some((_, metadata))) if !rest.is_empty() => {
                    let fields: Vec<_> = rest.split(':').map(str::trim).collect();
                    let malformed = || (number, format!("this `{keyword}` record is malformed"));
                    metadata.add(keyword, &fields).ok_or_else(malformed)?;
                }
                _ => {}
            }
        }
        open.map_or(Ok(found), |(number, _)| Err((number, "this `;ARGSTART` has no `;ARGEND`".into())))
    }

    fn add(&mut self, keyword: &str, fields: &[&str]) -> Option<()> {
        let number = |at: usize| fields.get(at)?.parse::<u32>().ok();
        let lower = |at: usize| fields.get(at).map(|field| field.to_ascii_lowercase());
        let three = || Some([number(0)?, number(1)?, number(2)?]);
        let argument = |ty: String, offset: usize, kind| {
            let offset = number(offset).filter(|offset| offset % ROW == 0 && *offset < 1 << 16)?;
            Some(Argument { name: fields[0].into(), ty, offset, kind })
        };
        match (keyword, lower(0)?.as_str()) {
            ("version", _) => self.version = three()?,
            ("device", name) => self.device = name.into(),
            ("uniqueid", _) => self.function = number(0)?,
            ("memory", "hwlocal") => self.lds_bytes = number(1)?,
            ("memory", "64bitabi") => self.is_64_bit = true,
            ("cws", _) => self.group = Some(three()?),
            ("function", _) => self.calls = (1..fields.len()).map(number).collect::<Option<_>>()?,
            ("value", _) => {
                self.arguments.push(argument(lower(1)?, 4, Kind::Value(number(2).filter(|n| *n < 1 << 16)?))?)
            }
            ("pointer", _) => {
                let (space, id, align) = (lower(5)?, number(6)?, number(7)?);
                let traits = fields[8..].iter().map(|field| field.to_ascii_uppercase()).collect();
                self.arguments.push(argument(lower(1)?, 4, Kind::Pointer(Pointer { space, id, align, traits }))?);
            }
            ("image" | "counter", _) => {
                let kind = Kind::Other(keyword.into(), fields.get(2..fields.len().checked_sub(2)?)?.join(":"));
                self.arguments.push(argument(fields[1].into(), fields.len() - 1, kind)?);
            }
            _ => self.others.push(format!("{keyword}:{}", fields.join(":"))),
        }
        Some(())
    }

    /// The number in the record `keyword`, such as `uavid`.
    pub fn number(&self, keyword: &str) -> Option<u32> {
        self.others.iter().find_map(|record| record.strip_prefix(keyword)?.strip_prefix(':')?.parse().ok())
    }

    /// The row after the last argument.
    pub fn rows(&self) -> u32 {
        self.arguments.iter().map(|argument| argument.offset / ROW + argument.rows()).max().unwrap_or(0)
    }
}

impl fmt::Display for Metadata {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Metadata { version: [major, minor, patch], device, function, lds_bytes, .. } = self;
        let (memory, others): (Vec<_>, Vec<_>) = self.others.iter().partition(|record| record.starts_with("memory:"));
        writeln!(f, ";ARGSTART:{}", function_name(&self.name))?;
        writeln!(f, ";version:{major}:{minor}:{patch}\n;device:{device}\n;uniqueid:{function}")?;
        memory.iter().try_for_each(|record| writeln!(f, ";{record}"))?;
        writeln!(f, ";memory:hwlocal:{lds_bytes}")?;
        self.group.iter().try_for_each(|[x, y, z]| writeln!(f, ";cws:{x}:{y}:{z}"))?;
        for Argument { name, ty, offset, kind } in &self.arguments {
            match kind {
                Kind::Value(count) => writeln!(f, ";value:{name}:{ty}:{count}:1:{offset}"),
                Kind::Pointer(Pointer { space, id, align, traits }) => {
                    let traits: String = traits.iter().flat_map(|field| [":", field]).collect();
                    writeln!(f, ";pointer:{name}:{ty}:1:1:{offset}:{space}:{id}:{align}{traits}")
                }
                Kind::Other(record, fields) => writeln!(f, ";{record}:{name}:{ty}:{fields}:1:{offset}"),
            }?;
        }
        if !self.calls.is_empty() {
            let calls: String = self.calls.iter().map(|call| format!(":{call}")).collect();
            writeln!(f, ";function:{}{calls}", self.calls.len())?;
        }
        if self.is_64_bit {
            writeln!(f, ";memory:64bitABI")?;
        }
        others.iter().try_for_each(|record| writeln!(f, ";{record}"))?;
        writeln!(f, ";ARGEND:{}", function_name(&self.name))
    }
}
