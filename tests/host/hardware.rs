//! What the sanitizer makes of hand-offs and copies, and what a launch refuses of images and resident kernels.

use amdil::{Argument, Device, FaultKind, Target};

use crate::support::{compile, on_every_device};

/// What the simulator finds in `body`, run by four resident groups with a buffer `x`, GDS `flag` and LDS `t`.
fn finding(body: &str) -> Option<FaultKind> {
    let kernel = compile(&format!(
        "#[resident] #[group(32)] fn k(from: &[u32], x: &mut [u32]) {{ GDS flag: [u32; 2] LDS t: [u32; 64] {body} }}"
    ));
    let device = Device::simulator();
    let (from, mut x) = (device.zeros::<u32>(64).unwrap(), device.zeros::<u32>(128).unwrap());
    kernel.launch(&device, &[], &[Argument::read(&from), Argument::write(&mut x)]).unwrap();
    device.take_fault().unwrap().map(|fault| fault.kind)
}

/// `body` is clean, and has the finding once any one part between `«` and `»` is left out.
#[track_caller]
fn needs_each_part(body: &str, is_finding: fn(&FaultKind) -> bool) {
    let without = |gone| -> String {
        body.split(['«', '»']).enumerate().filter(|&(at, _)| at != gone).map(|it| it.1).collect()
    };
    assert_eq!(finding(&without(usize::MAX)), None, "{body}");
    for text in (0..body.matches('«').count()).map(|part| without(2 * part + 1)) {
        let found = finding(&text);
        assert!(found.as_ref().is_some_and(is_finding), "{text}\n{found:?}");
    }
}

fn is_race(kind: &FaultKind) -> bool {
    matches!(kind, FaultKind::Race { .. })
}

fn wait_for(flag: u32) -> String {
    format!("LOOP {{ ATOMIC_OR(flag) R0.x, {flag}, 0  IF R0.x > 0 {{ BREAK }} }}")
}

#[test]
fn a_hand_off_needs_both_fences() {
    let (first, second) = (wait_for(0), wait_for(1));
    needs_each_part(
        &format!(
            "IF GID.x == 0 {{ STORE(x) 0, 1  «FENCE» ATOMIC_ADD(flag) _, 0, 1 }}
             IF GID.x == 40 {{ {first} «FENCE» ATOMIC_ADD(flag) _, 1, 1 }}
             IF GID.x == 99 {{ {second} «FENCE» LOAD(x) R0.x, 0 }}"
        ),
        is_race,
    );
}

#[test]
fn one_work_item_hands_off_for_its_group_across_a_barrier() {
    let wait = wait_for(0);
    needs_each_part(
        &format!(
            "IF GROUP.x == 0 {{ STORE(x) LID.x, 1  «BARRIER» IF LID.x == 0 {{ FENCE ATOMIC_ADD(flag) _, 0, 1 }} }}
             IF GROUP.x == 1 {{ IF LID.x == 0 {{ {wait} FENCE }} «BARRIER» LOAD(x) R0.x, LID.x }}"
        ),
        is_race,
    );
}

#[test]
fn a_fence_does_not_cover_what_follows_it() {
    let body = format!(
        "IF GID.x == 0 {{ FENCE STORE(x) 0, 1  ATOMIC_ADD(flag) _, 0, 1 }} IF GID.x == 40 {{ {} FENCE LOAD(x) R0.x, 0 }}",
        wait_for(0)
    );
    assert!(finding(&body).as_ref().is_some_and(is_race));
}

#[test]
fn a_hand_off_through_many_flags_is_not_a_race() {
    let body = "GDS many: [u32; 1000]
        IF GID.x == 0 { STORE(x) 0, 1  FENCE  FOR i IN 0..1000 { ATOMIC_ADD(many) _, i, 1 } }
        IF GID.x == 40 {
            FOR i IN 0..1000 { LOOP { ATOMIC_OR(many) R0.x, i, 0  IF R0.x > 0 { BREAK } } }
            «FENCE» LOAD(x) R0.x, 0
        }";
    needs_each_part(body, is_race);
}

#[test]
fn waiting_for_a_busy_group_is_not_an_endless_loop() {
    let device = Device::simulator();
    device.set_sanitizer(amdil::Sanitizer::ON.with_step_limit(2000));
    for (amount, ends) in [(1, true), (0, false)] {
        // Each group works for the next, and its steps are far slower than those of a poll.
        let kernel = compile(&format!(
            "#[resident] #[group(32)] fn k() {{
                GDS flag: [u32; 1], work: [u32; 32]
                IF LID.x == 0 {{ LOOP {{ ATOMIC_OR(flag) R0.x, 0, 0  IF R0.x == GROUP.x {{ BREAK }} }} }}
                BARRIER
                FOR i IN 0..100 {{ ATOMIC_ADD(work) _, LID.x, 1 }}
                IF LID.x == 0 {{ ATOMIC_ADD(flag) _, 0, {amount} }}
            }}"
        ));
        kernel.launch(&device, &[], &[]).unwrap();
        assert_eq!(device.take_fault().unwrap().map(|fault| fault.kind), (!ends).then_some(FaultKind::StepLimit(8000)));
    }
}

#[test]
fn only_a_grid_barrier_orders_all_groups() {
    needs_each_part(
        "STORE(x) GID.x, 1  BARRIER «GRID_BARRIER» SUB R0.x, 127, GID.x  LOAD(x) R0.y, R0.x  «GRID_BARRIER» STORE(x) GID.x, R0.y",
        is_race,
    );
}

#[test]
fn a_wave_instruction_is_no_barrier() {
    needs_each_part("STORE(t) LID.x, 1  WAVE_ADD R0.x, 1  «BARRIER» LOAD(t) R0.x, 0", is_race);
}

#[test]
fn a_stage_is_read_only_after_its_wait() {
    let (first, second) = ("ASYNC_COPY(t) LID.x, from, 0, 1", "ASYNC_COPY(t) LID.x + 32, from, 1, 1");
    let is_in_flight = |kind: &FaultKind| matches!(kind, FaultKind::InFlight { .. });
    needs_each_part(&format!("{first} «ASYNC_COMMIT» «ASYNC_WAIT 0» LOAD(t) R0.x, LID.x"), is_in_flight);
    needs_each_part(&format!("{first} ASYNC_COMMIT «ASYNC_WAIT 0» STORE(t) LID.x, 1"), is_in_flight);
    needs_each_part(
        &format!(
            "{first} ASYNC_COMMIT {second} ASYNC_COMMIT «ASYNC_WAIT 1» BARRIER LOAD(t) R0.x, 5  «ASYNC_WAIT 0» BARRIER LOAD(t) R0.x, 37"
        ),
        is_in_flight,
    );
    // A barrier before the wait does not pass the data on.
    needs_each_part(&format!("{first} ASYNC_COMMIT BARRIER ASYNC_WAIT 0 «BARRIER» LOAD(t) R0.x, 5"), is_race);
}

#[test]
fn blocks_are_read_until_their_product_ends() {
    let finding = |rest: &str| {
        let device = Device::simulator();
        let kernel = compile(&format!(
            "#[group(128)] fn k() {{
                LDS t: [f16; 8192]  REG d: [FragC<f32>; 8]  UNROLL i IN 0..8 {{ VECMOV d[i], 0 }}
                FOR i IN LID.x..4096 STEP 128 {{ STORE(t) i, 1 }}  BARRIER  GROUP_MMA d, t, 0, t, 0 {rest} }}"
        ));
        kernel.launch(&device, &[128], &[]).unwrap();
        device.take_fault().unwrap().map(|fault| is_race(&fault.kind))
    };
    assert_eq!(finding("MEANWHILE { BARRIER STORE(t) LID.x, 2 BARRIER }"), Some(true));
    assert_eq!(finding("MEANWHILE { BARRIER } STORE(t) LID.x, 2"), Some(true));
    assert_eq!(finding("MEANWHILE { BARRIER STORE(t) LID.x + 4096, 2 } BARRIER STORE(t) LID.x, 2"), None);
}

#[test]
fn wrong_images_and_ranges_are_refused() {
    let (reader, resident) = (compile("fn k(p: &Image2D<f32>) { }"), compile("#[resident] fn k() { }"));
    on_every_device(|device| {
        let (image, buffer) = (device.image(1, &[1f32])?, device.upload(&[1f32])?);
        for (error, says) in [
            (device.image(2, &[1f32; 3]).err(), "3 pixels do not make rows of 2"),
            (device.image(0, &[1f32]).err(), "rows of 0"),
            (device.image(1, &[1f64]).err(), "not `f64`"),
            (device.blank_image::<f32>(usize::MAX, usize::MAX).err(), "has at most"),
            (device.blank_image::<f32>(70_000, 80_000).err(), "pixels, not 70000 x 80000"),
            (device.blank_image::<f32>(3, 0).err(), "at least one pixel, not 3 x 0"),
            (reader.launch(device, &[1], &[Argument::read(&buffer)]).err(), "an image"),
            (resident.launch(device, &[64], &[]).err(), "takes no range"),
        ] {
            assert!(error.as_ref().is_some_and(|error| error.to_string().contains(says)), "{says}: {error:?}");
        }
        reader.launch(device, &[1], &[Argument::image(&image)]).map(drop)
    });
}

#[test]
fn an_older_gpu_gets_only_what_it_has() {
    let kernel = compile(
        "fn k(x: &[bf16], y: &mut [f32]) {
            LDS t: [bf16; 512]  REG a: FragA<bf16>, b: FragB<bf16>, c: FragC<f32>
            MUL R0.x, LID.x, 8  ASYNC_COPY(t) R0.x, x, R0.x, 8  ASYNC_COMMIT  ASYNC_WAIT 0  BARRIER
            MATRIX_LOAD(t) a, 0, 16  MATRIX_LOAD(t) b, 256, 8  VECMOV c, 0  MMA c, a, b, c  MATRIX_STORE(y) 0, 8, c
        }",
    );
    for (architecture, is_native) in [(52, false), (75, false), (80, true), (120, true)] {
        let listing = kernel.listing(Target::PtxFor(architecture)).unwrap();
        assert_eq!([listing.contains("cp.async"), listing.contains("mma.sync")], [is_native; 2]);
    }
}
