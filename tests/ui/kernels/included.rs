amdil::include_kernel!("wrong.kernel");

fn main() {}
