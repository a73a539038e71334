//! Finding a kernel by the name that a user typed.

/// A kernel's name with the values of its `generics`, such as `gemm<f32, 16>`.
pub fn variant_name(name: &str, generics: &[(String, String)]) -> String {
    let values: Vec<_> = generics.iter().map(|(_, value)| value.as_str()).collect();
    if values.is_empty() { name.into() } else { format!("{name}<{}>", values.join(", ")) }
}

/// `name` without spaces, since `k<1,2>` and `k<1, 2>` are the same.
pub fn bare(name: &str) -> String {
    name.replace(' ', "")
}

/// Where `wanted` is in `names`, spaces aside. With no name there must be just one.
pub fn position(names: &[String], wanted: Option<&str>) -> Result<usize, String> {
    let is_wanted = |name: &str| wanted.is_none_or(|wanted| bare(wanted) == bare(name));
    let found: Vec<_> = (0..names.len()).filter(|&at| is_wanted(&names[at])).collect();
    let problem = match (&found[..], wanted) {
        (&[only], _) => return Ok(only),
        ([], Some(wanted)) => format!("there is no kernel `{wanted}`"),
        (_, Some(wanted)) => format!("several kernels are called `{wanted}`"),
        (_, None) => "a kernel must be named".into(),
    };
    Err(format!("{problem}; the kernels are `{}`", names.join("`, `")))
}
