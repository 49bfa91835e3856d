//! Leaves no temporary files behind when a signal ends the process.

use std::io;
use std::sync::Mutex;

use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGXFSZ};
use signal_hook::iterator::Signals;
use weir_db::lock;
use weir_driver::{Scratch, sql::Interrupter};

static DIVERTED: Mutex<Option<Interrupter>> = Mutex::new(None);

/// Has Ctrl-C stop a statement of SQL, or again the process.
pub fn divert_interrupts(to: Option<Interrupter>) {
    *lock(&DIVERTED) = to;
}

pub fn catch() -> io::Result<Signals> {
    // A signal that the parent turned off, as `nohup` does, stays off.
    let ignored = crate::process_status("SigIgn").and_then(|mask| u64::from_str_radix(&mask, 16).ok()).unwrap_or(0);
    let is_wanted = |signal: &i32| ignored >> (signal - 1) & 1 == 0;
    Signals::new([SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGXFSZ].into_iter().filter(is_wanted))
}

/// Waits for a signal, cleans up, and ends the process as that signal would have.
pub fn end_on_next(mut signals: Signals) -> io::Result<()> {
    // Now that it is caught, a write past the limit of `ulimit -f` fails with an error that names the file.
    let is_diverted = |signal| signal == SIGINT && lock(&DIVERTED).as_ref().map(Interrupter::interrupt).is_some();
    let signal = signals.forever().find(|&signal| signal != SIGXFSZ && !is_diverted(signal)).unwrap_or(SIGTERM);
    let _no_new_folders = Scratch::remove_all();
    signal_hook::low_level::emulate_default_handler(signal)
}
