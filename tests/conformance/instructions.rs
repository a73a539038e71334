//! Every computing instruction of the table, on every type that the table gives it, at every width.
//!
//! The kernels are written from the table, so a new row is tested as soon as it is added.

use std::fmt::Write;

use amdil::{Device, Result};
use amdil_core::table::{Form, INSTRUCTIONS, Kind, Op, can_retype};
use amdil_core::types::Scalar;

use crate::edges;
use crate::oracle::{self, Expected};
use crate::support::{column, compile, has_type, on_every_device};

/// One instruction with its types settled.
#[derive(Clone, Debug)]
struct Case {
    op: Op,
    from: Scalar,
    to: Scalar,
    sources: Vec<Scalar>,
}

fn lane_types() -> &'static [Scalar] {
    Op::Mov.row().types
}

fn cases(from: Scalar, device: &Device) -> Vec<Case> {
    let mut cases = Vec::new();
    for row in INSTRUCTIONS.iter().filter(|row| row.types.contains(&from)) {
        let Kind::Compute(op) = row.kind else { continue };
        let case = |to, sources| Case { op, from, to, sources };
        let alike = vec![from; row.operands.len() - 1];
        match op.form() {
            Form::Plain | Form::Reduce => cases.push(case(from, alike)),
            Form::Compare => cases.push(case(Scalar::Bool, alike)),
            Form::Select => cases.push(case(from, vec![Scalar::Bool, from, from])),
            Form::Shift => cases.extend(row.types.iter().map(|&count| case(from, vec![from, count]))),
            Form::Packed => {
                let pairs = row.types.iter().flat_map(|&a| row.types.iter().map(move |&b| (a, b)));
                cases.extend(pairs.map(|(a, b)| case(from, vec![a, b, from])));
            }
            Form::Retype => cases
                .extend(row.types.iter().filter(|&&to| can_retype(op, from, to)).map(|&to| case(to, alike.clone()))),
        }
    }
    cases.retain(|case| has_type(device, case.from) && has_type(device, case.to));
    cases
}

impl Case {
    fn mnemonic(&self, width: usize) -> String {
        let row = self.op.row();
        let prefix = if width > 1 && row.is_lanewise() { "VEC" } else { "" };
        format!("{prefix}{}{}", row.mnemonic, if row.takes_type() { format!(".{}", self.to) } else { String::new() })
    }

    /// Adds a line to `wrong` unless `found` is right for `sources`, which holds each lane of each source.
    fn judge(&self, device: &Device, sources: &[[u64; 3]], found: u64, wrong: &mut Vec<String>) {
        let limits = device.limits();
        // What a `DOT` has on its way: each product, and each sum so far.
        let mut steps = Vec::new();
        let expected = if self.op == Op::Dot {
            for &[a, b, _] in sources {
                let product = oracle::result(Op::Mul, self.from, a, b, limits);
                let sum = steps.last().map_or(product, |&sum| oracle::result(Op::Add, self.from, sum, product, limits));
                steps.extend([product, sum]);
            }
            Expected::OneOf(steps.last().copied().into_iter().collect())
        } else if self.op == Op::Dot4 {
            oracle::byte_products([self.sources[0], self.sources[1]], sources[0])
        } else {
            oracle::expected(self.op, self.from, self.to, sources[0], limits)
        };
        let steps = Expected::OneOf(steps);
        let is_excused_in =
            |&lane| [&expected, &steps].iter().any(|it| it.is_excused(limits, (self.from, lane), self.to));
        let is_excused = || sources.iter().any(is_excused_in);
        if !expected.admits(self.to, found) && !is_excused() {
            let shown: Vec<_> = self
                .sources
                .iter()
                .zip(sources[0])
                .map(|(scalar, bits)| format!("{}{scalar}", scalar.show(bits)))
                .collect();
            wrong.push(format!(
                "{} {shown:?} gave {} ({found:#x}), not {expected:x?}",
                self.mnemonic(1),
                self.to.show(found)
            ));
        }
    }
}

/// A kernel with an output buffer for each type, in which each result has its own run of elements.
struct Sheet {
    body: String,
    types: Vec<Scalar>,
    used: Vec<usize>,
}

impl Sheet {
    fn new(device: &Device) -> Sheet {
        let types: Vec<_> = lane_types().iter().copied().filter(|&scalar| has_type(device, scalar)).collect();
        Sheet { body: String::new(), used: vec![0; types.len()], types }
    }

    /// Declares a register of `width` lanes, and returns it as an operand.
    fn register(&mut self, name: &str, scalar: Scalar, width: usize) -> String {
        let ty = if width == 1 { scalar.to_string() } else { format!("[{scalar}; {}]", width.next_power_of_two()) };
        writeln!(self.body, "REG {name}: {ty}").unwrap();
        format!("{name}{}", if width == 3 { ".xyz" } else { "" })
    }

    /// Adds `case`, and returns where its results are: the output, and the first element.
    fn add(&mut self, case: &Case, width: usize, sources: &[String], index: &str, elements: usize) -> (usize, usize) {
        let output = self.types.iter().position(|&scalar| scalar == case.to).unwrap();
        let first = self.used[output];
        self.used[output] += elements;
        let dest = self.register(&format!("d{output}_{first}"), case.to, if case.op == Op::Dot { 1 } else { width });
        let (mnemonic, sources) = (case.mnemonic(width), sources.join(", "));
        writeln!(self.body, "{mnemonic} {dest}, {sources}\nSTORE(out{output}) {index} + {first}, {dest}").unwrap();
        (output, first)
    }

    fn run(&self, device: &Device, items: usize, inputs: &[(Scalar, Vec<u64>)]) -> Result<Vec<Vec<u64>>> {
        let outputs =
            self.types.iter().enumerate().map(|(output, scalar)| format!("#[write_only] out{output}: &mut [{scalar}]"));
        let parameters =
            outputs.chain(inputs.iter().enumerate().map(|(input, (scalar, _))| format!("in{input}: &[{scalar}]")));
        let group = if items > 4096 { 128 } else { 8 };
        let kernel = compile(&format!(
            "#[group({group})] fn k({}) {{\n{}}}",
            parameters.collect::<Vec<_>>().join(", "),
            self.body
        ));
        let poison = self
            .types
            .iter()
            .zip(&self.used)
            .map(|(&scalar, &len)| (scalar, vec![0x5555_5555_5555_5555 & scalar.mask(); len]));
        let columns = poison.chain(inputs.iter().cloned()).map(|(scalar, bits)| column::upload(device, scalar, &bits));
        let mut columns = columns.collect::<Result<Vec<_>>>()?;
        column::launch(device, &kernel, &[items], &mut columns, 0)?;
        columns[..self.types.len()].iter().map(|column| column.bits()).collect()
    }
}

#[track_caller]
fn report(mut wrong: Vec<String>, what: &str) {
    let count = wrong.len();
    wrong.dedup_by_key(|line| line.split(' ').next().map(str::to_owned));
    assert!(wrong.is_empty(), "{count} wrong results {what}, among them:\n{}", wrong.join("\n"));
}

/// Runs `cases` on loaded values. `value(position, type, n)` is the n-th value of the source at that position.
fn loaded(
    device: &Device,
    cases: &[Case],
    width: usize,
    negated: bool,
    count: usize,
    value: impl Fn(usize, Scalar, usize) -> u64,
) -> Result<()> {
    let (mut sheet, items) = (Sheet::new(device), count.div_ceil(width));
    writeln!(sheet.body, "MUL R0.x, GID.x, {width}").unwrap();
    let mut inputs: Vec<((usize, Scalar), String)> = Vec::new();
    let mut places = Vec::new();
    for case in cases {
        let mut sources = Vec::new();
        for key in case.sources.iter().copied().enumerate() {
            if !inputs.iter().any(|(other, _)| *other == key) {
                let register = sheet.register(&format!("s{}", inputs.len()), key.1, width);
                writeln!(sheet.body, "LOAD(in{}) {register}, R0.x", inputs.len()).unwrap();
                inputs.push((key, register));
            }
            let register = &inputs.iter().find(|(other, _)| *other == key).unwrap().1;
            sources.push(format!("{}{register}", if negated && key.1 != Scalar::Bool { "-" } else { "" }));
        }
        places.push(sheet.add(case, width, &sources, "R0.x", items * width));
    }
    let columns = inputs
        .iter()
        .map(|&((position, scalar), _)| (scalar, (0..items * width).map(|n| value(position, scalar, n)).collect()));
    let outputs = sheet.run(device, items, &columns.collect::<Vec<_>>())?;
    let mut wrong = Vec::new();
    for (case, (output, first)) in cases.iter().zip(places) {
        let read = |position: usize, n| match case.sources.get(position) {
            Some(&scalar) if negated && scalar != Scalar::Bool => {
                oracle::result(Op::Neg, scalar, value(position, scalar, n), 0, device.limits())
            }
            Some(&scalar) => value(position, scalar, n),
            None => 0,
        };
        let lanes: Vec<_> = (0..items * width).map(|n| [0, 1, 2].map(|position| read(position, n))).collect();
        let step = if case.op == Op::Dot { width } else { 1 };
        for n in (0..lanes.len()).step_by(step) {
            // The sign of a negated NaN is left open.
            let shows_a_nan =
                negated && case.op == Op::Bitcast && !case.from.is_integer() && case.from.float(lanes[n][0]).is_nan();
            if !shows_a_nan {
                case.judge(device, &lanes[n..n + step], outputs[output][first + n], &mut wrong);
            }
        }
    }
    report(wrong, &format!("at width {width}"));
    Ok(())
}

/// A CPU's driver takes up to a minute to build each kernel of wide vectors, so by default it gets other widths than 1 and 4
/// only for `u32`.
fn is_tried(device: &Device, scalar: Scalar, width: usize) -> bool {
    matches!(width, 1 | 4) || scalar == Scalar::U32 || crate::support::takes_slow_builds(device)
}

/// Every pair of edge values, as loaded values.
fn edge_pairs(scalar: Scalar, width: usize, negated: bool) {
    let values = Scalar::ALL.map(edges::values);
    let count = values[scalar as usize].len();
    let value = |position: usize, scalar: Scalar, n: usize| {
        let list = &values[scalar as usize];
        list[[n, n / count, n + n / count * 3 + n / count / count][position] % list.len()]
    };
    on_every_device(|device| match cases(scalar, device) {
        cases if cases.is_empty() || !is_tried(device, scalar, width) => Ok(()),
        cases => loaded(device, &cases, width, negated, (count * count).max(8), value),
    });
}

/// Every pair of extremes as literals, which the checker and the driver's constant folder both handle.
fn literals(scalar: Scalar) {
    on_every_device(|device| {
        let (mut sheet, mut runs) = (Sheet::new(device), Vec::new());
        for case in cases(scalar, device) {
            let lists: Vec<_> = case.sources.iter().map(|&source| edges::extremes(source)).collect();
            let count = lists[0].len();
            for n in 0..lists.iter().take(2).map(Vec::len).product() {
                let pick = |position: usize| {
                    lists.get(position).map_or(0, |list| list[[n, n / count, n + 2][position] % list.len()])
                };
                let bits = [0, 1, 2].map(pick);
                let sources: Vec<_> =
                    case.sources.iter().zip(bits).map(|(&source, bits)| edges::literal(source, bits)).collect();
                runs.push((sheet.add(&case, 1, &sources, "0", 1), case.clone(), bits));
            }
        }
        let (outputs, mut wrong) = (sheet.run(device, 1, &[])?, Vec::new());
        runs.iter().for_each(|((output, first), case, bits)| {
            case.judge(device, &[*bits], outputs[*output][*first], &mut wrong)
        });
        report(wrong, "on literals");
        Ok(())
    });
}

/// Approximate instructions and conversions over many values, where the edges alone would miss a wide error.
fn sweep(scalar: Scalar) {
    const COUNT: usize = 1 << 16;
    let mut random = fastrand::Rng::with_seed(7);
    let mut draw = |n: usize| match n % 4 {
        // The first source takes every value.
        _ if scalar.is_small_float() && n < COUNT => n as u64 & scalar.mask(),
        0 => random.u64(..) & scalar.mask(),
        kind => scalar.round_float((random.f64() * 2.0 - 1.0) * [2.0, 20.0, 800.0][kind - 1]),
    };
    let values: Vec<u64> = (0..3 * COUNT).map(&mut draw).collect();
    on_every_device(|device| {
        let mut cases = cases(scalar, device);
        let is_for_floats = |op: Op| !op.row().types.contains(&Scalar::U32);
        cases.retain(|case| {
            scalar.is_half() || matches!(case.op, Op::Cvt | Op::Div | Op::Rem) || is_for_floats(case.op)
        });
        if cases.is_empty() {
            return Ok(());
        }
        loaded(device, &cases, 1, false, COUNT, |position, _, n| values[position * COUNT + n])
    });
}

macro_rules! suite {
    ($($module:ident: $scalar:ident $(, $extra:ident)*;)*) => {
        $(mod $module {
            use super::*;

            #[test]
            fn one_lane() {
                edge_pairs(Scalar::$scalar, 1, false);
            }

            #[test]
            fn narrow_vectors() {
                [2, 3, 4].into_iter().for_each(|width| edge_pairs(Scalar::$scalar, width, false));
            }

            #[test]
            fn wide_vectors() {
                [8, 16].into_iter().for_each(|width| edge_pairs(Scalar::$scalar, width, false));
            }

            #[test]
            fn as_literals() {
                literals(Scalar::$scalar);
            }

            $(suite!(@$extra $scalar);)*
        })*

        #[test]
        fn every_lane_type_has_a_suite() {
            assert_eq!(lane_types(), [$(Scalar::$scalar),*]);
        }
    };
    (@negated $scalar:ident) => {
        #[test]
        fn negated_sources() {
            edge_pairs(Scalar::$scalar, 2, true);
        }
    };
    (@swept $scalar:ident) => {
        #[test]
        fn many_values() {
            sweep(Scalar::$scalar);
        }
    };
}

suite! {
    on_u32: U32, negated;
    on_i32: I32, negated;
    on_u64: U64, negated;
    on_i64: I64, negated;
    on_f32: F32, negated, swept;
    on_f64: F64, negated, swept;
    on_bool: Bool;
    on_f16: F16, negated, swept;
    on_bf16: Bf16, negated, swept;
    on_f8e4m3: F8e4m3, swept;
    on_f8e5m2: F8e5m2, swept;
}
