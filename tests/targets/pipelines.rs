//! Which hardware the instructions of a pipeline get on each chip, and that a kernel is told when they get none.

use amdil::{Kernel, PtxOptions, Target};

const PIPELINE: &str = include_str!("../host/pipeline.kernel");

fn pipeline() -> Kernel {
    Kernel::from_text("pipeline.kernel", PIPELINE, "k", 0).unwrap()
}

fn cuda(architecture: u32) -> Target {
    Target::PtxWith(PtxOptions::new(architecture).for_cuda())
}

/// The mnemonics on the lines of the pipeline that `target` builds from plainer instructions.
fn emulated(target: Target) -> Vec<&'static str> {
    let (numbers, lines) = (pipeline().emulated_lines(target).unwrap(), Vec::from_iter(PIPELINE.lines()));
    let is_emulated = |name: &&str| numbers.iter().any(|&number| lines[number as usize - 1].contains(name));
    let all = ["AWAIT", "TILE_LOAD", "TILE_STORE", "TEAM_MMA", "MATRIX_STORE"];
    all.into_iter().filter(is_emulated).collect()
}

#[test]
fn the_listing_for_hopper() {
    insta::assert_snapshot!("cuda-sm_90-pipeline", pipeline().listing(cuda(90)).unwrap(), "the listing");
}

#[test]
fn each_line_that_lacks_its_hardware_is_listed() {
    assert_eq!(pipeline().emulated_lines(cuda(90)).unwrap(), [0; 0]);
    assert_eq!(emulated(Target::PtxFor(90)), ["TILE_LOAD", "TILE_STORE"]);
    assert_eq!(emulated(cuda(80)), ["AWAIT", "TILE_LOAD", "TILE_STORE", "TEAM_MMA", "MATRIX_STORE"]);
}

/// A product whose block numbers could be anything.
fn unproved_product() -> Kernel {
    let text = "#[group(128)] fn k(first: u32, out: &mut [f32]) {
        LDS blocks: [bf16; 2 * 4096]
        REG sums: [FragC<f32>; 8]
        UNROLL j IN 0..8 { VECMOV sums[j], 0.0 }
        GROUP_MMA sums, blocks, first, blocks, first + 1
        UNROLL j IN 0..8 { MATRIX_STORE(out) 8 * j, 64, sums[j] }
    }";
    Kernel::from_text("product.kernel", text, "k", 0).unwrap()
}

#[test]
fn a_block_that_is_not_proved_keeps_the_matrix_units() {
    let kernel = unproved_product();
    assert!(kernel.checked_lines().contains(&5));
    let listing = kernel.listing(cuda(90)).unwrap();
    assert!(listing.contains("wgmma.mma_async") && !listing.contains("fma."), "{listing}");
}

#[test]
fn other_chips_make_a_teams_product_of_their_waves_products() {
    for architecture in [80, 89, 120] {
        for kernel in [unproved_product(), pipeline()] {
            let listing = kernel.listing(cuda(architecture)).unwrap();
            assert!(listing.contains("ldmatrix") && listing.contains("mma.sync"), "{listing}");
            assert!(!listing.contains("fma."), "{listing}");
        }
    }
}
