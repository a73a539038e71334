//! The errors of tiles, gates, roles and products, each beside a twin that passes.

mod mistakes;

use mistakes::mistake;

const HEAD: &str = "#[group(384)] fn k(n: u32, x: &[f16], view: &TileView<f16>, out: &mut TileView<f16>) {
    LDS t: [Tile<f16, 64, 64>; 2], g: [Gate<1>; 2]
    REG d: [FragC<f32>; 8], e: [FragC<f32>; 8], p: [FragA<f16>; 4]
    UNROLL i IN 0..8 { VECMOV d[i], 0 VECMOV e[i], 0 VECMOV p[i / 2], 0 }\n";

#[track_caller]
fn in_body(body: &str, at: &str, says: &str) {
    mistake(&format!("{HEAD}{body}\n}}"), at, says);
}

#[test]
fn declarations() {
    in_body("LDS u: [Tile<f16, «12|16», 64>; 1]", "12", "a multiple of 8 rows");
    in_body("LDS u: [Tile<f16, 8, «32|2 * 32»>; 1]", "32", "a multiple of 64 columns");
    in_body("LDS u: «Tile<f16, 8, 64>|[Tile<f16, 8, 64>; 1]»", "Tile<f16, 8, 64>", "array of one dimension");
    in_body("«GDS|LDS» u: [Gate<1>; 1]", "[Gate<1>; 1]", "only LDS holds gates");
    in_body("LDS u: [Gate<«0|1»>; 1]", "0", "1 to 1024 arrivals");
    in_body("LDS u: [Gate<1>; «255|254»]", "[Gate<1>; 255]", "at most 256 gates");
    in_body("LDS u: [u32; 1] IN «g|t»", "g", "nothing can be `IN` gates");
    in_body(
        "LDS w: [u8; 4096] LDS u: [Tile<u8, 8, 128>; 1] IN w + «128|1024»",
        "[Tile<u8, 8, 128>; 1]",
        "multiple of 1024",
    );
    mistake("fn k(v: &TileView<«f32x4|f32»>) {}", "f32x4", "single numbers");
}

#[test]
fn operands() {
    in_body("LOAD(«t|x») R0.x, 0", "t", "holds tiles");
    in_body("LOAD(«view|x») R0.x, 0", "view", "is a `TileView`");
    in_body("ARRIVE «t|g»[0]", "t[0]", "expected a gate");
    in_body("ARRIVE g«|[0]»", "g", "pick one with `g[0]`");
    in_body("ARRIVE g[«LANE|WAVE»]", "ARRIVE g[LANE]", "all of a wave must give the same operands");
    in_body("AWAIT g[0], «LID.x|n + 1»", "AWAIT g[0], LID.x", "the same operands");
    in_body("IF «LANE|WAVE» == 0 { ARRIVE g[0] }", "ARRIVE g[0]", "only some of a wave");
    in_body("TILE_LOAD t[0], «out|view», [0, 0], g[0]", "out", "expected a `&TileView<f16>`");
    in_body("TILE_STORE «view|out», [0, 0], t[0]", "view", "expected a `&mut TileView<f16>`");
    in_body("TILE_STORE out, [«4|8», 0], t[0]", "[4, 0]", "multiple of 16 bytes");
    in_body("TILE_STORE out, «n|GROUP.xy», t[0]", "n", "two to four lanes");
    in_body("MATRIX_LOAD(t) p[0], 0, «56|48»", "56", "is 16 wide");
    in_body("MATRIX_LOAD(t) p[0], 0, «4|8»", "4", "a multiple of 8");
}

#[test]
fn products() {
    let waited = |body: &str, at, says| in_body(&format!("{body} TEAM_WAIT 0"), at, says);
    waited("TEAM_MMA d, t[«WAVE|TEAM»], t[0]", "TEAM_MMA d, t[WAVE], t[0]", "all of a team");
    waited("LDS u: [Tile<f16, «32|64», 64>; 1] TEAM_MMA d, u[0], t[0]", "u[0]", "A must have 64 rows");
    waited("LDS u: [Tile<f16, «32|64», 64>; 1] TEAM_MMA d, p, u[0]", "u[0]", "A is 64 x 64, and B is 32 x 64");
    waited("LDS u: [Tile<f16, 64, «128|64»>; 1] TEAM_MMA d, p, u[0]", "d", "the sums must be 16 fragments");
    waited("LDS u: [Tile<«bf16|f16», 64, 64>; 1] TEAM_MMA d, p, u[0]", "u[0]", "expected a tile of `f16`");
    waited("LDS u: [Tile<f32, 64, 64>; 2] TEAM_MMA«|.tf32».transposed_b d, u[0], u[1]", "u[1]", "only 11 bits");
    waited("LDS u: [Tile<f32, 64, 64>; 2] TEAM_MMA.tf32«|.transposed_b» d, u[0], u[1]", "u[1]", "run along the sum");
    waited("LDS u: [Tile<«i8|f8e4m3», 64, 128>; 1] TEAM_MMA.transposed_b d, u[0], u[0]", "d", "`FragC<i32>`");
    in_body(
        "REG s: [FragC<f32>; 8] TEAM_MMA«|.overwrite» s, p, t[0] TEAM_WAIT 0",
        "TEAM_MMA s, p, t[0]",
        "before it is written",
    );
}

#[test]
fn registers_are_left_alone_until_their_wait() {
    let read = "MOV R0.x, d[3].y";
    let waited = |body: &str, at, says| in_body(&format!("{body} TEAM_WAIT 0"), at, says);
    waited(&format!("TEAM_MMA d, p, t[0] «|TEAM_WAIT 0» {read}"), read, "`d[3]` may still be being summed");
    waited(&format!("TEAM_MMA d, p, t[0] TEAM_MMA e, p, t[1] TEAM_WAIT «2|1» {read}"), read, "write `TEAM_WAIT 1`");
    waited("TEAM_MMA d, p, t[0] «|TEAM_WAIT 0» VECMOV p[1], 0", "VECMOV p[1], 0", "being multiplied");
    waited(
        &format!("TEAM_MMA d, p, t[0] IF «n > 0|true» {{ TEAM_MMA e, p, t[1] }} TEAM_WAIT 1 {read}"),
        read,
        "summed",
    );
    waited(&format!("FOR _ IN 0..n {{ {read} TEAM_MMA d, p, t[0] TEAM_WAIT «1|0» }}"), read, "summed");
    waited(
        &format!("LOOP {{ TEAM_MMA d, p, t[0] «|TEAM_WAIT 0» IF n > 0 {{ BREAK }} TEAM_WAIT 0 }} {read}"),
        read,
        "summed",
    );
    in_body("TEAM_MMA d, p, t[0] «|TEAM_WAIT 0»", "TEAM_MMA d, p, t[0]", "may end while");
    waited("TEAM_MMA d, p, t[0] «|TEAM_WAIT 0» IF n > 0 { RET }", "TEAM_MMA d, p, t[0]", "may end while");
}

#[test]
fn roles() {
    in_body("ROLE 0..1 { } ROLE «2|1»..3 { }", "2..3", "the next is 1");
    in_body("ROLE 0..«4|3» { }", "0..4", "the group has 3");
    in_body("ROLE 0..1 { } «MOV R0.x, 1|» ROLE 1..3 { }", "ROLE 1..3", "straight after");
    in_body("ROLE 0..1 REGISTERS «20|24» { }", "20", "from 24 to 256");
    in_body("ROLE 0..1 REGISTERS «32|24» { } ROLE 1..3 REGISTERS 240 { }", "ROLE 1..3 REGISTERS 240", "add up to 512");
    in_body("IF «TEAM|n» == 0 { RET } ROLE 0..3 { }", "ROLE 0..3", "only some of the group");
    in_body("«IF TEAM == 0|ROLE 0..1» { IF LANE > 0 { RET } } TEAM_BARRIER", "TEAM_BARRIER", "only some of a team");
    in_body("ROLE 0..1 { «BARRIER|TEAM_BARRIER» }", "BARRIER", "only some of the group");
    in_body("ROLE 0..1 REGISTERS «72|80» { TEAM_MMA d, p, t[0] TEAM_WAIT 0 }", "TEAM_MMA d, p, t[0]", "needs 80");
}
