//! `vc4 doctor`.

use std::fmt::Write;
use std::{env, fs};

use vc4_runtime::{Device, ErrorKind, Target};

use crate::error::{CommandError, CommandResult};
use crate::{icd, output};

/// Say which GPU and target this machine offers, or what to change so that it offers one.
#[derive(clap::Args)]
pub struct Arguments {}

/// In a pool this small, Linux's 16 MiB for binning leaves next to nothing for buffers.
const LOW_CMA_MIB: u64 = 32;

pub fn run(Arguments {}: &Arguments) -> CommandResult {
    let read = |path| fs::read_to_string(path).unwrap_or_default();
    let diagnosis = Diagnosis {
        model: read("/proc/device-tree/model"),
        meminfo: read("/proc/meminfo"),
        targets: [Target::Drm, Target::Firmware].map(|target| {
            let device = Device::open_target(target);
            device
                .map(|device| device.to_string())
                .map_err(|error| (error.kind(), error.to_string()))
        }),
        requested: env::var_os("VC4_DEVICE")
            .filter(|name| !name.is_empty())
            .map(|_| Device::open().map(|device| device.to_string())),
        opencl: icd::check(),
    };
    output::print(&diagnosis.report())?;
    if diagnosis.targets.iter().all(Result::is_err) {
        return Err(CommandError::new("kernels cannot run on a real GPU here"));
    }
    if let Some(Err(_)) = diagnosis.requested {
        return Err(CommandError::new("unset VC4_DEVICE, or change it"));
    }
    if diagnosis.opencl.is_err() {
        return Err(CommandError::new("OpenCL programs cannot use the driver"));
    }
    Ok(())
}

struct Diagnosis {
    model: String,
    meminfo: String,
    /// For `drm` and `firmware`, the device or what stands in its way.
    targets: [Result<String, (ErrorKind, String)>; 2],
    /// What programs get, if `VC4_DEVICE` is set.
    requested: Option<vc4_runtime::Result<String>>,
    /// How the OpenCL driver is installed, or what is wrong with it.
    opencl: Result<String, String>,
}

impl Diagnosis {
    fn report(&self) -> String {
        let mut report = String::new();
        let mut line = |key: &str, text: &str| {
            writeln!(report, "{key:<10}{text}").expect("a string takes any text");
        };
        if !self.model.is_empty() {
            line("board", self.model.trim_end_matches('\0'));
        }
        if let Err((ErrorKind::NoGpu, reason)) = &self.targets[0] {
            line("GPU", &format!("none: {reason}"));
            line(
                "emulator",
                "works here: `Device::open_or_emulate()` and `vc4 run --emulate` use it",
            );
            line(
                "CPU",
                "runs kernels far faster than the emulator: `Device::open_or_cpu()` uses it",
            );
        } else {
            for (key, target) in ["drm", "firmware"].into_iter().zip(&self.targets) {
                match target {
                    Ok(device) => line(key, &format!("ready: {device}")),
                    Err((_, obstacle)) => line(key, obstacle),
                }
            }
            line("memory", &memory(&self.meminfo));
        }
        let (Ok(opencl) | Err(opencl)) = &self.opencl;
        line("OpenCL", opencl);
        match &self.requested {
            Some(Ok(device)) => line("note", &format!("VC4_DEVICE makes programs use: {device}")),
            Some(Err(error)) => line("note", &format!("VC4_DEVICE makes programs fail: {error}")),
            None => {}
        }
        report
    }
}

/// Describes the CMA pool. `CmaFree` says nothing, because Linux lends the pool to the page cache.
pub fn memory(meminfo: &str) -> String {
    let kib = meminfo.lines().find_map(|line| line.strip_prefix("CmaTotal:"));
    let kib = kib.and_then(|value| value.trim().strip_suffix(" kB")?.parse::<u64>().ok());
    match kib.unwrap_or(0) / 1024 {
        0 => "this kernel has no CMA pool, which buffers come from".to_owned(),
        total @ 1..=LOW_CMA_MIB => format!(
            "{total} MiB of CMA, which is little; add `,cma-256` to the `dtoverlay=vc4-kms-v3d` line \
             of /boot/firmware/config.txt (with KMS off, `dtoverlay=cma,cma-256`) and reboot"
        ),
        total => format!("{total} MiB of CMA"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn pi3(total_kib: u64) -> Diagnosis {
        Diagnosis {
            model: "Raspberry Pi 3 Model B\0".to_owned(),
            meminfo: format!("MemFree: 1 kB\nCmaTotal:     {total_kib} kB\nCmaFree:      512 kB\n"),
            targets: [
                Ok("a GPU".to_owned()),
                Err((ErrorKind::Unavailable, "KMS is on".to_owned())),
            ],
            requested: None,
            opencl: Ok("ready".to_owned()),
        }
    }

    #[test]
    fn a_working_pi_is_described() {
        let expected = "board     Raspberry Pi 3 Model B\n\
                        drm       ready: a GPU\n\
                        firmware  KMS is on\n\
                        memory    64 MiB of CMA\n\
                        OpenCL    ready\n";
        assert_eq!(pi3(64 << 10).report(), expected);
    }

    #[test]
    fn too_little_cma_gets_advice() {
        assert!(pi3(9 << 10).report().contains("9 MiB of CMA, which is little"));
    }

    #[test]
    fn a_machine_with_no_such_gpu_is_pointed_to_the_emulator() {
        let none = || Err((ErrorKind::NoGpu, "another GPU".to_owned()));
        let diagnosis = Diagnosis { targets: [none(), none()], ..pi3(0) };
        let report = diagnosis.report();
        assert!(report.contains("none: another GPU") && report.contains("open_or_emulate"));
        assert!(!report.contains("CMA"));
    }
}
