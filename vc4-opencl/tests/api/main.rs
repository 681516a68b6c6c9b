//! The driver as a C client sees it, on the emulator.

#![cfg(target_os = "linux")]

#[macro_use]
mod client;
mod buffers;
mod events;
mod mistakes;
mod programs;
mod sharing;

/// A process has one device, so the other target needs a process of its own.
#[test]
fn all_of_this_holds_on_firmware_too() {
    let mut tests = std::process::Command::new(std::env::current_exe().unwrap());
    let output =
        tests.args(["--skip", "on_firmware"]).env("VC4_DEVICE", "emulator-firmware").output();
    let output = output.unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stdout));
}
