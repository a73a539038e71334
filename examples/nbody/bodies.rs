//! The kernel, and the same step in `f64`.

amdil::include_kernel!("bodies.kernel");

pub const SETTINGS: Settings = Settings { time: 0.25, softening: 0.01 };

pub fn random_bodies(count: usize) -> Vec<Body> {
    let mut random = fastrand::Rng::with_seed(1);
    let body = |id| {
        let [position, velocity] = [0; 2].map(|_| [0; 3].map(|_| random.f32() - 0.5));
        Body { position, mass: random.f32() / count as f32, velocity, id }
    };
    (0..count as u32).map(body).collect()
}

/// Whether `found` is `own`, which is one of `all`, a step later.
pub fn has_moved(found: Body, own: Body, all: &[Body]) -> bool {
    let time = f64::from(SETTINGS.time);
    let mut velocity = own.velocity.map(f64::from);
    for other in all {
        let apart = [0, 1, 2].map(|axis| f64::from(other.position[axis]) - f64::from(own.position[axis]));
        let square = apart.iter().map(|distance| distance * distance).sum::<f64>() + f64::from(SETTINGS.softening);
        for axis in 0..3 {
            velocity[axis] += time * f64::from(other.mass) * apart[axis] / (square * square.sqrt());
        }
    }
    let is_near = |found: f32, exact: f64| (f64::from(found) - exact).abs() < 1e-4;
    let is_right = |axis: usize| {
        let position = f64::from(own.position[axis]) + time * velocity[axis];
        is_near(found.velocity[axis], velocity[axis]) && is_near(found.position[axis], position)
    };
    (found.id, found.mass) == (own.id, own.mass) && (0..3).all(is_right)
}
