//! Attention: its rules, and which kernel makes it.

use amdil::{Argument, Device, Kernel, Scalar, TileView, TileViewMut, bf16, f16};

use crate::blas::runs_pipelines;
use crate::error::{Result, require};
use crate::{Blas, Family};

amdil::include_kernel!(
    "../ring.kernel",
    "softmax.kernel",
    "pipeline.kernel",
    "parts.kernel",
    "fragments.kernel",
    "lanes.kernel"
);

/// Rows and keys are counted in 32 bits, with room for a block past the end. So are the partial results.
const MOST_ROWS: usize = 1 << 30;
/// A part has at least this many keys, so that joining the parts costs little beside making them.
const SHORTEST_PART: usize = 256;
/// The groups of `attend_by_fragments` that a compute unit runs at once.
const GROUPS_IN_UNIT: usize = 3;
/// The pipeline is about this many times as fast as the fragments are, while both keep the device busy.
const PIPELINE_SPEED: usize = 2;

/// The kernels that [`Blas::attention`] has.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum AttentionMethod {
    /// A work-item to a row, with no matrix units. It suits any device.
    Lanes,
    /// `MMA`, with the keys shared out among groups if there are few queries.
    Fragments,
    /// Tile copies and `TEAM_MMA`. It needs the LDS of NVIDIA's Hopper.
    Pipeline,
}

/// How [`Blas::attention`] works. The default lets every query see every key, and scales by 1/√(head size).
#[derive(Clone, Copy, Debug, Default)]
pub struct Attention {
    is_causal: bool,
    scale: Option<f32>,
    method: Option<AttentionMethod>,
}

impl Attention {
    /// Whether a query sees only the keys up to its own place. The last query is at the last key, as with a cache.
    #[must_use]
    pub fn causal(self, is_causal: bool) -> Attention {
        Attention { is_causal, ..self }
    }

    /// What the scores are multiplied by before the softmax. It must be positive and finite.
    #[must_use]
    pub fn scale(self, scale: f32) -> Attention {
        Attention { scale: Some(scale), ..self }
    }

    /// These kernels, in place of those that suit the device and the sizes.
    #[must_use]
    pub fn method(self, method: AttentionMethod) -> Attention {
        Attention { method: Some(method), ..self }
    }
}

/// `bf16` or `f16`.
pub trait Half: AttentionKernels {}

impl Half for bf16 {}
impl Half for f16 {}

/// The kernels for one type and one size of head.
pub struct Kernels {
    lanes: fn() -> amdil::Result<&'static Kernel>,
    fragments: fn() -> amdil::Result<&'static Kernel>,
    pipeline: fn() -> amdil::Result<&'static Kernel>,
    join: fn() -> amdil::Result<&'static Kernel>,
}

pub trait AttentionKernels: Scalar {
    /// For heads of 64 and of 128.
    const ATTENTION_KERNELS: [Kernels; 2];
}

macro_rules! kernels {
    ($ty:ty, $size:literal) => {
        Kernels {
            lanes: attend_by_lanes_description::<$ty, $size>,
            fragments: attend_by_fragments_description::<$ty, $size>,
            pipeline: attend_in_pipeline_description::<$ty, $size>,
            join: join_parts_description::<$ty, $size>,
        }
    };
}

impl AttentionKernels for bf16 {
    const ATTENTION_KERNELS: [Kernels; 2] = [kernels!(bf16, 64), kernels!(bf16, 128)];
}

impl AttentionKernels for f16 {
    const ATTENTION_KERNELS: [Kernels; 2] = [kernels!(f16, 64), kernels!(f16, 128)];
}

/// The sizes of one call, and what its options come to.
#[derive(Clone, Copy)]
struct Call {
    batch: usize,
    heads: usize,
    key_heads: usize,
    queries: usize,
    keys: usize,
    head_size: usize,
    is_causal: bool,
    /// It makes a score an exponent of 2.
    scale: f32,
}

impl Call {
    fn new(options: Attention, [q, k, v, out]: [[usize; 4]; 4]) -> Result<Call> {
        let ([batch, heads, queries, head_size], [_, key_heads, keys, _]) = (q, k);
        require(matches!(head_size, 64 | 128), || format!("a head has 64 or 128 elements, not {head_size}"))?;
        require(out == q, || format!("the queries are {q:?}, and the results {out:?}"))?;
        require(v == k, || format!("the keys are {k:?}, and the values {v:?}"))?;
        require([k[0], k[3]] == [batch, head_size], || format!("the queries are {q:?}, and the keys {k:?}"))?;
        require(heads.is_multiple_of(key_heads), || {
            format!("{heads} heads of queries cannot be shared out among {key_heads} of keys")
        })?;
        let rows = batch as u128 * heads as u128 * queries as u128;
        require(rows < MOST_ROWS as u128, || format!("there are {rows} queries in all, and there must be under 2^30"))?;
        let scale = options.scale.unwrap_or(1.0 / (head_size as f32).sqrt());
        let exponent = scale * std::f32::consts::LOG2_E;
        require(exponent > 0.0 && exponent.is_finite(), || {
            format!("the scale must be positive and finite, not {scale}")
        })?;
        Ok(Call { batch, heads, key_heads, queries, keys, head_size, is_causal: options.is_causal, scale: exponent })
    }

    /// Query `i` sees the keys below `i` plus this.
    fn reach(self) -> i32 {
        self.keys as i32 - if self.is_causal { self.queries as i32 - 1 } else { 0 }
    }

    fn sheets(self) -> usize {
        self.batch * self.key_heads
    }

    fn rows_in_sheet(self) -> usize {
        self.queries * (self.heads / self.key_heads)
    }

    fn pipeline_rows(self) -> usize {
        64 * if self.head_size == 64 { SMALL_HEAD_TEAMS } else { LARGE_HEAD_TEAMS }
    }

    /// The blocks of queries in each head, for the pipeline.
    fn pipeline_blocks(self) -> usize {
        self.queries.div_ceil(self.pipeline_rows())
    }

    /// Whether the pipeline would end first. It takes as long as the unit that has the most blocks, and the fragments
    /// share their work out evenly.
    fn suits_pipeline(self, units: usize) -> bool {
        let busiest = (self.batch * self.heads * self.pipeline_blocks()).div_ceil(units);
        let rows_by_fragments = self.sheets() * self.rows_in_sheet().next_multiple_of(FRAGMENT_SIDE);
        busiest * self.pipeline_rows() * units < PIPELINE_SPEED * rows_by_fragments
    }
}

impl Blas {
    /// `out` = softmax(scale · Q·Kᵀ)·V for each head. Each view has the sizes `[batch, heads, tokens, head size]`, with
    /// any strides.
    ///
    /// A head has 64 or 128 elements. `k` and `v` may have fewer heads than `q`, each of which serves as many consecutive
    /// ones of that. A query that sees no key gives zeros.
    pub fn attention<T: Half>(
        &mut self,
        options: Attention,
        q: &TileView<T>,
        k: &TileView<T>,
        v: &TileView<T>,
        out: &mut TileViewMut<T>,
    ) -> Result<()> {
        let call = Call::new(options, [q.sizes(), k.sizes(), v.sizes(), out.sizes()])?;
        self.require_own(&[q.data().device(), k.data().device(), v.data().device(), out.data_mut().device()])?;
        let kernels = &T::ATTENTION_KERNELS[call.head_size / 128];
        match options.method.unwrap_or_else(|| self.attention_method(call)) {
            AttentionMethod::Pipeline => in_pipeline(&self.device, (kernels.pipeline)()?, call, [q, k, v], out),
            method => self.in_parts(kernels, method, call, [q, k, v], out),
        }
    }

    fn attention_method(&self, call: Call) -> AttentionMethod {
        let limits = self.device.limits();
        match self.family {
            Family::MatrixUnits
                if runs_pipelines(&self.device) && call.suits_pipeline(limits.compute_units as usize) =>
            {
                AttentionMethod::Pipeline
            }
            Family::MatrixUnits | Family::Mma => AttentionMethod::Fragments,
            Family::Gpu | Family::SquareMma if limits.matrix_units.has_16_bit_mma => AttentionMethod::Fragments,
            _ => AttentionMethod::Lanes,
        }
    }

    fn in_parts<T: Half>(
        &mut self,
        kernels: &Kernels,
        method: AttentionMethod,
        call: Call,
        [q, k, v]: [&TileView<T>; 3],
        out: &mut TileViewMut<T>,
    ) -> Result<()> {
        let is_by_lanes = method == AttentionMethod::Lanes;
        let kernel = if is_by_lanes { kernels.lanes } else { kernels.fragments }()?;
        let (group, rows) = (kernel.group()[0] as usize, call.rows_in_sheet());
        let items = call.sheets() * if is_by_lanes { rows } else { rows.div_ceil(FRAGMENT_SIDE) * group };
        // There are as many parts as fill the device once.
        let room = self.device.limits().compute_units as usize * GROUPS_IN_UNIT * group;
        let part_keys = call.keys.div_ceil((room / items).max(1)).max(SHORTEST_PART).next_multiple_of(FRAGMENT_SIDE);
        let parts = call.keys.div_ceil(part_keys);

        let outer = |strides: [usize; 4], unit: usize| [0, 1, 2].map(|axis| (strides[axis] / unit) as u64);
        let problem = Problem {
            q: outer(q.strides(), 1),
            k: outer(k.strides(), 8),
            v: outer(v.strides(), 8),
            out: outer(out.strides(), 1),
            rows: rows as u32,
            sharing: (call.heads / call.key_heads) as u32,
            key_heads: call.key_heads as u32,
            keys: call.keys as u32,
            reach: call.reach(),
            parts: parts as u32,
            part_keys: part_keys as u32,
            scale: call.scale,
        };
        let partial_len = if parts > 1 { call.sheets() * rows * parts * (call.head_size + PART_EXTRA) } else { 0 };
        let mut partial = self.packed.slice::<f32>(&self.device, partial_len)?;
        let (queries, keys, values, mut results) = (q.data(), k.data(), v.data(), out.data_mut());
        let (keys, values) = (keys.slice(..keys.len() / 8 * 8)?, values.slice(..values.len() / 8 * 8)?);
        let (keys, values) = (keys.view::<[T; 8]>()?, values.view::<[T; 8]>()?);
        let arguments = [
            Argument::value(&problem),
            Argument::read(&queries),
            Argument::read(&keys),
            Argument::read(&values),
            Argument::write(&mut results),
            Argument::write(&mut partial),
        ];
        kernel.launch(&self.device, &[items * parts], &arguments)?;
        drop(arguments);
        if parts > 1 {
            let arguments = [Argument::value(&problem), Argument::read(&partial), Argument::write(&mut results)];
            (kernels.join)()?.launch(&self.device, &[call.sheets() * rows * call.head_size], &arguments)?;
        }
        Ok(())
    }
}

fn in_pipeline<T: Half>(
    device: &Device,
    kernel: &Kernel,
    call: Call,
    [q, k, v]: [&TileView<T>; 3],
    out: &mut TileViewMut<T>,
) -> Result<()> {
    let (units, heads) = (device.limits().compute_units as usize, call.batch * call.heads);
    // While each block has a unit to itself, pairing them would only leave units idle.
    let sides = if call.is_causal && heads * call.pipeline_blocks() > units { 2 } else { 1 };
    let groups = units.min(heads * call.pipeline_blocks().div_ceil(sides as usize));
    let reach = call.reach();
    let arguments = [
        Argument::value(&call.scale),
        Argument::value(&reach),
        Argument::value::<u32>(&sides),
        Argument::view(q),
        Argument::view(k),
        Argument::view(v),
        Argument::view_mut(out),
    ];
    kernel.launch(device, &[groups * kernel.group()[0] as usize], &arguments)?;
    Ok(())
}
