//! A kernel's generics, group and parameters: all that its launcher needs, judged apart from its body.

use std::collections::HashSet;

use super::expander::{Expander, Outcome, Reported};
use super::values::Value;
use crate::constant::{Constant, Number};
use crate::ir::{Input, Parameter, Passing, Program, RegisterId, Role, Space};
use crate::limits;
use crate::shape::{Shape, alignment_unit};
use crate::syntax::{self, Expr, KernelItem, Name};
use crate::types::{Scalar, Type};

const DEFAULT_GROUP: u32 = 64;
/// It suits every instruction, so that the first error has no echo.
const GROUP_AFTER_ERROR: [u32; 3] = [128, 1, 1];

/// The Rust type of an exported or generic constant.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ExportType {
    /// `usize`.
    Usize,
    /// `isize`.
    Isize,
    /// A type that kernels have too.
    Scalar(Scalar),
}

/// What a launcher is generic over, and what it takes.
#[derive(Debug)]
pub struct Signature {
    /// The generics in order.
    pub generics: Vec<Generic>,
    /// The type of each parameter's value or element.
    pub parameters: Vec<ParameterType>,
    /// How many axes a launch names.
    pub dimensions: usize,
    /// Whether a launch names none, since the kernel is `#[resident]`.
    pub is_resident: bool,
}

/// One generic of a kernel.
#[derive(Debug)]
pub struct Generic {
    /// Its name.
    pub name: String,
    /// Its list.
    pub values: GenericValues,
}

/// The values that a generic lists.
#[derive(Debug)]
pub enum GenericValues {
    /// Lanes or vectors.
    Types(Vec<Type>),
    /// Integers or `bool`s.
    Constants(ExportType, Vec<Constant>),
}

/// Something that is the same in every variant, or is one of the generics.
#[derive(Clone, Copy, Debug)]
pub enum Generically<T> {
    /// The same in every variant.
    Fixed(T),
    /// The generic at this position.
    Generic(usize),
}

/// A parameter's type in a form that Rust can write for all variants at once.
#[derive(Clone, Debug)]
pub struct ParameterType {
    /// The name of the struct that it is, as the kernel spells that. If it is set, the rest means nothing.
    pub record: Option<String>,
    /// The type, or that of each lane if `lanes` is set.
    pub base: Generically<Type>,
    /// The length of the array around `base`.
    pub lanes: Option<Generically<usize>>,
}

impl Generic {
    fn len(&self) -> usize {
        match &self.values {
            GenericValues::Types(types) => types.len(),
            GenericValues::Constants(_, constants) => constants.len(),
        }
    }

    /// The value at `position` in its list, as Rust and kernels write it.
    pub fn spelling(&self, position: usize) -> String {
        match &self.values {
            GenericValues::Types(types) => types[position].to_string(),
            GenericValues::Constants(_, constants) => constants[position].to_string(),
        }
    }
}

impl std::fmt::Display for Generic {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} in [{}]", self.name, (0..self.len()).map(|at| self.spelling(at)).collect::<Vec<_>>().join(", "))
    }
}

impl Signature {
    /// The number of combinations of generic values.
    pub fn variants(&self) -> usize {
        self.generics.iter().fold(1, |count, generic| count.saturating_mul(generic.len()))
    }

    /// Each generic, and the position in its list of the value that it has in `variant`.
    pub fn choices(&self, variant: usize) -> impl Iterator<Item = (&Generic, usize)> {
        let mut stride = self.variants();
        self.generics.iter().map(move |generic| {
            stride /= generic.len();
            (generic, variant / stride % generic.len())
        })
    }

    /// The name of each generic, and its value in `variant`.
    pub fn values(&self, variant: usize) -> Vec<(String, String)> {
        self.choices(variant).map(|(generic, at)| (generic.name.clone(), generic.spelling(at))).collect()
    }

    /// The ending that says which variant a message is about.
    pub fn describe_variant(&self, variant: usize) -> String {
        let choices: Vec<_> = self.values(variant).iter().map(|(name, value)| format!("{name} = {value}")).collect();
        if choices.is_empty() { String::new() } else { format!(" (with {})", choices.join(", ")) }
    }
}

impl<'m> Expander<'m, '_> {
    pub fn export_type(&mut self, ty: Name) -> Outcome<ExportType> {
        Ok(match self.pointer_sized(ty) {
            Some(Scalar::U64) => ExportType::Usize,
            Some(_) => ExportType::Isize,
            None => ExportType::Scalar(self.scalar_named(ty)?),
        })
    }

    /// The signature less its parameters, which is all that the expansion of one variant needs.
    pub fn outline(&mut self, item: &'m KernelItem<'m>) -> Outcome<Signature> {
        let generics: Vec<_> = item.generics.iter().map(|generic| self.generic(generic)).collect();
        let dimensions = item.group.as_ref().map_or(1, Vec::len);
        let signature = Signature {
            generics: generics.into_iter().collect::<Outcome<_>>()?,
            parameters: Vec::new(),
            dimensions,
            is_resident: item.is_resident,
        };
        if let Some(second) = item.group.as_ref().and_then(|sizes| sizes.get(1)).filter(|_| item.is_resident) {
            _ = self.fail::<()>(second.span, "the group of a `#[resident]` kernel has one dimension");
        }
        if signature.variants() > limits::VARIANTS {
            return self.fail(item.name.span, format!("the generics have more than {} combinations", limits::VARIANTS));
        }
        if let Some(extra) = item.parameters.get(limits::PARAMETERS) {
            return self.fail(extra.name.span, format!("a kernel has at most {} parameters", limits::PARAMETERS));
        }
        Ok(signature)
    }

    /// The whole signature. Finding its parameters' types takes a look at every variant.
    pub fn signature(mut self, item: &'m KernelItem<'m>) -> Outcome<Signature> {
        let mut signature = self.outline(item)?;
        let mut types = vec![Vec::new(); item.parameters.len()];
        for variant in 0..signature.variants() {
            let parameters = self.scoped_on_this_level(|this| this.header(item, &signature, variant))?;
            types.iter_mut().zip(parameters).for_each(|(types, parameter)| types.push(parameter.ty));
        }
        self.variant.clear();
        for (parameter, types) in item.parameters.iter().zip(&types) {
            let ty = self.parameter_type(&parameter.ty, types, &signature)?;
            signature.parameters.push(ty);
        }
        Ok(signature)
    }

    fn generic(&mut self, generic: &'m syntax::Generic<'m>) -> Outcome<Generic> {
        let (name, values, spans): (_, _, Vec<_>) = match generic {
            syntax::Generic::Type { name, values } => {
                let types = values.iter().map(|ty| self.vector_type(ty)).collect::<Outcome<_>>()?;
                (name, GenericValues::Types(types), values.iter().map(|ty| ty.span).collect())
            }
            syntax::Generic::Const { name, ty, values } => {
                (name, self.generic_constants(*name, *ty, values)?, values.iter().map(|value| value.span).collect())
            }
        };
        let generic = Generic { name: name.text.to_owned(), values };
        let mut seen = HashSet::new();
        match (0..generic.len()).find(|&at| !seen.insert(generic.spelling(at))) {
            Some(at) => self.fail(spans[at], format!("`{}` is listed twice", generic.spelling(at))),
            None if spans.is_empty() => self.fail(name.span, format!("`{}` lists no values", name.text)),
            None => Ok(generic),
        }
    }

    fn generic_constants(&mut self, name: Name, ty: Option<Name>, values: &'m [Expr<'m>]) -> Outcome<GenericValues> {
        let constants = values.iter().map(|value| self.constant(value)).collect::<Outcome<Vec<_>>>()?;
        let any_negative = constants.iter().any(|constant| matches!(constant.number, Number::Integer(..0)));
        let inferred = constants.iter().find_map(|constant| constant.ty).map(Scalar::name);
        let ty = ty.unwrap_or(Name { text: inferred.unwrap_or(if any_negative { "isize" } else { "usize" }), ..name });
        let rust_type = self.export_type(ty)?;
        let mut listed = Vec::new();
        for (constant, expr) in constants.into_iter().zip(values) {
            let typed = self.ascribe(constant, ty, expr.span)?;
            if matches!(typed.number, Number::Float(..)) {
                return self.fail(expr.span, "a const generic is an integer or a `bool`, as in Rust");
            }
            listed.push(typed);
        }
        Ok(GenericValues::Constants(rust_type, listed))
    }

    /// Finds how Rust can write a type that is `types[variant]` in each variant.
    fn parameter_type(
        &mut self,
        written: &syntax::TypeExpr,
        types: &[Type],
        signature: &Signature,
    ) -> Outcome<ParameterType> {
        let position = |name: &str| signature.generics.iter().position(|generic| generic.name == name);
        let base = position(written.base.text).map(Generically::Generic);
        let Some(length) = written.lengths.first() else {
            let record =
                self.struct_named(written.base).filter(|_| base.is_none()).map(|_| written.base.text.to_owned());
            return Ok(ParameterType { record, base: base.unwrap_or(Generically::Fixed(types[0])), lanes: None });
        };
        let lanes = match length.kind {
            syntax::ExprKind::Name(name) => position(name)
                .filter(|&at| matches!(signature.generics[at].values, GenericValues::Constants(ExportType::Usize, _))),
            _ => None,
        };
        let lanes = match lanes {
            Some(at) => Generically::Generic(at),
            None if types.iter().all(|ty| ty.lanes == types[0].lanes) => Generically::Fixed(types[0].lanes),
            None => {
                return self.fail(length.span, "a parameter's length is a constant or one `usize` generic, as in Rust");
            }
        };
        Ok(ParameterType {
            record: None,
            base: base.unwrap_or(Generically::Fixed(types[0].scalar.into())),
            lanes: Some(lanes),
        })
    }

    /// Brings one variant's generics and parameters into scope.
    fn header(&mut self, item: &'m KernelItem<'m>, signature: &Signature, variant: usize) -> Outcome<Vec<Parameter>> {
        self.variant = signature.describe_variant(variant);
        for (written, (generic, at)) in item.generics.iter().zip(signature.choices(variant)) {
            let (syntax::Generic::Type { name, .. } | syntax::Generic::Const { name, .. }) = written;
            self.declare(
                *name,
                match &generic.values {
                    GenericValues::Types(types) => Value::Type(types[at]),
                    GenericValues::Constants(_, constants) => Value::Constant(constants[at]),
                },
            );
        }
        let element = |parameter: &'m syntax::Parameter<'m>| match self.struct_named(parameter.ty.base) {
            Some(own)
                if parameter.ty.lengths.is_empty() && !parameter.passing.is_image() && !parameter.passing.is_view() =>
            {
                Ok((alignment_unit(own.bytes), Some(own)))
            }
            _ => self.vector_type(&parameter.ty).map(|ty| (ty, None)),
        };
        let types: Vec<_> = item.parameters.iter().map(element).collect();
        let mut parameters = Vec::new();
        for (position, (&syntax::Parameter { name, passing, ty: ref written }, ty)) in
            item.parameters.iter().zip(types).enumerate()
        {
            let Ok((ty, record)) = ty else {
                self.lacks_a_buffer |= passing != Passing::Value;
                self.declare(name, Value::Spoiled);
                continue;
            };
            let value = if let Some(own) = record.clone() {
                let field = |offset| Role::Input(Input::Field(position, offset));
                match passing {
                    Passing::Value => self.compound(name, &Shape::Struct(own), field)?,
                    _ => self.add_records(name, own, Space::Buffer(passing), None),
                }
            } else if passing == Passing::Value {
                _ = self.require_lane(ty.scalar, written.span);
                let lanes = Type::new(ty.scalar.lane(), ty.lanes);
                self.program.add_register(name.text.to_owned(), lanes, Role::Input(Input::Value(position))).into()
            } else if passing.is_image() {
                if !matches!(ty.lanes, 1 | 4) || !matches!(ty.scalar.lane(), Scalar::U32 | Scalar::I32 | Scalar::F32) {
                    _ = self.fail::<()>(
                        written.span,
                        "a pixel has one or four lanes of `f32`, or of integers of up to 32 bits",
                    );
                }
                self.add_slot(name, ty, Space::Image(passing))
            } else {
                if passing.is_view() && (ty.lanes > 1 || ty.scalar == Scalar::Bool) {
                    _ = self.fail::<()>(written.span, format!("a `TileView` holds single numbers, not `{ty}`"));
                }
                self.add_slot(name, ty, Space::Buffer(passing))
            };
            self.declare(name, value);
            parameters.push(Parameter { name: name.text.to_owned(), passing, ty, record });
        }
        if parameters.len() < item.parameters.len() {
            // There will be no variant to expand, so the body's own errors are found here.
            (self.program.is_unsafe, self.program.is_resident) = (item.is_unsafe, item.is_resident);
            self.program.group = GROUP_AFTER_ERROR;
            self.nested(&item.body);
            return Err(Reported);
        }
        Ok(parameters)
    }

    fn group(&mut self, sizes: &'m [Expr<'m>]) -> Outcome<[u32; 3]> {
        let mut group = [1; 3];
        for (axis, expr) in group.iter_mut().zip(sizes) {
            *axis = self.integer(expr)?.clamp(0, i128::from(limits::GROUP_SIZE) + 1) as u32;
        }
        if !(1..=limits::GROUP_SIZE).contains(&group.iter().product()) {
            let span = sizes.first().zip(sizes.last()).map(|(first, last)| first.span.to(last.span)).ok_or(Reported)?;
            return self.fail(span, format!("a group has from 1 to {} work-items", limits::GROUP_SIZE));
        }
        Ok(group)
    }

    fn max_registers(&mut self, count: &'m Expr<'m>) -> Outcome<u32> {
        match self.integer(count)? {
            count @ 24..=255 => Ok(count as u32),
            _ => self.fail(count.span, "`#[max_registers]` is from 24 to 255"),
        }
    }

    /// The IR of one variant, and the registers whose writes may be missing from it because of errors.
    pub fn kernel(
        mut self,
        item: &'m KernelItem<'m>,
        signature: &Signature,
        variant: usize,
    ) -> Option<(Program, HashSet<RegisterId>)> {
        self.program.parameters = self.header(item, signature, variant).ok()?;
        self.program.max_registers = item.max_registers.as_ref().and_then(|count| self.max_registers(count).ok());
        let group = item.group.as_ref().map(|sizes| self.group(sizes).unwrap_or(GROUP_AFTER_ERROR));
        self.program.group = group.unwrap_or([DEFAULT_GROUP, 1, 1]);
        (self.program.is_unsafe, self.program.is_resident) = (item.is_unsafe, item.is_resident);
        let body = self.captured(|this| this.nested(&item.body));
        self.finish_roles();
        self.spoiled.extend(&self.numbered.spoiled);
        let (name, dimensions) = (item.name.text.to_owned(), signature.dimensions);
        (self.program.generics, self.program.variants) = (signature.values(variant), signature.variants());
        (!self.abandoned).then_some((Program { name, dimensions, body, ..self.program }, self.spoiled))
    }
}
