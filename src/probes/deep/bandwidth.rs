//! The three bandwidths. Every run's data is verified where it arrives.

use super::passed;
use super::patterns::{Checker, Pattern};
use super::rig::{MIB, Rig, median};
use crate::facts::trial::Trial;
use crate::facts::{Fact, Outcome, Unit};
use crate::probes::protocol::Testing;
use std::fs::File;
use std::slice::from_ref;
use std::time::{Duration, Instant};

pub fn on_device(rig: &Rig) -> Result<Trial, Outcome> {
    let bytes = rig.working_size(4096 * MIB);
    let (checker, from, to) = (Checker::new(rig, 1)?, rig.allocate(bytes)?, rig.allocate(bytes)?);
    let groups = (bytes / 16 / u64::from(rig.width)) as u32;
    let seconds = median(|| {
        let pattern = Pattern::fresh();
        checker.fill(from_ref(&from), pattern)?;
        let seconds = rig.time(|| rig.engine.launch("copy", groups, rig.width, &[to.argument(), from.argument()]))?;
        checker.require(&to, pattern, "a copy on the device").map(|()| seconds)
    })?;
    rig.log.set(Fact::MemoryBandwidth, (2.0 * bytes as f64 / seconds).round());
    Ok(passed(format!("verified copies of {}", Unit::Bytes.show(bytes as f64))).with("bytes", bytes))
}

/// A download is proven by sending its data back up to another buffer, and an upload by poisoning its target first.
pub fn transfers(rig: &Rig, testing: &Testing) -> Result<Trial, Outcome> {
    let bytes = rig.working_size(128 * MIB);
    let (checker, from, to) = (Checker::new(rig, 1)?, rig.allocate(bytes)?, rig.allocate(bytes)?);
    let host = rig.engine.pinned(bytes as usize / 4)?;
    let _turn = wait_for_turn(rig, testing);
    let mut on_host = Pattern::fresh();
    let down = median(|| {
        on_host = Pattern::fresh();
        checker.fill(from_ref(&from), on_host)?;
        let seconds = rig.time(|| rig.engine.read(from.buffer, 0, host))?;
        // A sample is enough to tell which direction is at fault.
        if let Some(index) = (0..host.len()).step_by(65521).find(|index| host[*index] != on_host.word(0, *index as u32))
        {
            return Err(Outcome::wrong_result(format!("a download left a bad word at offset {:#x}", 4 * index)));
        }
        rig.engine.write(to.buffer, host)?;
        checker.require(&to, on_host, "a download and upload").map(|()| seconds)
    })?;
    // An upload straight after a download of the same data can run at half the rate, so the two are timed apart.
    let up = median(|| {
        checker.fill(from_ref(&to), on_host.inverted())?;
        let seconds = rig.time(|| rig.engine.write(to.buffer, host))?;
        checker.require(&to, on_host, "an upload").map(|()| seconds)
    })?;
    rig.log.set(Fact::DownloadBandwidth, (bytes as f64 / down).round());
    rig.log.set(Fact::UploadBandwidth, (bytes as f64 / up).round());
    Ok(passed(format!("verified round trips of {}", Unit::Bytes.show(bytes as f64))).with("bytes", bytes))
}

/// A card that hangs with the lock must not cost the others their result, so the wait is bounded.
/// Going ahead without it can only lower a figure.
fn wait_for_turn(rig: &Rig, testing: &Testing) -> Option<File> {
    rig.log.call("the queue for the transfer test");
    let (file, start) = (File::options().write(true).open(testing.turnstile.as_ref()?).ok()?, Instant::now());
    while matches!(file.try_lock(), Err(std::fs::TryLockError::WouldBlock)) && start.elapsed() < testing.patience {
        std::thread::sleep(Duration::from_millis(2));
    }
    Some(file)
}
