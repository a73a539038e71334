//! Work that has been recorded, to be queued later and any number of times.

use std::sync::Arc;

use amdil_core::types::Type;

use crate::argument::{Argument, Content, Region, Storage};
use crate::kernel::Kernel;
use crate::record::Layout;

/// It keeps alive the memory that it works on.
#[derive(Clone)]
pub(crate) enum Command {
    Launch(KeptLaunch),
    Copy { from: KeptRegion, to: KeptRegion },
    Fill { pattern: Vec<u8>, to: KeptRegion },
}

/// A launch whose arguments suit its kernel.
#[derive(Clone)]
pub(crate) struct KeptLaunch {
    pub kernel: Kernel,
    pub range: Option<[u32; 3]>,
    arguments: Vec<KeptArgument>,
}

#[derive(Clone)]
pub(crate) struct KeptRegion {
    storage: Arc<Storage>,
    start: usize,
    len: usize,
}

#[derive(Clone)]
struct KeptArgument {
    ty: Type,
    record: Option<&'static Layout>,
    is_writable: bool,
    width: usize,
    shape: Option<amdil_core::ir::ViewShape>,
    content: KeptContent,
}

#[derive(Clone)]
enum KeptContent {
    Value(Vec<u8>),
    Buffer(KeptRegion),
}

impl KeptRegion {
    pub fn of(region: Region) -> KeptRegion {
        KeptRegion { storage: region.storage.clone(), start: region.start, len: region.len }
    }

    pub fn region(&self) -> Region<'_> {
        Region { storage: &self.storage, start: self.start, len: self.len }
    }
}

impl KeptArgument {
    fn of(argument: &Argument) -> KeptArgument {
        let content = match &argument.content {
            Content::Value(bytes) => KeptContent::Value(bytes.to_vec()),
            Content::Buffer(region) => KeptContent::Buffer(KeptRegion::of(*region)),
        };
        KeptArgument {
            ty: argument.ty,
            record: argument.record,
            is_writable: argument.is_writable,
            width: argument.width,
            shape: argument.shape.copied(),
            content,
        }
    }

    fn argument(&self) -> Argument<'_> {
        let content = match &self.content {
            KeptContent::Value(bytes) => Content::Value(bytes.into()),
            KeptContent::Buffer(kept) => Content::Buffer(kept.region()),
        };
        Argument {
            ty: self.ty,
            record: self.record,
            is_writable: self.is_writable,
            width: self.width,
            shape: self.shape.as_ref(),
            content,
        }
    }
}

impl KeptLaunch {
    pub fn new(kernel: &Kernel, range: Option<[u32; 3]>, arguments: &[Argument]) -> KeptLaunch {
        KeptLaunch { kernel: kernel.clone(), range, arguments: arguments.iter().map(KeptArgument::of).collect() }
    }

    pub fn arguments(&self) -> Vec<Argument<'_>> {
        self.arguments.iter().map(KeptArgument::argument).collect()
    }
}

impl Command {
    /// The bytes that it works on, and whether it writes each run of them.
    pub fn touched(&self) -> Vec<(Region<'_>, bool)> {
        match self {
            Command::Launch(launch) => launch.arguments().iter().filter_map(Argument::touched).collect(),
            Command::Copy { from, to } => vec![(from.region(), false), (to.region(), true)],
            Command::Fill { to, .. } => vec![(to.region(), true)],
        }
    }
}
