//! `weir cc` as one word.

#[path = "weir/launcher.rs"]
mod launcher;

fn main() -> std::process::ExitCode {
    launcher::run()
}
