//! What a product does to each element before it stores it, and the kernels that are made for that.

use std::collections::HashMap;

use amdil::{AsSlice, Kernel, Scalar, Slice};

use crate::error::{Result, require};

/// A function of one element.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Activation {
    /// max(x, 0). A NaN stays one.
    Relu,
    /// GELU, in its approximation by tanh.
    Gelu,
}

/// What [`gemm_with`](crate::Blas::gemm_with) does to each element of α·A·B + β·C, in the same launch.
///
/// It adds a bias or runs a `DEF` of yours, then applies an activation, and then scales. Each step is optional. All are
/// done in the type of the sums, before those are rounded to `C`.
#[derive(Clone, Copy, Debug)]
pub struct Epilogue<'a, C: Scalar> {
    pub(super) data: Option<Slice<'a, C>>,
    pub(super) own_text: Option<&'a str>,
    activation: Option<Activation>,
    pub(super) scale: f64,
}

impl<C: Scalar> Default for Epilogue<'_, C> {
    fn default() -> Self {
        Epilogue { data: None, own_text: None, activation: None, scale: 1.0 }
    }
}

impl<'a, C: Scalar> Epilogue<'a, C> {
    /// Adds `bias[j]` to each element of column `j`.
    pub fn bias(bias: &'a impl AsSlice<C>) -> Self {
        Epilogue { data: Some(bias.as_slice()), ..Epilogue::default() }
    }

    /// Runs the `DEF epilogue(S, value, row, column, data)` in `text`, which may have other `DEF`s and `CONST`s too.
    ///
    /// `value` is a lane of the type `S` of the sums, to be changed in place. `row` and `column` are `u32`s, and `data` is
    /// a `&[C]`. It may be run more than once for an element, and by part of a wave. The text is checked at its first use.
    pub fn custom(text: &'a str, data: &'a impl AsSlice<C>) -> Self {
        Epilogue { own_text: Some(text), ..Epilogue::bias(data) }
    }

    /// The same with an activation.
    #[must_use]
    pub fn activation(self, activation: Activation) -> Self {
        Epilogue { activation: Some(activation), ..self }
    }

    /// The same with a factor at the end.
    #[must_use]
    pub fn scale(self, scale: f64) -> Self {
        Epilogue { scale, ..self }
    }

    pub(super) fn require_fits(&self, columns: usize) -> Result<()> {
        let Some(bias) = self.data.filter(|_| self.own_text.is_none()) else { return Ok(()) };
        require(bias.len() == columns, || format!("C has {columns} columns, and the bias {} elements", bias.len()))
    }
}

/// An epilogue, for a kernel that makes a part of the caller's C or of its transpose.
#[derive(Clone, Copy)]
pub(super) struct Placed<'a, C: Scalar> {
    pub epilogue: Epilogue<'a, C>,
    pub is_transposed: bool,
    pub origin: [u32; 2],
}

impl<C: Scalar> Placed<'_, C> {
    /// What stands in for `no_epilogue.kernel`.
    fn text(&self) -> String {
        let Epilogue { own_text, data, scale, .. } = self.epilogue;
        let first = if own_text.is_some() { "epilogue(S, value, row, column, data)" } else { "" };
        let second = match self.epilogue.activation {
            Some(Activation::Relu) => "relu_step(value)",
            Some(Activation::Gelu) => "gelu_step(value)",
            None => "",
        };
        format!(
            "CONST HAS_EPILOGUE = true\nCONST HAS_BIAS = {}\nCONST HAS_SCALE = {}\nCONST IS_TRANSPOSED = {}\n\
             DEF whole_epilogue(S, value, row, column, data) {{ {first} {second} }}",
            own_text.is_none() && data.is_some(),
            scale != 1.0,
            self.is_transposed
        )
    }
}

/// The names and the texts of a block's files, but for `no_epilogue.kernel`.
pub(super) type Files = &'static [(&'static str, &'static str)];

/// Includes a block of kernels that have no epilogue, and keeps its texts as `FILES` for making those that have one.
macro_rules! include_products {
    ($plain:tt, $($file:tt),*) => {
        amdil::include_kernel!($plain, $($file),*);
        pub(super) const FILES: $crate::gemm::epilogue::Files = &[$(($file, include_str!($file))),*];
    };
}

pub(super) use include_products;

/// The kernels with epilogues so far: by the name of the plain one, amdil's text, and the user's.
#[derive(Default)]
pub(crate) struct Fused(HashMap<[String; 3], Kernel>);

impl Fused {
    /// `plain`, which is from `files`, with this `epilogue`.
    pub(super) fn kernel<C: Scalar>(
        &mut self,
        plain: &'static Kernel,
        files: Files,
        epilogue: Option<&Placed<C>>,
    ) -> Result<&Kernel> {
        let Some(placed) = epilogue else { return Ok(plain) };
        let key = [plain.variant_name(), placed.text(), placed.epilogue.own_text.unwrap_or_default().to_owned()];
        if !self.0.contains_key(&key) {
            let [name, steps, own] = &key;
            let added =
                [("epilogues.kernel", include_str!("epilogues.kernel")), ("<steps>", steps), ("<epilogue>", own)];
            let kernel = Kernel::from_files(&[files, &added].concat(), name)?;
            self.0.insert(key.clone(), kernel);
        }
        Ok(&self.0[&key])
    }
}
