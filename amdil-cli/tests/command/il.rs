//! IL with no metadata, and `lift`.

use crate::{Folder, KERNEL, npy};

/// It writes the sum of each pixel's channels, as the hardware would read them.
const BRIGHTNESS: &[u8] = b"il_ps_2_0
dcl_input_position_interp(linear_noperspective) v0.xy__
dcl_resource_id(0)_type(2d,unnorm)
dcl_output_generic o0
sample_resource(0)_sampler(0) r0, v0.xy
dp4 o0, r0, r0.1111
end
";

fn folder() -> Folder {
    let pixels = npy("|u1", false, "1, 2, 4", &[255, 0, 0, 255, 0, 51, 0, 0]);
    Folder::with(&[("a.il", BRIGHTNESS), ("a.npy", &pixels), ("a.kernel", KERNEL.as_bytes())])
}

#[test]
fn il_and_the_source_that_is_lifted_from_it_run_alike() {
    let (folder, types) = (folder(), "--types i0=UNORM8x4,o0=f32");
    assert_eq!(folder.output(&format!("lift a.il {types} -o b.kernel")), "");
    assert_eq!(folder.output(&format!("lift a.il {types}")).as_bytes(), folder.files()["b.kernel"]);
    for program in [&format!("a.il {types}"), "b.kernel"] {
        let output = folder.output(&format!("run {program} --range 2,1 i0=a.npy o0=zeros:1x2"));
        assert!(output.ends_with("o0 = [2.0, 0.2]\n"), "{output}");
    }
}

#[test]
fn a_binary_is_lifted_and_source_is_not() {
    let folder = folder();
    folder.output("emit a.kernel --target amd-il --binary -o a.bin");
    assert!(folder.output("lift a.bin").contains("fn bump(\n    x: &mut [u32],\n    x_start: u32,"));
    folder.refuses("lift a.kernel -o a.il", "takes a `.il` file or an AMD binary");
}

#[test]
fn a_type_that_is_wrong_says_why() {
    let folder = folder();
    folder.refuses("check a.il --types i0", "write a name, `=` and a type");
    folder.refuses("check a.il --types i0=float", "`float` is not a type");
    folder.refuses("check a.il --types i1=f32", "`i1`, which is no buffer or image");
    folder.refuses("check a.kernel --types x=f32", "declares the types of its own parameters");
}
