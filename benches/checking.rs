//! What a long kernel adds to `cargo check`: `cargo bench --bench checking`. It needs GNU `time` for the memory.

use std::error::Error;
use std::fmt::Write;
use std::path::Path;
use std::process::Command;
use std::time::Instant;

const ROUNDS: usize = 9;

/// A kernel of `instructions` written out one by one, in the mix of a real one.
fn source(instructions: usize, round: usize) -> String {
    let mut body = String::new();
    for block in 0..instructions / 10 {
        let (a, b) = (block % 16, (block + 5) % 16);
        _ = writeln!(
            body,
            "MAD R0.x, GID.x, n, {block}
             LOAD(x) R1, R0.x + 1
             VECFMA acc[{a}], R1, R1.wzyx, acc[{b}]
             VECMUL R2, acc[{a}], 0.5
             AND R0.y, R0.x, 63
             IF R0.x < n {{
                 STORE(tile) R0.y, R2.x
                 VECADD acc[{b}], acc[{b}], -R2
             }}
             MAX R2.y, R2.y, R2.z
             STORE(y) R0.x, R2"
        );
    }
    // The round makes each source new, so that no cache can answer for it.
    format!(
        "amdil::kernel! {{ pub fn long(n: u32, x: &[f32x4], y: &mut [f32x4]) {{
            LDS tile: [f32; 64]  REG acc: [f32x4; 16]  UNROLL i IN 0..16 {{ VECMOV acc[i], {round}.0 }}
            {body} }} }}"
    )
}

/// The median seconds and mebibytes of checking that kernel.
fn cost(folder: &Path, instructions: usize) -> Result<[f64; 2], Box<dyn Error>> {
    let mut samples = [Vec::new(), Vec::new()];
    for round in 0..ROUNDS {
        std::fs::write(folder.join("lib.rs"), source(instructions, round))?;
        let start = Instant::now();
        let output =
            Command::new("time").args(["-f", "%M", env!("CARGO"), "check", "--quiet"]).current_dir(folder).output()?;
        samples[0].push(start.elapsed().as_secs_f64());
        let errors = String::from_utf8(output.stderr)?;
        samples[1].push(errors.trim().parse::<f64>().map_err(|_| errors)? / 1024.0);
    }
    Ok(samples.map(|mut samples| {
        samples.sort_by(f64::total_cmp);
        samples[ROUNDS / 2]
    }))
}

fn main() -> Result<(), Box<dyn Error>> {
    let (folder, amdil) = (Path::new(env!("CARGO_TARGET_TMPDIR")).join("checking"), env!("CARGO_MANIFEST_DIR"));
    std::fs::create_dir_all(&folder)?;
    let manifest = "[workspace]\n[package]\nname = 'long'\nedition = '2024'\n[lib]\npath = 'lib.rs'\n[dependencies]";
    std::fs::write(folder.join("Cargo.toml"), format!("{manifest}\namdil = {{ path = {amdil:?} }}\n"))?;
    std::fs::copy(Path::new(amdil).join("Cargo.lock"), folder.join("Cargo.lock"))?;
    let [seconds, mebibytes] = cost(&folder, 0)?;
    println!("# an empty kernel takes {seconds:.3} s and {mebibytes:.0} MiB\ninstructions\tseconds added\tMiB added");
    for instructions in [5_000, 50_000] {
        let cost = cost(&folder, instructions)?;
        println!("{instructions}\t{:.3}\t{:.1}", cost[0] - seconds, cost[1] - mebibytes);
    }
    Ok(())
}
