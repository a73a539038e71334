//! The kernels of the tutorial, read from its page, against the driver's copy and the vendor's SGEMM.

use amdil::{Argument, Device, DeviceKind, Kernel, Module, f32x4};

use crate::bandwidth::Stream;
use crate::cuda::Cublas;
use crate::gemm::{Inputs, Peer};
use crate::measure::{Outcome, available, race, report, require};
use crate::openblas::OpenBlas;

/// Each with the columns and the rows of C for each work-item along an axis, and the lanes of an element.
pub const PRODUCTS: [(&str, [usize; 2], usize); 4] =
    [("plain", [1, 1], 1), ("tiled", [1, 1], 1), ("blocked", [4, 4], 4), ("sgemm", [1, 128], 4)];

pub fn kernel(name: &str) -> Outcome<Kernel> {
    let blocks = include_str!("../../docs/tutorial.md").split("kernel! {").skip(1);
    let blocks = blocks.filter_map(|rest| rest.split("\n}").next());
    let text: String = blocks.chain([include_str!("../../examples/sgemm/sgemm.kernel")]).collect::<Vec<_>>().join("\n");
    Ok(Module::compile(&text)?.kernel(name)?)
}

fn saxpy(device: &Device) -> Outcome<()> {
    let (stream, kernel) = (Stream::new(device)?, kernel("saxpy")?);
    let (x, mut y) = (stream.x.view::<f32x4>()?, device.upload(&stream.host)?);
    let launch = |y: &mut amdil::Buffer<f32>| {
        let mut y = y.view_mut::<f32x4>()?;
        kernel.launch(device, &[x.len()], &[Argument::value(&0.25f32), Argument::read(&x), Argument::write(&mut y)])
    };
    launch(&mut y)?;
    require(y.to_vec()?.into_iter().zip(&stream.host).all(|(y, x)| y == 1.25 * x), "saxpy")?;
    stream.compare("tutorial", " saxpy", 3, |_| Ok(launch(&mut y).map(drop)?))
}

fn products(device: &Device, inputs: &Inputs<f32>, peer: &mut dyn Peer<f32>) -> Outcome<()> {
    let (n, a, b) = (inputs.size[0], device.upload(&inputs.a)?, device.upload(&inputs.b)?);
    for (name, share, lanes) in PRODUCTS {
        let (kernel, side, mut c) = (kernel(name)?, n as u32, device.upload(&vec![f32::NAN; n * n])?);
        let mut ours = |_: &mut _| {
            let sizes = (3..kernel.parameters().len()).map(|_| Argument::value(&side));
            let arguments = sizes.chain([Argument::read(&a), Argument::read(&b), Argument::write(&mut c)]);
            let arguments = arguments.map(|it| it.regrouped(lanes)).collect::<amdil::Result<Vec<_>>>()?;
            Ok(kernel.launch(device, &share.map(|share| n / share), &arguments)?.wait()?)
        };
        let seconds = race([&mut ours, &mut |_| peer.multiply(1)])?;
        require(inputs.is_product(&c.to_vec()?), name)?;
        let rates = seconds.map(|seconds| 2.0 * (n as f64).powi(3) / seconds / 1e9);
        report("tutorial", &format!("{n} {name}"), &peer.name(), rates, "GFLOPS");
    }
    Ok(())
}

pub fn run(device: &Device) -> Outcome<()> {
    saxpy(device)?;
    let inputs = Inputs::new([if device.kind() == DeviceKind::Gpu { 4096 } else { 256 }; 3], [false; 2]);
    if device.kind() != DeviceKind::Gpu {
        let peer = available("tutorial", "OpenBLAS", OpenBlas::new(device, &inputs));
        return peer.map_or(Ok(()), |mut peer| products(device, &inputs, &mut peer));
    }
    let peer = available("tutorial", "cuBLAS", Cublas::new(device));
    peer.map_or(Ok(()), |cublas| products(device, &inputs, &mut cublas.with(&inputs)?))
}
