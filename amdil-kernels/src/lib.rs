//! Ready kernels, written in amdil's language on its public interface.
#![forbid(unsafe_code)]

amdil::kernel! {
    /// y = a·x + y, on as many elements as the range says. A range longer than `x` or `y` is a fault.
    #[group(256)]
    pub fn axpy<T in [f32, f64]>(a: T, x: &[T], y: &mut [T]) {
        LOAD(x)  R0.x, GID.x
        LOAD(y)  R0.y, GID.x
        FMA      R0.y, a, R0.x, R0.y
        STORE(y) GID.x, R0.y
    }
}
