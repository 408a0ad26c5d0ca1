//! Having glibc give back what large jobs have freed. Each of its arenas would keep as much as it ever held.

use std::ffi::c_int;
use std::time::Duration;

const M_TRIM_THRESHOLD: c_int = -1;
const M_MMAP_THRESHOLD: c_int = -3;
const LOOK_EVERY: Duration = Duration::from_millis(100);
/// Below this, what is kept makes for speed.
const MUCH_KIB: u64 = 160 << 10;

#[expect(unsafe_code, reason = "both take only numbers, and may be called from any thread")]
unsafe extern "C" {
    safe fn mallopt(setting: c_int, value: c_int) -> c_int;
    safe fn malloc_trim(kept: usize) -> c_int;
}

pub(crate) fn give_back_freed_memory() {
    mallopt(M_MMAP_THRESHOLD, 1 << 20);
    mallopt(M_TRIM_THRESHOLD, 4 << 20);
    std::thread::spawn(|| {
        loop {
            if resident_kib() > Some(MUCH_KIB) {
                malloc_trim(0);
            }
            std::thread::sleep(LOOK_EVERY);
        }
    });
}

fn resident_kib() -> Option<u64> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    status.split_once("VmRSS:")?.1.split_whitespace().next()?.parse().ok()
}
