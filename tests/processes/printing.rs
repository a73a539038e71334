//! `PRINT`, whose lines are the same on every device.

use amdil::kernel;

use crate::in_child;
use crate::support::on_every_device;

kernel! {
    #[group(2, 1)]
    fn report(a: f32, wide: i64x2) {
        FOR i IN 0..2 { PRINT "{} round {}", GID.xy, i }
        IF GID.x == 2 && GID.y == 1 {
            REG flags: boolx2, half: f16, long: f64x8
            VECLT flags, wide, 0
            CVT.f16 half, a
            VECMOV long, 0.1
            PRINT "{} {:?} {:x} {} {} {} {} {}", a, -a, a, wide, flags, half, long, -5
            PRINT "%s %n \"quoted\" */ \\ {{größe}} ??/\t\u{1f600} \
                   joined"
            PRINT r#"raw "\n" {}"#, 1u64 << 63
        }
    }

    fn flood() {
        FOR i IN 0..1000 { PRINT "line {}", i }
    }
}

/// What each device printed in the child test `name`.
fn outputs(name: &str) -> Vec<String> {
    let output = in_child(name, &[]);
    let outputs: Vec<_> =
        output.split("begin\n").skip(1).map(|part| part.split("end\n").next().unwrap().to_owned()).collect();
    assert_eq!(outputs.len(), output.matches(", route ").count(), "{output}");
    outputs
}

#[test]
#[ignore = "another test runs it in a child process"]
fn print_report() {
    on_every_device(|device| {
        println!("begin");
        report(device, [3, 2], 2.0, [i64::MIN, 7])?;
        // More launches than the device keeps logs for, on a device that is only dropped.
        let other = device.with_route(device.route())?;
        device.finish()?;
        (0..70).try_for_each(|_| report(&other, [1, 1], 0.0, [0; 2]).map(drop))?;
        drop(other);
        println!("end");
        Ok(())
    });
}

#[test]
fn lines_come_by_launch_then_by_work_item_and_text_stays_text() {
    let rounds = |x, y| format!("[{x}, {y}] round 0\n[{x}, {y}] round 1\n");
    let expected = (0..6).map(|item| rounds(item % 3, item / 3)).collect::<String>()
        + "2 -2.0 40000000 [-9223372036854775808, 7] [true, false] 2 [0.1, 0.1, 0.1, 0.1, 0.1, 0.1, 0.1, 0.1] -5\n"
        + "%s %n \"quoted\" */ \\ {größe} ??/\t\u{1f600} joined\n"
        + "raw \"\\n\" 9223372036854775808\n"
        + &rounds(0, 0).repeat(70);
    outputs("printing::print_report").into_iter().for_each(|output| assert_eq!(output, expected));
}

#[test]
#[ignore = "another test runs it in a child process"]
fn print_flood() {
    on_every_device(|device| {
        println!("begin");
        flood(device, 64)?.wait()?;
        println!("end");
        Ok(())
    });
}

#[test]
fn too_much_output_is_cut_and_says_so() {
    for output in outputs("printing::print_flood") {
        let (lines, notice) = output.trim_end().rsplit_once('\n').unwrap();
        assert_eq!(lines.lines().filter(|line| line.starts_with("line ")).count(), (1 << 18) / 5);
        assert!(notice.contains("some lines are missing"));
    }
}
