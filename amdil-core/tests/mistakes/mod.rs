//! Judging a mistake beside its twin.

use amdil_core::check::check;
use amdil_core::source::Source;

pub const HEAD: &str = "fn k(n: u32, a: f32, x: &[f32], v: &[f32x4], y: &mut [u32], #[write_only] w: &mut [u32]) {\n";

/// Each error's tokens, and its whole rendering.
pub fn errors(text: &str) -> Vec<(String, String)> {
    let source = Source::from_text("test.kernel", text).unwrap();
    check(&source).errors.iter().map(|error| (source.spelling(error.span), error.render(&source))).collect()
}

/// `case` has `«wrong|right»` where the twins differ. `at` is what the error underlines, and `says` is part of it.
#[track_caller]
pub fn mistake(case: &str, at: &str, says: &str) {
    let [wrong, right] = [0, 1].map(|side| {
        let pieces = case.split(['«', '»']).enumerate();
        let text: String =
            pieces.map(|(n, piece)| if n % 2 == 0 { piece } else { piece.split('|').nth(side).unwrap() }).collect();
        errors(&if text.contains("fn ") { text } else { format!("{HEAD}{text}\n}}") })
    });
    assert!(wrong.len() == 1 && wrong[0].0 == at && wrong[0].1.contains(says), "{case}\n{wrong:#?}");
    assert!(right.is_empty(), "{case}\n{right:#?}");
}
