//! What goes to the `log` crate.

use std::sync::Mutex;

use amdil::{Device, DeviceKind};

struct Kept(Mutex<Vec<String>>);

impl log::Log for Kept {
    fn enabled(&self, _: &log::Metadata) -> bool {
        true
    }

    fn log(&self, record: &log::Record) {
        if std::thread::current().name().is_some_and(|test| test.starts_with("logging::")) {
            self.0.lock().unwrap().push(format!("{} {} {}", record.level(), record.target(), record.args()));
        }
    }

    fn flush(&self) {}
}

struct Printer;

impl log::Log for Printer {
    fn enabled(&self, _: &log::Metadata) -> bool {
        true
    }

    fn log(&self, record: &log::Record) {
        println!("{} {}", record.level(), record.args());
    }

    fn flush(&self) {}
}

/// For a child, whose parent reads what it prints.
pub fn print_warnings() {
    log::set_logger(&Printer).unwrap();
    log::set_max_level(log::LevelFilter::Warn);
}

amdil::kernel! {
    fn fill<const VALUE in [7]>(x: &mut [u32]) { STORE(x) GID.x, VALUE }
}

#[test]
fn a_choice_a_build_and_each_launch_are_events() -> amdil::Result<()> {
    static KEPT: Kept = Kept(Mutex::new(Vec::new()));
    log::set_logger(&KEPT).unwrap();
    log::set_max_level(log::LevelFilter::Trace);
    let device = Device::best()?;
    let (mut x, name) = (device.zeros(3)?, device.name());
    fill::<7>(&device, 3, &mut x)?;
    fill::<7>(&device, 2, &mut x)?;
    let mut expected = vec![
        format!("INFO amdil opened {device:?}"),
        format!("TRACE amdil launching `fill<7>` on [3] work-items of {name}"),
        format!("DEBUG amdil built `fill<7>` for {name} as "),
        format!("TRACE amdil launching `fill<7>` on [2] work-items of {name}"),
    ];
    expected.retain(|line| device.kind() != DeviceKind::Simulator || !line.contains("built"));
    let mut lines = KEPT.0.lock().unwrap().clone();
    lines.retain(|line| !["no OpenCL driver", "no CUDA device", "no Vulkan device"].iter().any(|it| line.contains(it)));
    assert!(
        lines.len() == expected.len() && lines.iter().zip(&expected).all(|(it, start)| it.starts_with(start)),
        "{lines:#?}"
    );
    Ok(())
}
