//! A profile as text: the source with its counts beside it, the totals, and the worst lines.

use std::fmt::{self, Display, Formatter};

use super::{KernelProfile, LineProfile, Profile};

/// No more findings are printed. The rest cost less.
const MOST_FINDINGS: usize = 5;
/// A line is indented by at most this much more than its file's least.
const DEEPEST_INDENT: u32 = 32;

impl Display for Profile {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let listings: Vec<_> = self.kernels.iter().map(KernelProfile::to_string).collect();
        f.write_str(&listings.join("\n"))
    }
}

fn counted(count: u64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// Its cells, but for its text. One that does not apply is empty.
fn cells(line: &LineProfile) -> [String; 7] {
    let counts = &line.counts;
    let only_if = |applies: bool, cell: String| if applies { cell } else { String::new() };
    let notes = [(line.is_checked, "checked"), (line.is_emulated, "emulated")];
    let notes: Vec<_> = notes.into_iter().filter_map(|(holds, note)| holds.then_some(note)).collect();
    [
        line.line.to_string(),
        counts.runs.to_string(),
        only_if(counts.runs > 0, format!("{:.1}", counts.active_lanes())),
        match counts.worst_conflict {
            0 => String::new(),
            1 => "none".into(),
            ways => format!("{ways}-way"),
        },
        only_if(counts.sectors > 0, counts.sectors.to_string()),
        only_if(
            counts.sectors > 0,
            format!("{:.0}%", 100.0 * counts.bytes_used as f64 / counts.bytes_fetched() as f64),
        ),
        notes.join(", "),
    ]
}

impl KernelProfile {
    fn write_lines(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let headings = ["line", "runs", "lanes", "conflicts", "sectors", "used", ""].map(String::from);
        let mut widths = headings.each_ref().map(String::len);
        for row in self.lines.iter().map(cells) {
            widths = std::array::from_fn(|column| widths[column].max(row[column].len()));
        }
        let padded = |row: [String; 7]| -> String {
            row.iter()
                .zip(widths)
                .filter(|&(_, width)| width > 0)
                .map(|(cell, width)| format!("{cell:>width$}  "))
                .collect()
        };
        for in_file in self.lines.chunk_by(|a, b| a.file == b.file) {
            writeln!(f, "{}{}", padded(headings.clone()), in_file[0].file)?;
            let margin = in_file.iter().map(|line| line.column).min().unwrap_or(1);
            for line in in_file {
                let indent = (line.column - margin).min(DEEPEST_INDENT) as usize;
                writeln!(f, "{}{:indent$}{}", padded(cells(line)), "", line.text)?;
            }
        }
        Ok(())
    }

    fn write_totals(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let total = self.total();
        writeln!(f, "buffers:    {} bytes fetched, {} used", total.bytes_fetched(), total.bytes_used)?;
        if total.lds_passes > 0 {
            writeln!(f, "LDS:        {} passes, {} of them for conflicts", total.lds_passes, total.bank_conflicts)?;
        }
        writeln!(f, "operations: {} on floats, {} on integers", total.float_operations, total.integer_operations)?;
        match total.operations_per_byte() {
            Some(ratio) => writeln!(f, "ratio:      {ratio:.2} float operations for each byte fetched"),
            None => Ok(()),
        }
    }
}

impl Display for KernelProfile {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.name, counted(self.groups, "group"))?;
        if self.launches > 1 {
            write!(f, " in {} launches", self.launches)?;
        }
        if self.groups_run < self.groups {
            write!(f, ", scaled up from the {} that ran", self.groups_run)?;
        }
        writeln!(f, "\n")?;
        self.write_lines(f)?;
        writeln!(f)?;
        self.write_totals(f)?;
        for finding in self.findings().into_iter().take(MOST_FINDINGS) {
            let LineProfile { file, line, text, .. } = finding.line;
            writeln!(f, "\n{file}:{line}: {text}\n    {finding}\n    cure: {}", finding.problem.cure())?;
        }
        Ok(())
    }
}
