//! `amdil profile`.

use crate::{Folder, KERNEL};

const SCATTER: &str = "#[group(32)]\r\nfn k(x: &mut [u32]) {\r\n  WAVE_SCAN R0.x, 8u32\r\n  STORE(x) R0.x, 1\r\n}\r\n";

#[test]
fn it_prints_a_listing_with_the_worst_line_and_its_cure() {
    let folder = Folder::with(&[("a.kernel", SCATTER.as_bytes())]);
    let listing = folder.output("profile a.kernel --range 32 x=zeros:300 --target opencl-c --save x=x.npy");
    for part in
        ["12%", "emulated  WAVE_SCAN", "a.kernel:4: STORE(x) R0.x, 1\n    32 sectors where 4 would do\n    cure: "]
    {
        assert!(listing.contains(part), "{listing}");
    }
    assert!(folder.files().contains_key("x.npy"));
}

#[test]
fn its_json_has_a_sample_scaled_up() {
    let folder = Folder::with(&[("a.kernel", KERNEL.as_bytes())]);
    let json = folder.output("profile a.kernel --range 65536 x=zeros:65536 --sample 4 --json");
    let kernel = &json.parse::<serde_json::Value>().unwrap()["kernels"][0];
    assert_eq!([&kernel["groups_run"], &kernel["total"]["sectors"]], [4, 2 * 65536 / 8]);
    assert_eq!(kernel["lines"][0]["text"], "LOAD(x) R0.x, GID.x");
}

#[test]
fn it_refuses_a_fault_and_a_sample_that_would_be_saved() {
    let folder = Folder::with(&[("a.kernel", KERNEL.as_bytes())]);
    folder.refuses("profile a.kernel --range 9 x=zeros:8", "a.kernel:3");
    folder.refuses("profile a.kernel --range 8 x=zeros:8 --sample 1 --save x=x.npy", "cannot be used with");
    folder.refuses("profile a.kernel --range 8 x=zeros:8 --sm 80", "--target");
    let printing = Folder::with(&[("a.kernel", b"fn k() { PRINT \"hi\" }")]);
    printing.refuses("profile a.kernel --range 1 --json", "`PRINT`");
}
