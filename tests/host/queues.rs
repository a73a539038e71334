//! Several queues that share buffers, and copies that are not waited for.
//!
//! In each test the earlier command is slow, so that a later one which did not wait for it would get there first.

use amdil::{Device, Error};

use crate::support::{fault, on_every_device};
use crate::{add, churn, churned, slow_rounds};

amdil::kernel! {
    fn copy(from: &[u32], to: &mut [u32]) {
        LOAD(from) R0.x, GID.x
        STORE(to) GID.x, R0.x
    }

    /// Reads `from` only after it has churned `to`.
    fn add_late(rounds: u32, from: &[u32], to: &mut [u32]) {
        LOAD(to) R0.x, GID.x
        FOR i IN 0..rounds {
            SHR R0.y, R0.x, 7
            MAD R0.x, R0.x, 1664525, R0.y
        }
        AND R0.y, R0.x, 1
        LOAD(from) R0.z, R0.y
        ADD R0.x, R0.x, R0.z
        STORE(to) GID.x, R0.x
    }
}

/// So that no test's later command is held back by its own build.
fn build_all(device: &Device) -> amdil::Result<()> {
    let (mut x, mut y) = (device.zeros(2)?, device.zeros(2)?);
    add(device, 1, 0, &mut x)?;
    churn(device, 1, 0, &mut x)?;
    copy(device, 1, &x, &mut y)?;
    add_late(device, 1, 0, &x, &mut y)?;
    device.finish()
}

#[test]
fn a_queue_waits_for_what_was_written_before_it_was_made() {
    on_every_device(|device| {
        build_all(device)?;
        let rounds = slow_rounds(device);
        let mut x = device.upload(&[1, 2])?;
        churn(device, 2, rounds, &mut x)?;
        let other = device.new_queue()?;
        assert!(other != *device && other.shares_buffers_with(device));
        let mut y = other.zeros(2)?;
        copy(&other, 2, &x, &mut y)?;
        assert_eq!(y.to_vec()?, [1, 2].map(|value| churned(rounds, value)));
        Ok(())
    });
}

#[test]
fn each_kind_of_command_waits_for_a_writer_in_another_queue() {
    on_every_device(|device| {
        build_all(device)?;
        let (other, rounds) = (device.new_queue()?, slow_rounds(device));
        let slowly_written = || {
            let mut x = device.upload(&[1, 2])?;
            churn(&other, 2, rounds, &mut x).map(|_| x)
        };
        let expected = [1, 2].map(|value| churned(rounds, value));
        assert_eq!(slowly_written()?.to_vec()?, expected);

        let mut x = slowly_written()?;
        add(device, 2, 1, &mut x)?;
        assert_eq!(x.to_vec()?, expected.map(|value| value + 1));

        let mut y = device.zeros(2)?;
        y.copy_from(&slowly_written()?)?;
        assert_eq!(y.to_vec()?, expected);

        let mut host = device.pinned(2)?;
        device.start_download(&slowly_written()?, &mut host, ..)?;
        assert_eq!(*host, expected);

        let (mut filled, mut written) = (slowly_written()?, slowly_written()?);
        filled.slice_mut(1..)?.fill(7)?;
        written.slice_mut(..1)?.write(&[8])?;
        other.finish()?;
        assert_eq!((filled.to_vec()?, written.to_vec()?), (vec![expected[0], 7], vec![8, expected[1]]));
        Ok(())
    });
}

#[test]
fn a_fill_or_a_copy_can_name_its_queue() {
    on_every_device(|device| {
        build_all(device)?;
        let (other, rounds) = (device.new_queue()?, slow_rounds(device));
        let (mut x, mut y) = (device.upload(&[1, 2])?, device.zeros(2)?);
        churn(device, 2, rounds, &mut x)?;
        other.copy(&x, &mut y)?;
        other.fill(&mut x.slice_mut(..1)?, 7)?;
        other.event()?.wait()?;
        let expected = [1, 2].map(|value| churned(rounds, value));
        assert_eq!((x.to_vec()?, y.to_vec()?), (vec![7, expected[1]], expected.to_vec()));

        let stranger = Device::simulator();
        assert!(stranger.fill(&mut x, 0).unwrap_err().to_string().contains("another `Device`"));
        assert!(stranger.copy(&x, &mut y).unwrap_err().to_string().contains("between two `Device`s"));
        Ok(())
    });
}

#[test]
fn a_write_or_a_drop_waits_for_readers_in_other_queues() {
    on_every_device(|device| {
        build_all(device)?;
        let (readers, rounds) = ([device.new_queue()?, device.new_queue()?], slow_rounds(device));
        for is_dropped in [false, true] {
            let mut x = device.upload(&[100, 100])?;
            let mut sums = [device.upload(&[1])?, device.upload(&[1])?];
            for (reader, sum) in readers.iter().zip(&mut sums) {
                add_late(reader, 1, rounds, &x, sum)?;
            }
            if is_dropped {
                // A pool would give the new buffer the same memory.
                drop(x);
                x = device.zeros(2)?;
            }
            x.fill(5)?;
            for sum in sums {
                assert_eq!(sum.to_vec()?, [churned(rounds, 1).wrapping_add(100)]);
            }
        }
        Ok(())
    });
}

#[test]
#[expect(unsafe_code, reason = "`unwritten` is unsafe")]
fn an_unwritten_buffer_can_be_first_used_in_another_queue() {
    on_every_device(|device| {
        build_all(device)?;
        let (other, rounds) = (device.new_queue()?, slow_rounds(device));
        let from = other.upload(&[7, 8])?;
        // A pool would give the new buffer this one's memory, for after the launch.
        churn(device, 2, rounds, &mut device.upload(&[1, 2])?)?;
        // SAFETY: the launch writes all of it.
        let mut x = unsafe { device.unwritten(2) }?;
        copy(&other, 2, &from, &mut x)?;
        assert_eq!(x.to_vec()?, [7, 8]);
        Ok(())
    });
}

#[test]
fn work_goes_on_after_its_queue_is_dropped() {
    on_every_device(|device| {
        let rounds = slow_rounds(device);
        let mut x = device.upload(&[3])?;
        churn(&device.new_queue()?, 1, rounds, &mut x)?;
        assert_eq!(x.to_vec()?, [churned(rounds, 3)]);
        Ok(())
    });
}

#[test]
fn a_fault_belongs_to_every_queue_that_shares_the_buffers() {
    on_every_device(|device| {
        let other = device.new_queue()?;
        let mut x = device.upload(&[1])?;
        churn(&other, 2, slow_rounds(device), &mut x)?;
        assert_eq!(x.to_vec().unwrap_err().fault().unwrap().kernel, "churn");
        assert!(other.finish().is_err());
        assert_eq!(fault(device).kernel, "churn");
        other.finish()?;

        churn(&other, 2, slow_rounds(device), &mut x)?;
        drop(other);
        assert_eq!(fault(device).kernel, "churn");
        Ok(())
    });
}

#[test]
fn threads_with_a_queue_each_take_turns_on_one_buffer() {
    on_every_device(|device| {
        let shared = std::sync::Mutex::new(device.zeros(300)?);
        let count = |thread: usize| {
            let queue = device.new_queue()?;
            for round in 0..100 {
                let mut x = shared.lock().unwrap();
                // Many small parts, so that their uses must be merged.
                add(&queue, 3, 1, &mut x.slice_mut(3 * ((round + 25 * thread) % 100)..)?.slice_mut(..3)?)?;
            }
            Ok::<_, Error>(())
        };
        std::thread::scope(|scope| {
            let threads = [0, 1, 2, 3].map(|thread| scope.spawn(move || count(thread)));
            threads.into_iter().try_for_each(|thread| thread.join().unwrap())
        })?;
        assert_eq!(shared.into_inner().unwrap().to_vec()?, [4; 300]);
        Ok(())
    });
}

#[test]
fn a_pipeline_through_three_queues_reuses_its_buffers() {
    const CHUNK: usize = 1000;
    on_every_device(|device| {
        let (uploads, downloads) = (device.new_queue()?, device.new_queue()?);
        let (mut input, mut output) = (device.pinned::<u32>(8 * CHUNK)?, device.pinned::<u32>(8 * CHUNK)?);
        input.iter_mut().zip(0..).for_each(|(value, at)| *value = at);
        let mut buffers = [device.zeros(CHUNK)?, device.zeros(CHUNK)?];
        for chunk in 0..8 {
            let (range, buffer) = (chunk * CHUNK..(chunk + 1) * CHUNK, &mut buffers[chunk % 2]);
            uploads.start_upload(&input, range.clone(), buffer)?;
            churn(device, CHUNK, 20, buffer)?;
            downloads.start_download(buffer, &mut output, range)?;
        }
        assert!(output.iter().copied().eq((0..8 * CHUNK as u32).map(|value| churned(20, value))));
        Ok(())
    });
}

#[test]
fn pinned_memory_is_not_changed_or_freed_under_its_copy() {
    on_every_device(|device| {
        let rounds = slow_rounds(device);
        let (mut busy, mut x, mut y) = (device.upload(&[1])?, device.zeros(2)?, device.zeros(2)?);
        let mut host = device.pinned::<u32>(3)?;
        host.copy_from_slice(&[4, 5, 6]);
        churn(device, 1, rounds, &mut busy)?;
        device.start_upload(&host, 1.., &mut x)?;
        host.copy_from_slice(&[7, 8, 9]);
        churn(device, 1, rounds, &mut busy)?;
        device.start_upload(&host, ..2, &mut y)?;
        drop(host);
        device.pinned::<u32>(3)?.fill(1);
        assert_eq!((x.to_vec()?, y.to_vec()?), (vec![5, 6], vec![7, 8]));
        Ok(())
    });
}

#[test]
fn pinned_memory_carries_data_between_devices_that_share_nothing() {
    on_every_device(|device| {
        let (stranger, rounds) = (device.with_route(device.route())?, slow_rounds(device));
        let (mut x, mut y, mut host) = (device.upload(&[1])?, stranger.zeros(1)?, device.pinned(1)?);
        churn(device, 1, rounds, &mut x)?;
        device.start_download(&x, &mut host, ..)?;
        stranger.start_upload(&host, .., &mut y)?;
        assert_eq!(y.to_vec()?, [churned(rounds, 1)]);
        Ok(())
    });
}

#[test]
fn a_copy_that_does_not_fit_is_refused() {
    on_every_device(|device| {
        let (mut x, mut host) = (device.zeros::<u32>(2)?, device.pinned::<u32>(3)?);
        let refusal = |outcome: amdil::Result<amdil::Event>| outcome.unwrap_err().to_string();
        assert!(refusal(device.start_upload(&host, .., &mut x)).contains("cannot copy 3 elements over 2"));
        assert!(refusal(device.start_download(&x, &mut host, 2..4)).contains("2..4 is not a range within 3"));
        assert!(refusal(Device::simulator().start_upload(&host, ..2, &mut x)).contains("another `Device`"));
        assert!(
            refusal(device.start_download(&device.zeros::<bool>(1)?, &mut device.pinned(1)?, ..)).contains("`bool`")
        );
        device.start_upload(&host, 3.., &mut x.slice_mut(..0)?)?.wait()?;

        add(device, 3, 1, &mut x)?;
        assert!(device.start_download(&x, &mut host, 1..)?.wait().unwrap_err().fault().is_some());
        assert_eq!(fault(device).kernel, "add");
        Ok(())
    });
}
