//! Jacobi's method for the heat in a plate whose top edge is hot: in one launch, and in one launch for each step.

use std::error::Error;
use std::time::Instant;

use amdil::{Buffer, Device, DeviceKind};

amdil::kernel! {
    // `plate` holds two copies of n × n cells. Each step reads one and writes the other.
    DEF relax(plate, n, step, first, stride) {
        REG cells: u32, from: u32, to: u32
        MUL cells, n, n
        AND from, step, 1
        MUL from, from, cells
        SUB to, cells, from
        SUB R0.x, cells, n
        ADD R0.y, first, n
        FOR cell IN R0.y..R0.x STEP stride {
            ADD R1.x, cell, 1
            REM R1.x, R1.x, n
            IF R1.x > 1 {
                ADD R1.x, cell, from
                SUB R1.y, R1.x, n
                ADD R1.z, R1.x, n
                LOAD(plate) R2.x, R1.x - 1
                LOAD(plate) R2.y, R1.x + 1
                LOAD(plate) R2.z, R1.y
                LOAD(plate) R2.w, R1.z
                VECADD R2.xy, R2.xz, R2.yw
                ADD R2.x, R2.x, R2.y
                MUL R2.x, R2.x, 0.25
                ADD R1.x, cell, to
                STORE(plate) R1.x, R2.x
            }
        }
    }

    #[group(256)]
    fn one_step(n: u32, step: u32, plate: &mut [f32]) { relax(plate, n, step, GID.x, RANGE.x) }

    #[resident]
    #[group(1024)]
    fn all_steps(n: u32, steps: u32, plate: &mut [f32]) {
        FOR step IN 0..steps {
            relax(plate, n, step, GID.x, RANGE.x)
            GRID_BARRIER
        }
    }
}

fn on_host(n: usize, steps: usize, mut plate: Vec<f32>) -> Vec<f32> {
    for step in 0..steps {
        let (from, to) = (step % 2 * n * n, (step + 1) % 2 * n * n);
        for cell in (n..n * n - n).filter(|cell| (cell + 1) % n > 1) {
            let at = from + cell;
            plate[to + cell] = ((plate[at - 1] + plate[at + 1]) + (plate[at - n] + plate[at + n])) * 0.25;
        }
    }
    plate
}

fn main() -> Result<(), Box<dyn Error>> {
    let device = Device::best()?;
    let (n, steps) = if device.kind() == DeviceKind::Gpu { (256, 2000) } else { (128, 200) };
    println!("{n} × {n} cells, {steps} steps, on {device:?}");
    let start: Vec<_> = (0..2 * n * n).map(|cell| if cell % (n * n) < n { 100.0 } else { 0.0 }).collect();
    let expected = on_host(n, steps, start.clone());

    let measure = |name: &str, solve: &dyn Fn(&mut Buffer<f32>) -> amdil::Result<()>| -> Result<(), Box<dyn Error>> {
        let mut times = Vec::new();
        for _ in 0..5 {
            let (mut plate, began) = (device.upload(&start)?, Instant::now());
            solve(&mut plate)?;
            device.finish()?;
            times.push(began.elapsed());
            // A device may flush subnormals, which the coldest cells pass through.
            if !plate.to_vec()?.iter().zip(&expected).all(|(found, expected)| (found - expected).abs() < 1e-5) {
                return Err(format!("{name} gave the wrong temperatures").into());
            }
        }
        times.sort();
        println!("{name:<20}{:.2?} a step, the median of 5", times[2] / steps as u32);
        Ok(())
    };
    measure("one launch", &|plate| all_steps(&device, n as u32, steps as u32, plate).map(drop))?;
    measure("a launch each step", &|plate| {
        (0..steps as u32).try_for_each(|step| one_step(&device, n * n, n as u32, step, plate).map(drop))
    })
}
