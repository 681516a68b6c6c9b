//! `vc4 doctor` and `vc4 selftest`, and readers that leave early.

use std::process::Command;

fn vc4() -> Command {
    Command::new(env!("CARGO_BIN_EXE_vc4"))
}

/// A pipe whose reader has left, as `head` does.
fn closed_pipe() -> std::io::PipeWriter {
    std::io::pipe().unwrap().1
}

#[test]
fn every_probe_passes_on_another_emulator_though_nobody_reads_the_report() {
    let output = vc4().args(["selftest", "--emulate"]).stdout(closed_pipe()).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
}

#[test]
fn an_error_that_nobody_reads_keeps_its_status() {
    let status = vc4().args(["disasm", "no-such-file"]).stderr(closed_pipe()).status().unwrap();
    assert_eq!(status.code(), Some(1));
}

#[test]
fn doctor_tries_the_requested_device() {
    let doctor = |name| vc4().arg("doctor").env("VC4_DEVICE", name).output().unwrap();
    let [wrong, right] = ["gpu", "emulator-drm"].map(doctor);
    assert_eq!(wrong.status.code(), Some(1));
    assert!(
        String::from_utf8_lossy(&wrong.stdout).contains("fail: VC4_DEVICE is `gpu`; it may be")
    );
    assert!(String::from_utf8_lossy(&right.stdout).contains("use: emulated VideoCore IV"));
}

#[test]
fn doctor_tells_a_missing_opencl_driver_from_a_broken_one() {
    let vendors = tempfile::tempdir().unwrap();
    let report = || {
        let output = vc4().arg("doctor").env("OCL_ICD_VENDORS", vendors.path()).output().unwrap();
        String::from_utf8(output.stdout).unwrap()
    };
    assert!(report().contains("OpenCL    no driver of ours"));
    let gone = vendors.path().join("libvc4_opencl.so");
    std::fs::write(vendors.path().join("vc4.icd"), format!("{}\n", gone.display())).unwrap();
    assert!(report().contains("OpenCL    the driver does not load"));
}
