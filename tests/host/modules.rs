//! Kernels that are compiled at run time.

use amdil::{Argument, Error, Module};

use crate::support::on_every_device;

const TEXT: &str = "fn scale<T in [f32, u32], const BY in [2, 3]>(x: &[T], y: &mut [T]) {
    LOAD(x) R0.x, GID.x  MUL R0.x, R0.x, BY  STORE(y) GID.x, R0.x
}
unsafe fn wild(x: &mut [u32]) { LOAD.unchecked(x) R0, 9  STORE(x) 0, R0.xyz }";

#[test]
fn a_variant_is_found_by_name_and_built_once() {
    let module = Module::compile(TEXT).unwrap();
    assert_eq!(module.names(), ["scale<f32, 2>", "scale<f32, 3>", "scale<u32, 2>", "scale<u32, 3>", "wild"]);
    assert!(module.warnings()[0].contains("`R0.w` is loaded but never read"));
    assert!(
        matches!(module.kernel("scale"), Err(Error::NoSuchKernel(list)) if list.contains("`scale<u32, 3>`, `wild`"))
    );
    on_every_device(|device| {
        let (x, mut y) = (device.upload(&[1u32, 2])?, device.zeros::<u32>(2)?);
        let mut launch = |name| {
            device.time(|| module.kernel(name)?.launch(device, &[2], &[Argument::read(&x), Argument::write(&mut y)]))
        };
        launch("scale<u32, 3>")?;
        assert!(launch("scale<u32,3>")?.1.build.is_zero());
        assert_eq!(y.to_vec()?, [3, 6]);
        Ok(())
    });
}

#[test]
fn a_variant_knows_its_generics_and_its_siblings() -> amdil::Result<()> {
    let (module, edited) = (Module::compile(TEXT)?, Module::compile(&TEXT.replace("MUL", "ADD"))?);
    let (kernel, variants) = (module.kernel("scale<u32, 2>")?, module.kernel("scale<f32, 3>")?.variants()?);
    assert_eq!((kernel.generic::<String>("T")?, kernel.generic::<usize>("BY")?), ("u32".into(), 2));
    for error in [kernel.generic::<usize>("T"), kernel.generic("N")].map(Result::unwrap_err) {
        assert!(error.to_string().contains("`scale<u32, 2>` has no generic"), "{error}");
    }
    assert_eq!(variants.iter().map(amdil::Kernel::variant_name).collect::<Vec<_>>(), module.names()[..4]);
    assert_eq!(module.kernel("wild")?.variants()?.len(), 1);
    assert_eq!(variants[2].fingerprint(), kernel.fingerprint());
    assert_ne!(variants[3].fingerprint(), kernel.fingerprint());
    assert_ne!(edited.kernel("scale<u32, 2>")?.fingerprint(), kernel.fingerprint());
    Ok(())
}

#[test]
fn a_launch_is_checked_when_it_is_called() {
    let (module, device) = (Module::compile(TEXT).unwrap(), amdil::Device::simulator());
    let (x, y) = (device.upload(&[1u32]).unwrap(), device.upload(&[1.0f32]).unwrap());
    let refusal = |name, arguments: &[Argument]| {
        module.kernel(name).unwrap().launch(&device, &[1], arguments).unwrap_err().to_string()
    };
    let [words, floats] = [Argument::read(&x), Argument::read(&y)];
    assert!(refusal("scale<u32, 2>", &[]).contains("it takes 2 arguments, not 0"));
    assert!(refusal("scale<u32, 2>", &[floats, words]).contains("`x` takes a buffer of `u32`, not a buffer of `f32`"));
    assert!(
        refusal("scale<u32, 2>", &[Argument::read(&x), Argument::read(&x)]).contains("`y` takes a writable buffer")
    );
    assert!(refusal("wild", &[Argument::read(&x)]).contains("`unsafe fn`"));
}

#[test]
fn every_error_has_its_line() {
    let message =
        Module::compile_files(&[("made.kernel", "fn a() { FOO }\nfn b() { BREAK }")]).unwrap_err().to_string();
    assert!(message.contains("--> made.kernel:1:10") && message.contains("--> made.kernel:2:10"), "{message}");
}

#[test]
fn an_error_names_its_own_file() {
    let error = |files: &[(&str, &str)]| Module::compile_files(files).unwrap_err().to_string();
    let message = error(&[("a", "DEF put(x) { STORE(x) 0, 1 }"), ("empty", ""), ("b", "\nfn k(x: &[u32]) { put(x) }")]);
    assert!(message.contains("--> a:1:20") && message.contains("--> b:2:19"), "{message}");
    assert!(error(&[("a", "fn k() {"), ("b", "}")]).contains("a:1:8"));
    assert!(error(&[]).contains("has no kernels"));
}

/// The allocations that this thread has made, as a count of its work that no other load on the machine can change.
mod work {
    #![expect(unsafe_code, reason = "an allocator cannot be written without it")]

    use std::alloc::{GlobalAlloc, Layout, System};
    use std::cell::Cell;

    thread_local!(static ALLOCATIONS: Cell<usize> = const { Cell::new(0) });

    struct Counting;

    #[global_allocator]
    static ALLOCATOR: Counting = Counting;

    // SAFETY: every request goes to the system's allocator as it came.
    unsafe impl GlobalAlloc for Counting {
        unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
            ALLOCATIONS.set(ALLOCATIONS.get() + 1);
            // SAFETY: the caller's promises are the same.
            unsafe { System.alloc(layout) }
        }

        unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
            // SAFETY: the caller's promises are the same.
            unsafe { System.alloc_zeroed(layout) }
        }

        unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
            // SAFETY: `pointer` came from the system's allocator.
            unsafe { System.dealloc(pointer, layout) }
        }
    }

    /// Ten times the `size` may take a little over ten times the work. A quadratic cost would take nearer a hundred.
    #[track_caller]
    pub fn assert_linear(task: impl Fn(usize)) {
        let [small, large] = [30, 300].map(|size| {
            let before = ALLOCATIONS.get();
            task(size);
            ALLOCATIONS.get() - before
        });
        assert!(small < large && large < 12 * small, "{small} allocations for 30, and {large} for 300");
    }
}

#[test]
fn the_work_for_all_kernels_grows_with_their_number() {
    work::assert_linear(|count| {
        let kernel = |n| format!("CONST C{n} = {n} fn k{n}<T in [u32, f32]>(x: &mut [T]) {{ STORE(x) 0, C{n} }}\n");
        let module = Module::compile(&(0..count).map(kernel).collect::<String>()).unwrap();
        assert_eq!(module.names().len(), 2 * count);
        for name in module.names() {
            let kernel = module.kernel(name).unwrap();
            assert_eq!(&kernel.variant_name(), name);
            assert_eq!(kernel.variants().unwrap().len(), 2);
        }
    });
}

#[test]
fn the_work_for_all_variants_grows_with_their_number() {
    let text = |count| format!("fn k<const N in {:?}>(x: &mut [u32]) {{ STORE(x) 0, N }}", Vec::from_iter(0..count));
    work::assert_linear(|count| {
        let module = Module::compile(&text(count)).unwrap();
        for n in 0..count {
            assert_eq!(module.kernel(&format!("k<{n}>")).unwrap().generic::<usize>("N").unwrap(), n);
        }
    });
    // A macro's kernel is checked alone, as this one is.
    work::assert_linear(|count| {
        let variants = amdil::Kernel::from_text("alone", &text(count), "k", 0).unwrap().variants().unwrap();
        assert_eq!(variants.len(), count);
        assert_eq!(variants[count - 1].generic::<usize>("N").unwrap(), count - 1);
    });
}

/// Tuning records are stored under it.
#[test]
fn a_fingerprint_covers_the_shared_items_and_then_the_kernel() -> amdil::Result<()> {
    amdil::kernel! {
        CONST USED = 1
        fn first(x: &mut [u32]) { STORE(x) 0, USED }
        CONST UNUSED = 2
        fn second() { }
    }
    let alone = |kernel| Module::compile(&format!("CONST USED = 1 CONST UNUSED = 2 {kernel}"));
    let first_alone = alone("fn first(x: &mut [u32]) { STORE(x) 0, USED }")?.kernel("first")?;
    assert_eq!(first_description()?.fingerprint(), first_alone.fingerprint());
    assert_eq!(second_description()?.fingerprint(), alone("fn second() { }")?.kernel("second")?.fingerprint());
    Ok(())
}

#[test]
fn one_variant_is_checked_alone() {
    let files =
        [("a", "DEF put(x, N) { STORE(x) 0, 6 / N }"), ("b", "fn k<const N in [0, 2]>(x: &mut [u32]) { put(x, N) }")];
    assert_eq!(amdil::Kernel::from_files(&files, "k< 2 >").unwrap().variant_name(), "k<2>");
    let error = |name| amdil::Kernel::from_files(&files, name).unwrap_err().to_string();
    assert!(error("k<0>").contains("a:1:"), "{}", error("k<0>"));
    for name in ["k", "k<3>", "other", ""] {
        assert!(error(name).contains(&format!("there is no kernel `{name}`")));
    }
}
