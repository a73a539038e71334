//! Attention by each method, against `f64`.

use amdil::{Buffer, Device, DeviceKind, Route, TileView, TileViewMut, bf16, f16};
use amdil_kernels::{Attention, AttentionMethod, Blas, Error, Half, Result};
use fastrand::Rng;
use ndarray::{Array2, Array4, s};

use crate::support::{Real, assert_close, devices};

/// Heads on a device, token by token as a projection leaves them, with NaNs between the tokens and round them all.
struct Heads<T> {
    buffer: Buffer<T>,
    sizes: [usize; 4],
    strides: [usize; 4],
}

const MARGIN: usize = 8;

impl<T: Real> Heads<T> {
    fn new(device: &Device, values: &Array4<f64>) -> Result<Heads<T>> {
        let sizes @ [batch, heads, tokens, size] = values.dim().into();
        let token = heads * size + MARGIN;
        let strides = [tokens * token, size, token, 1];
        let mut elements = vec![T::of(f64::NAN); MARGIN + batch * tokens * token];
        values.indexed_iter().for_each(|(at, &value)| elements[index(strides, at.into())] = T::of(value));
        Ok(Heads { buffer: device.upload(&elements)?, sizes, strides })
    }

    /// The elements. All that is round them must still be NaN.
    fn values(&self) -> Result<Array4<f64>> {
        let mut elements: Vec<f64> = self.buffer.to_vec()?.into_iter().map(Into::into).collect();
        let take = |at: (_, _, _, _)| std::mem::replace(&mut elements[index(self.strides, at.into())], f64::NAN);
        let values = Array4::from_shape_fn(self.sizes, take);
        assert!(elements.iter().all(|guard| guard.is_nan()), "something was written outside the heads");
        Ok(values)
    }
}

fn index(strides: [usize; 4], at: [usize; 4]) -> usize {
    MARGIN + at.iter().zip(strides).map(|(at, stride)| at * stride).sum::<usize>()
}

#[derive(Clone, Copy, Debug)]
struct Case {
    batch: usize,
    /// Of queries and of keys.
    heads: [usize; 2],
    tokens: [usize; 2],
    size: usize,
    is_causal: bool,
}

/// The weight of each key for each query.
fn weights(mut scores: Array2<f64>, is_causal: bool) -> Array2<f64> {
    let (queries, keys) = scores.dim();
    for (query, mut row) in scores.rows_mut().into_iter().enumerate() {
        let seen = if is_causal { (keys + query + 1).saturating_sub(queries) } else { keys };
        let greatest = row.iter().take(seen).fold(f64::MIN, |greatest, &score| greatest.max(score));
        row.indexed_iter_mut()
            .for_each(|(key, score)| *score = if key < seen { (*score - greatest).exp() } else { 0.0 });
        row /= row.sum().max(f64::MIN_POSITIVE);
    }
    scores
}

fn check<T: Real + Half>(device: &Device, method: Option<AttentionMethod>, case: Case, random: &mut Rng) -> Result<()> {
    println!("{case:?} by {method:?} on {device:?}");
    const SCALE: f32 = 0.4;
    let [q, k, v] = [0, 1, 1].map(|side| {
        let sizes = [case.batch, case.heads[side], case.tokens[side], case.size];
        Array4::from_shape_simple_fn(sizes, || T::of(2.0 * random.f64() - 1.0).into())
    });
    let stored = [Heads::<T>::new(device, &q)?, Heads::new(device, &k)?, Heads::new(device, &v)?];
    let mut out = Heads::<T>::new(device, &Array4::from_elem(q.dim(), f64::NAN))?;
    let data = stored.each_ref().map(|heads| heads.buffer.slice(MARGIN..).unwrap());
    let [queries, keys, values] =
        [0, 1, 2].map(|at| TileView::strided(&data[at], stored[at].sizes, stored[at].strides).unwrap());
    let options = Attention::default().causal(case.is_causal).scale(SCALE);
    let options = method.map_or(options, |method| options.method(method));
    let mut results = out.buffer.slice_mut(MARGIN..)?;
    let mut results = TileViewMut::strided(&mut results, out.sizes, out.strides)?;
    Blas::new(device).attention(options, &queries, &keys, &values, &mut results)?;

    let found = out.values()?;
    for (sequence, head) in (0..case.batch * case.heads[0]).map(|at| (at / case.heads[0], at % case.heads[0])) {
        let (own, shared) = (s![sequence, head, .., ..], s![sequence, head / (case.heads[0] / case.heads[1]), .., ..]);
        let weights = weights(q.slice(own).dot(&k.slice(shared).t()) * f64::from(SCALE), case.is_causal);
        // Each weight is rounded once, and so is the result. The last term is for the subnormals of `f16`.
        let bound = 1.1 * T::PRECISION * weights.dot(&v.slice(shared).abs()) + 1e-5;
        assert_close(&found.slice(own).to_owned(), &weights.dot(&v.slice(shared)), &bound);
    }
    Ok(())
}

/// Each method that `device` runs at a fair speed, and its own choice.
fn methods(device: &Device) -> Vec<Option<AttentionMethod>> {
    let (limits, is_simulator) = (device.limits(), device.route() == Route::Simulator);
    let offered = [
        (AttentionMethod::Lanes, true),
        (AttentionMethod::Fragments, is_simulator || limits.matrix_units.has_16_bit_mma),
        (AttentionMethod::Pipeline, is_simulator || limits.has_matrix_units && limits.lds_bytes >= 227 << 10),
    ];
    let forced = offered.into_iter().filter(|&(_, is_offered)| is_offered).map(|(method, _)| Some(method));
    forced.chain((device.kind() == DeviceKind::Gpu).then_some(None)).collect()
}

#[test]
fn every_method_is_right_at_every_edge() {
    let case = |batch, heads, tokens, size, is_causal| Case { batch, heads, tokens, size, is_causal };
    for device in devices() {
        let mut random = Rng::with_seed(1);
        for method in methods(&device) {
            for case in [
                case(1, [1, 1], [1, 1], 64, false),
                case(2, [4, 2], [3, 530], 64, true),
                case(1, [1, 1], [200, 140], 64, true),
                case(1, [3, 1], [1, 300], 128, false),
                case(1, [1, 1], [140, 200], 128, true),
            ] {
                match case.size {
                    64 => check::<f16>(&device, method, case, &mut random).unwrap(),
                    _ => check::<bf16>(&device, method, case, &mut random).unwrap(),
                }
            }
        }
        if crate::radv::is_selected() {
            crate::radeons::assert_none_spills(&device);
        }
    }
}

/// Each group then takes several blocks of queries, and under a mask in pairs.
#[test]
fn a_pipeline_goes_on_from_block_to_block() {
    for device in devices().iter().filter(|device| methods(device).contains(&Some(AttentionMethod::Pipeline))) {
        let heads = device.limits().compute_units as usize + 1;
        for (size, tokens, is_causal) in [(128, [300, 310], true), (64, [400, 400], true), (128, [130, 260], false)] {
            let case = Case { batch: 1, heads: [heads, 1], tokens, size, is_causal };
            check::<bf16>(device, Some(AttentionMethod::Pipeline), case, &mut Rng::with_seed(2)).unwrap();
        }
    }
}

#[test]
fn random_shapes_are_right_on_a_gpu() {
    let gpus: Vec<_> = devices().into_iter().filter(|device| device.kind() == DeviceKind::Gpu).collect();
    if gpus.is_empty() {
        crate::skips::say_once("skipped: attention on random shapes, which needs a GPU".into());
    }
    for device in gpus {
        let mut random = Rng::with_seed(3);
        for (round, method) in methods(&device).into_iter().cycle().take(16).enumerate() {
            let (key_heads, mut length) = (random.usize(1..3), || (random.f64() * 9.5).exp2() as usize);
            let tokens = [length(), length()];
            let heads = [key_heads * random.usize(1..4), key_heads];
            let case = Case {
                batch: random.usize(1..3),
                heads,
                tokens,
                size: 64 << random.usize(..2),
                is_causal: random.bool(),
            };
            if round < 8 {
                check::<f16>(&device, method, case, &mut random)
            } else {
                check::<bf16>(&device, method, case, &mut random)
            }
            .unwrap();
        }
    }
}

#[test]
fn views_that_do_not_fit_one_another_are_refused() {
    let device = Device::simulator();
    let (data, mut results) = (device.zeros::<f16>(4096).unwrap(), device.zeros(4096).unwrap());
    let mut refusal = |options: Attention, [q, k, v, out]: [[usize; 4]; 4]| {
        let [q, k, v] = [q, k, v].map(|sizes| TileView::new(&data, sizes).unwrap());
        match Blas::new(&device).attention(options, &q, &k, &v, &mut TileViewMut::new(&mut results, out).unwrap()) {
            Err(Error::Shape(message)) => message,
            other => panic!("{other:?}"),
        }
    };
    let (plain, good) = (Attention::default(), [1, 2, 3, 64]);
    assert!(refusal(plain, [[1, 2, 3, 32]; 4]).contains("64 or 128"));
    assert!(refusal(plain, [good, good, good, [1, 2, 4, 64]]).contains("the results"));
    assert!(refusal(plain, [good, good, [1, 2, 4, 64], good]).contains("the values"));
    assert!(refusal(plain, [good, [2, 2, 3, 64], [2, 2, 3, 64], good]).contains("the keys"));
    assert!(refusal(plain, [good, [1, 3, 3, 64], [1, 3, 3, 64], good]).contains("shared out"));
    for scale in [0.0, -1.0, f32::NAN, f32::MAX] {
        assert!(refusal(plain.scale(scale), [good; 4]).contains("positive and finite"));
    }
}
