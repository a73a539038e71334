//! What the `vliw` target writes, where running it cannot tell.

#[path = "../../../examples/outer_product/product.rs"]
mod product;

use amdil::{Argument, Result, Target};
use amdil_catalyst::vliw::Opcode::{self, *};
use amdil_catalyst::vliw::{Bundle, Control, Place, SLOT_T};

use super::{chips, machine, read_back};
use crate::assert_refused;
use crate::support::compile;

fn opcodes(bundle: &Bundle) -> Vec<Opcode> {
    bundle.filled().map(|(_, alu)| alu.op).collect()
}

/// The bundles of the ALU clause after the first fetch clause, and how many fetches that has.
fn after_loads(text: &str, chip: amdil::Chip) -> (usize, Vec<Bundle>) {
    let control = read_back(&compile(text), chip).program.control;
    let pair = control.windows(2).find_map(|pair| match pair {
        [Control::Fetch(_, fetches), Control::Alu(_, bundles)] => Some((fetches.len(), bundles.clone())),
        _ => None,
    });
    pair.unwrap()
}

#[test]
fn the_four_lines_are_one_fetch_clause_and_one_alu_clause() {
    let text = "fn k(out: &mut [f32], table: &[f32x4], bias: f32x4) {
        CVT.f32 R0.x, GID.x
        VECMOV R3, bias
        LOAD(1) R1,R0.x
        VECMUL R2,R1,R0.x
        VECADD R4,R3,R2
        MUL R5.x,R4.y,R2.z
        STORE(0) GID.x, R5.x
    }";
    for chip in chips() {
        let (fetches, bundles) = after_loads(text, chip);
        assert_eq!((fetches, opcodes(&bundles[0]), opcodes(&bundles[1])), (1, vec![MUL_IEEE; 4], vec![ADD; 4]));
        assert!(opcodes(&bundles[2]).contains(&MUL_IEEE));
        assert!(bundles[1].filled().all(|(_, alu)| alu.sources[1].place == Place::PV));
        let listing = compile(text).listing(Target::Vliw(chip)).unwrap();
        let beside = |statement: &str| listing.lines().find(|line| line.ends_with(statement)).unwrap();
        assert!(
            beside("; 5: VECMUL R2,R1,R0.x").contains("x: MUL_IEEE")
                && beside("; 6: VECADD R4,R3,R2").contains("x: ADD")
        );
    }
}

#[test]
fn neighbours_share_a_bundle_or_a_clause_and_nothing_overtakes() {
    let text = "fn k(x: &[f32x4], y: &[f32x4], out: &mut [f32x4]) {
        LOAD(x) R0, GID.x
        LOAD(y) R1, GID.x + 1
        VECMIN R2, R0, R1
        SQRT R3.x, R0.x
        FLOOR R4.x, R3.x
        CEIL R4.y, R1.y
        VECMAX R2.xy, R2.xy, R4.xy
        STORE(out) GID.x, R2
    }";
    let [five, four] = chips().map(|chip| after_loads(text, chip));
    assert_eq!((five.0, four.0), (2, 2));
    // `CEIL` could go in the first bundle of either, but stays behind `FLOOR`.
    let [five, four] = [&five.1[..2], &four.1[..3]].map(|bundles| bundles.iter().map(opcodes).collect::<Vec<_>>());
    assert_eq!(five, [vec![MIN_DX10, MIN_DX10, MIN_DX10, MIN_DX10, SQRT_IEEE], vec![FLOOR, CEIL]]);
    assert_eq!(four, [vec![MIN_DX10; 4], vec![SQRT_IEEE; 4], vec![FLOOR, CEIL]]);
    let bundles = after_loads(text, chips()[0]).1;
    assert!(!bundles[0].slots[SLOT_T].unwrap().writes && bundles[1].slots[0].unwrap().sources[0].place == Place::PS);
}

#[test]
fn an_instruction_whose_result_is_unread_is_kept() {
    let listing = compile("fn k(x: &mut [u32]) { BREV R0.x, GID.x  MOV R1.x, R0.x  STORE(x) 0, 1 }")
        .listing(Target::Vliw(chips()[0]))
        .unwrap();
    let has = |op: &str, statement: &str| listing.lines().any(|line| line.contains(op) && line.ends_with(statement));
    assert!(has("BFREV_INT", "BREV R0.x, GID.x") && has("MOV", "MOV R1.x, R0.x"), "{listing}");
}

#[test]
fn an_outer_product_fills_caymans_slots_with_multiply_adds() -> Result<()> {
    for chip in chips() {
        assert!(product::is_right(&machine(chip), [72, 40, 24])?);
    }
    let kernel = product::outer_product_description()?;
    let program = read_back(kernel, chips()[1]).program;
    let tally = program.tally(program.inner_loops().remove(0));
    assert_eq!((tally.multiply_adds, tally.fetches), (512, 32));
    assert!(100 * tally.multiply_adds >= 85 * tally.slots, "{tally}");
    assert_eq!(kernel.checked_lines().len(), 3);
    Ok(())
}

/// A kernel that has `rows` vectors live at its fifth line.
fn crowded(group: u32, rows: u32) -> amdil::Kernel {
    compile(&format!(
        "#[group({group})] fn k(x: &mut [f32x4]) {{
            REG held: [f32x4; {rows}], extra: f32x16
            UNROLL i IN 0..{rows} {{ VECMOV held[i], i }}
            BARRIER
            VECMOV extra, 1.0
            BARRIER
            UNROLL i IN 0..16 {{ ADD held[0].x, held[0].x, extra[i] }}
            UNROLL i IN 1..{rows} {{ VECADD held[0], held[0], held[i] }}
            STORE(x) GID.x, held[0]
        }}"
    ))
}

#[test]
fn a_kernel_over_budget_is_shown_its_peak() -> Result<()> {
    for (chip, (group, budget)) in chips().into_iter().zip([(64, 124), (256, 62)]) {
        let (device, rows) = (machine(chip), budget - 8);
        let mut x = device.zeros::<[f32; 4]>(group)?;
        crowded(group as u32, rows).launch(&device, &[group], &[Argument::write(&mut x)])?;
        let sum = (rows * (rows - 1) / 2) as f32;
        assert_eq!(x.to_vec()?[9], [sum + 16.0, sum, sum, sum]);
        let error = crowded(group as u32, budget - 3).listing(Target::Vliw(chip)).unwrap_err().to_string();
        for part in
            [&format!("each work-item has {budget}"), "`held`, `extra`", "5 | ", "VECMOV extra, 1.0", "never spills"]
        {
            assert!(error.contains(part), "{error}");
        }
    }
    Ok(())
}

#[test]
fn doubles_fill_both_halves_of_registers_and_take_nothing_from_pv() {
    let kernel = compile(
        "#[group(256)] fn k(x: &[f64], out: &mut [f64]) {
            REG a: [f64; 64]
            UNROLL i IN 0..64 { REG t: f64  LOAD.clip(x) t, GID.x + i  MUL a[i], t, t  ADD a[i], a[i], t }
            UNROLL i IN 0..64 { STORE.clip(out) GID.x + i, a[i] }
        }",
    );
    for chip in chips() {
        assert!(read_back(&kernel, chip).registers <= 48);
        let listing = kernel.listing(Target::Vliw(chip)).unwrap();
        assert!(listing.contains("ADD_64") && !listing.lines().any(|line| line.contains("_64") && line.contains("PV")));
    }
}

#[test]
fn a_crowded_lane_is_named_and_so_is_a_great_crowd() {
    let listing = |body: String| {
        compile(&format!("#[group(256)] fn k(x: &mut [u32]) {{ {body} }}")).listing(Target::Vliw(chips()[0]))
    };
    let [writes, reads] = ["NOT R#.y, GID.x ", "STORE(x) 0, R#.y "]
        .map(|line| (0..70).map(|number| line.replace('#', &number.to_string())).collect::<String>());
    assert_refused(listing(writes + &reads), "most are in lane y");
    let crowd =
        "REG a: [u32; 8000]  UNROLL i IN 0..8000 { ADD a[i], GID.x, i }  UNROLL i IN 0..8000 { STORE(x) i, a[i] }";
    assert_refused(listing(crowd.into()), "keep fewer values live here, or use a smaller group");
}

#[test]
fn many_constants_and_arguments_find_their_ports_and_windows() -> Result<()> {
    let parameters: String = (0..40).map(|at| format!(", p{at}: f64x2")).collect();
    let sums: String = (0..40)
        .map(|at| format!("FMA R0.x, p{at}.x, p{}.y, p{}.x  ADD R1.x, R1.x, R0.x\n", 39 - at, at * 7 % 40))
        .collect();
    let body = format!("FMA R1.x, 1.1f64, 2.3, 3.7  {sums}  STORE(out) 0, R1.x");
    let kernel = compile(&format!("fn k(out: &mut [f64]{parameters}) {{ {body} }}"));
    let values: Vec<_> = (0..40).map(|at| [f64::from(at) + 0.1, 1.0 / f64::from(at + 1)]).collect();
    let terms = (0..40).map(|at| values[at][0].mul_add(values[39 - at][1], values[at * 7 % 40][0]));
    for device in chips().map(machine) {
        let mut out = device.zeros::<f64>(1)?;
        let arguments: Vec<_> =
            [Argument::write(&mut out)].into_iter().chain(values.iter().map(Argument::value)).collect();
        kernel.launch(&device, &[1], &arguments)?;
        assert_eq!(out.to_vec()?, [terms.clone().fold(1.1f64.mul_add(2.3, 3.7), |sum, term| sum + term)]);
    }
    Ok(())
}

#[test]
fn what_it_lacks_is_named() {
    let listing = |text: &str, chip: &str| compile(text).listing(Target::Vliw(chip.parse().unwrap()));
    assert_refused(
        listing("fn k(x: &mut [u64]) { ATOMIC_ADD(x) _, 0, 1 }", "cayman"),
        "`ATOMIC_ADD(x) _, 0, 1` cannot run on cayman",
    );
    assert_refused(listing("#[group(512)] fn k() {}", "cypress"), "512 work-items in a group, and cypress has 256");
    assert_refused(listing("fn k() {}", "juniper"), "`cypress` and `cayman` only");
}

#[test]
fn a_loop_that_never_ends_is_stopped() {
    let device = machine(chips()[1]);
    device.set_sanitizer(amdil::Sanitizer::ON.with_step_limit(1000));
    assert_refused(compile("fn k() { LOOP { } }").launch(&device, &[1], &[]), "had not ended after 1000 steps");
}
