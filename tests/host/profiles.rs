//! The profile's counts, against what is known of each way of using memory.

use amdil::{Argument, Counts, Device, Error, Module, Problem, Profile, Profiler, Result, Target, f16};

use crate::support::compile;

const WAVES: u64 = 32;

/// The profile of a kernel of the benchmark, on 32 waves or on a matrix of 64 × 64.
fn profile_of(name: &str, profiler: Profiler) -> Result<Profile> {
    let kernel = Module::compile(include_str!("../../benches/peers/counters.kernel"))?.kernel(name)?;
    let (device, lanes) = (Device::simulator(), kernel.program().parameters[0].ty.lanes);
    let (x, mut y) = (device.zeros::<f32>(1 << 16)?, device.zeros::<f32>(1 << 16)?);
    let arguments = [Argument::read(&x).regrouped(lanes)?, Argument::write(&mut y).regrouped(lanes)?];
    let range: &[usize] = if name.starts_with("transpose") { &[64, 16] } else { &[32 * WAVES as usize] };
    Ok(profiler.run(&device, || kernel.launch(&device, range, &arguments))?.1)
}

fn counts(profile: &Profile, part: &str) -> Counts {
    profile.line_with(part).unwrap_or_else(|| panic!("no line has `{part}`:\n{profile}")).counts
}

/// The profile of `body` on one group of 64, with `x` as 4,096 words.
fn profile_body(body: &str, profiler: Profiler) -> Result<Profile> {
    let (device, kernel) = (Device::simulator(), compile(&format!("#[group(64)] fn k(x: &mut [u32]) {{\n{body}\n}}")));
    let mut x = device.zeros::<u32>(4096)?;
    Ok(profiler.run(&device, || kernel.launch(&device, &[64], &[Argument::write(&mut x)]))?.1)
}

#[test]
fn padding_cures_a_transpose() -> Result<()> {
    let plain = profile_of("transpose<0>", Profiler::new())?;
    let findings = plain.kernels[0].findings();
    assert_eq!(
        (findings[0].problem, findings[0].line.text.as_str()),
        (Problem::BankConflicts, "LOAD(tile) R1.x, R0.x")
    );
    assert_eq!(plain.total().bank_conflicts, 128 * 31);
    insta::assert_snapshot!(plain);

    let padded = profile_of("transpose<1>", Profiler::new())?;
    assert_eq!((padded.total().bank_conflicts, padded.total().wasted_sectors()), (0, 0));
    assert_eq!(padded.total().bytes_used, 2 * 4 * 64 * 64);
    assert_eq!(padded.kernels[0].findings(), []);
    Ok(())
}

#[test]
fn sectors_and_passes_follow_the_stride_and_the_width() -> Result<()> {
    // For each wave: the sectors and the bytes of its load from the buffer, and the passes and the ways of that from LDS.
    for (name, expected) in [
        ("strided<1>", [4, 128, 1, 1]),
        ("strided<2>", [8, 128, 2, 2]),
        ("strided<3>", [12, 128, 1, 1]),
        ("strided<8>", [32, 128, 8, 8]),
        ("strided<32>", [32, 128, 32, 32]),
        ("misaligned", [5, 128, 1, 1]),
        ("broadcast", [1, 4, 1, 1]),
        ("pairs<1, 1>", [8, 256, 2, 1]),
        ("pairs<1, 2>", [16, 256, 4, 2]),
        ("pairs<2, 1>", [4, 128, 1, 1]),
        ("fours<1, 1>", [16, 512, 4, 1]),
        ("fours<1, 8>", [32, 512, 32, 8]),
        ("fours<8, 1>", [2, 64, 2, 1]),
        ("fours<8, 8>", [4, 64, 4, 2]),
    ] {
        let profile = profile_of(name, Profiler::new())?;
        let (buffer, lds) = (counts(&profile, "LOAD(x)"), counts(&profile, "LOAD(tile)"));
        let each = [buffer.sectors, buffer.bytes_used, lds.lds_passes].map(|count| count / WAVES);
        assert_eq!([each[0], each[1], each[2], lds.worst_conflict.into()], expected, "{name}");
        assert_eq!((buffer.runs, buffer.checks, lds.checks), (WAVES, WAVES, 0), "{name}");
    }
    Ok(())
}

#[test]
fn only_aligned_elements_move_together_and_clipped_ones_not_at_all() -> Result<()> {
    let body = "MUL R0.x, GID.x, 4
        LOAD(x) R1, R0.x
        LOAD.aligned(x) R2, R0.x
        LOAD.clip(x) R3.x, GID.x + 4088
        BARRIER
        VECADD R1, R1, R2  ADD R1.x, R1.x, R3.x  STORE.aligned(x) R0.x, R1";
    let profile = profile_body(body, Profiler::new())?;
    assert_eq!(["LOAD(x)", "LOAD.aligned", "LOAD.clip"].map(|line| counts(&profile, line).sectors), [128, 32, 1]);
    Ok(())
}

#[test]
fn lanes_and_runs_follow_branches_and_loops() -> Result<()> {
    let body = "LDS sum: [u32; 1]
        IF LID.x == 0 { STORE(sum) 0, 0 }
        BARRIER
        FOR _ IN 0..10 {
            IF LID.x < 8 {
                ATOMIC_ADD(sum) _, 0, 1
            }
        }
        IF LID.x == 99 {
            STORE(x) 0, 1
        }";
    let profile = profile_body(body, Profiler::new())?;
    let atomic = counts(&profile, "ATOMIC_ADD");
    assert_eq!((atomic.runs, atomic.active_lanes(), atomic.worst_conflict), (10, 8.0, 8));
    assert_eq!(counts(&profile, "STORE(x)"), Counts::default());
    assert!(profile.kernels[0].findings().iter().any(|finding| finding.problem == Problem::IdleLanes));
    Ok(())
}

#[test]
fn a_matrix_instruction_is_counted_as_the_hardware_runs_it() -> Result<()> {
    let kernel = compile(
        "#[group(32)] fn k(a: &[f16], c: &mut [f32]) {
            LDS tile: [f16; 1024]
            REG rows: FragA<f16>, columns: FragB<f16>, sums: FragC<f32>
            FOR i IN LID.x..1024 STEP 32 { LOAD(a) R0.x, i  STORE(tile) i, R0.x }
            BARRIER
            MATRIX_LOAD(tile) rows, 0, 64
            MATRIX_LOAD(tile) columns, 0, 24
            VECMOV sums, 0.0
            MMA sums, rows, columns, sums
            MATRIX_STORE(c) 0, 8, sums
        }",
    );
    let device = Device::simulator();
    let (a, mut c) = (device.zeros::<f16>(1024)?, device.zeros::<f32>(128)?);
    let mut profile = |target| {
        let launch = || kernel.launch(&device, &[32], &[Argument::read(&a), Argument::write(&mut c)]);
        Profiler::new().target(target).run(&device, launch).map(|(_, profile)| profile)
    };
    let by_ptx = profile(Target::Ptx)?;
    let (product, rows, columns) = (counts(&by_ptx, "MMA"), counts(&by_ptx, "rows, 0"), counts(&by_ptx, "columns, 0"));
    assert_eq!((product.runs, product.float_operations), (1, 2 * 16 * 8 * 16));
    assert_eq!([rows.lds_passes, columns.lds_passes], [4 * 8, 2]);
    let is_emulated = |profile: &Profile| profile.line_with("MMA").unwrap().is_emulated;
    assert_eq!([is_emulated(&by_ptx), is_emulated(&profile(Target::OpenClC)?)], [false, true]);
    Ok(())
}

#[test]
fn waves_and_routines_are_emulated_where_the_target_lacks_them() -> Result<()> {
    let body =
        "WAVE_ADD R0.x, GID.x\nCVT.f32 R0.x, R0.x\nSQRT R0.x, R0.x\nBITCAST.u32 R0.x, R0.x\nSTORE(x) GID.x, R0.x";
    let emulated = |target| -> Result<Vec<u32>> {
        let profile = profile_body(body, Profiler::new().target(target))?;
        Ok(profile.kernels[0].lines.iter().filter(|line| line.is_emulated).map(|line| line.line).collect())
    };
    assert_eq!(emulated(Target::Ptx)?, []);
    assert_eq!(emulated(Target::OpenClC)?, [2]);
    assert_eq!(emulated(Target::Spirv(amdil::SpirvOptions::PORTABLE))?, [2, 4]);
    Ok(())
}

#[test]
fn a_sample_runs_few_groups_from_all_over_and_stands_for_the_rest() -> Result<()> {
    let (whole, sampled) =
        (profile_of("strided<8>", Profiler::new())?, profile_of("strided<8>", Profiler::new().sample(1))?);
    assert_eq!(sampled.total(), whole.total());
    assert_eq!([sampled.kernels[0].groups, sampled.kernels[0].groups_run], [4, 1]);

    let (device, kernel) = (Device::simulator(), compile("#[group(1)] fn k(x: &mut [u32]) { STORE(x) GID.x, 1 }"));
    let mut x = device.zeros::<u32>(100)?;
    Profiler::new().sample(10).run(&device, || kernel.launch(&device, &[100], &[Argument::write(&mut x)]))?;
    let places =
        Vec::from_iter(x.to_vec()?.chunks(10).map(|stretch| stretch.iter().position(|&mark| mark == 1).unwrap()));
    assert_eq!(x.to_vec()?.iter().sum::<u32>(), 10);
    assert!(places.iter().any(|&place| place != places[0]), "{places:?}");
    Ok(())
}

#[test]
fn launches_add_up_and_an_error_ends_the_profile() -> Result<()> {
    let (device, kernel) = (Device::simulator(), compile("#[group(32)] fn k(x: &mut [u32]) { STORE(x) GID.x, 1 }"));
    let mut x = device.zeros::<u32>(64)?;
    let mut launch = |items| kernel.launch(&device, &[items], &[Argument::write(&mut x)]).map(drop);
    assert!(matches!(device.profile(|| launch(65)), Err(Error::Fault(_))));
    assert!(device.take_fault()?.is_some());
    assert!(device.profile(|| device.profile(|| Ok(()))).unwrap_err().to_string().contains("already"));

    launch(64)?;
    let ((), profile) = device.profile(|| launch(64).and_then(|()| launch(8)))?;
    let [only] = &profile.kernels[..] else { panic!("{profile}") };
    assert_eq!([only.launches, only.groups, only.total().lanes, only.total().sectors], [2, 3, 72, 9]);

    for other in crate::support::devices().iter().filter(|it| it.route() != amdil::Route::Simulator) {
        assert!(other.profile(|| Ok(())).unwrap_err().to_string().contains("Device::simulator()"));
    }
    Ok(())
}
