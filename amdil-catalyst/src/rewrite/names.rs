//! What source calls each parameter, slot and view of a register. A name in IL's metadata may be any text.

use std::collections::{HashMap, HashSet};

use amdil_core::ir::{Input, Lanes, Passing, Program, RegisterId, Role};
use amdil_core::syntax;
use amdil_core::types::{Scalar, Type, lane_letter};

/// A register as one type sees it.
type View = (RegisterId, Scalar);

pub(super) struct Names<'a> {
    program: &'a Program,
    pub kernel: String,
    pub parameters: Vec<String>,
    pub slots: Vec<String>,
    /// The name of each view, and how many lanes it has.
    views: HashMap<View, (String, usize)>,
    /// Those that source must declare, in the order of their first use.
    pub declared: Vec<(String, Type)>,
}

/// Hands out identifiers.
#[derive(Default)]
struct Taken {
    names: HashSet<String>,
    /// How many times each stem has been asked for.
    counts: HashMap<String, usize>,
}

impl Taken {
    /// One that is new, and as like `wanted` as it can be.
    fn fresh(&mut self, wanted: &str) -> String {
        const LONGEST: usize = 64;
        let words = wanted.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
        let mut stem = words.collect::<Vec<_>>().join("_");
        stem.truncate(LONGEST);
        if !stem.starts_with(|c: char| c.is_ascii_alphabetic()) {
            stem.insert(0, 'n');
        }
        // Rust keeps these for itself, and a launcher called `main` would be taken for the program's start.
        if syntax::has_meaning(&stem) || ["main", "self", "Self", "super", "crate"].contains(&stem.as_str()) {
            stem.push('_');
        }
        let count = self.counts.entry(stem.clone()).or_default();
        loop {
            *count += 1;
            let name = if *count == 1 { stem.clone() } else { format!("{stem}_{count}") };
            if self.names.insert(name.clone()) {
                return name;
            }
        }
    }
}

impl<'a> Names<'a> {
    /// `used` has every lane that the source will name.
    pub fn new(program: &'a Program, used: &[Lanes]) -> Names<'a> {
        let mut taken = Taken::default();
        let parameters: Vec<_> = program.parameters.iter().map(|parameter| taken.fresh(&parameter.name)).collect();
        let of_slots = program.parameters.iter().zip(&parameters).filter(|(it, _)| it.passing != Passing::Value);
        let mut slots: Vec<_> = of_slots.map(|(_, name)| name.clone()).collect();
        for slot in &program.slots[slots.len()..] {
            slots.push(taken.fresh(&slot.name.to_lowercase().replace("lds", "local")));
        }
        let kernel = Taken::default().fresh(&program.name);
        let mut names = Names { program, kernel, parameters, slots, views: HashMap::new(), declared: Vec::new() };
        names.name_inputs();
        names.name_variables(used, &mut taken);
        names
    }

    fn name_inputs(&mut self) {
        for (lanes, input) in self.program.inputs() {
            let name = match input {
                Input::Value(position) => self.parameters[position].clone(),
                Input::Len(slot) => format!("{}.len", self.slots[slot.0]),
                Input::Size(slot) => self.slots[slot.0].clone(),
                _ => self.program.registers[lanes.register.0].name.clone(),
            };
            self.views.insert((lanes.register, lanes.scalar), (name, lanes.picks.len()));
        }
    }

    fn name_variables(&mut self, used: &[Lanes], taken: &mut Taken) {
        let (mut order, mut widths, mut types) = (Vec::new(), HashMap::new(), HashMap::<_, usize>::new());
        for lanes in used.iter().filter(|lanes| !self.views.contains_key(&(lanes.register, lanes.scalar))) {
            let width = widths.entry((lanes.register, lanes.scalar)).or_insert_with(|| {
                order.push((lanes.register, lanes.scalar));
                *types.entry(lanes.register).or_default() += 1;
                1
            });
            *width = lanes.picks.iter().fold(*width, |width, &lane| (usize::from(lane) + 1).max(width));
        }
        let mut temporaries = HashMap::new();
        for view @ (id, scalar) in order {
            let (register, count) = (&self.program.registers[id.0], temporaries.len());
            let stem = match register.name.is_empty() {
                true => format!("t{}", temporaries.entry(id).or_insert(count)),
                false => register.name.clone(),
            };
            let is_one_of_several =
                matches!(register.role, Role::Input(_)) || (types[&id] > 1 && scalar != Scalar::U32);
            let name = taken.fresh(&if is_one_of_several { format!("{stem}_{scalar}") } else { stem });
            let width = widths[&view].next_power_of_two();
            self.declared.push((name.clone(), Type::new(scalar, width)));
            self.views.insert(view, (name, width));
        }
    }

    /// Such as `r1`, `r1.xz` or `picture.width`.
    pub fn of(&self, lanes: Lanes) -> String {
        let (name, width) = &self.views[&(lanes.register, lanes.scalar)];
        let picks = lanes.picks.iter().map(|&lane| usize::from(lane));
        match self.program.registers[lanes.register.0].role {
            Role::Input(Input::Size(_)) => format!("{name}.{}", ["width", "height"][usize::from(lanes.picks[0])]),
            _ if picks.clone().eq(0..*width) => name.clone(),
            _ if lanes.picks[0] >= 4 => format!("{name}[{}]", lanes.picks[0]),
            _ => format!("{name}.{}", String::from_iter(picks.map(lane_letter))),
        }
    }
}
