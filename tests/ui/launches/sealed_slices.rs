struct Alias<'a>(&'a amdil::Buffer<f32>);

impl amdil::AsSlice<f32> for Alias<'_> {
    fn as_slice(&self) -> amdil::Slice<'_, f32> {
        self.0.as_slice()
    }
}

fn main() {}
