//! The driver as a C client sees it, on the emulator.

#![cfg(target_os = "linux")]

#[macro_use]
mod client;
mod buffers;
mod events;
mod mistakes;
mod programs;
mod sharing;

/// A process has one device, so each other device needs a process of its own.
#[test]
fn all_of_this_holds_on_the_other_devices() {
    ["emulator-firmware", "cpu"].into_iter().for_each(run_all_on);
}

fn run_all_on(device: &str) {
    let mut tests = std::process::Command::new(std::env::current_exe().unwrap());
    let output = tests.args(["--skip", "other_devices"]).env("VC4_DEVICE", device).output();
    let output = output.unwrap();
    assert!(output.status.success(), "{device}: {}", String::from_utf8_lossy(&output.stdout));
}
