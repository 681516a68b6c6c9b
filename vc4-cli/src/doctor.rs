//! `vc4 doctor`.

use std::fmt::Write;
use std::path::Path;
use std::{env, fs};

use vc4_runtime::{Device, ErrorKind, Target};

use crate::failure::{Failure, Outcome};
use crate::files;

/// Say which GPU and target this machine offers, or what to change so that it offers one.
#[derive(clap::Args)]
pub struct Arguments {}

/// With less than this free, Linux's 16 MiB for binning leaves next to nothing for buffers.
const LOW_CMA_MIB: u64 = 32;

pub fn run(Arguments {}: &Arguments) -> Outcome {
    let read = |path| fs::read_to_string(path).unwrap_or_default();
    let machine = Machine {
        model: read("/proc/device-tree/model"),
        meminfo: read("/proc/meminfo"),
        targets: [Target::Drm, Target::Firmware].map(|target| {
            let device = Device::hardware(&[target]);
            device
                .map(|device| device.to_string())
                .map_err(|error| (error.kind(), error.to_string()))
        }),
        requested: env::var_os("VC4_DEVICE").unwrap_or_default().to_string_lossy().into_owned(),
    };
    files::write(Path::new("-"), machine.report().as_bytes())?;
    if machine.targets.iter().all(Result::is_err) {
        return Err(Failure::new("kernels cannot run on a real GPU here"));
    }
    Ok(())
}

struct Machine {
    model: String,
    meminfo: String,
    /// For `drm` and `firmware`, the device or what stands in its way.
    targets: [Result<String, (ErrorKind, String)>; 2],
    /// `VC4_DEVICE`.
    requested: String,
}

impl Machine {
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
        } else {
            for (key, target) in ["drm", "firmware"].into_iter().zip(&self.targets) {
                match target {
                    Ok(device) => line(key, &format!("ready: {device}")),
                    Err((_, obstacle)) => line(key, obstacle),
                }
            }
            line("memory", &self.memory());
        }
        if !self.requested.is_empty() {
            line("note", &format!("VC4_DEVICE makes programs use `{}`", self.requested));
        }
        report
    }

    fn memory(&self) -> String {
        let (Some(free), Some(total)) = (self.mebibytes("CmaFree:"), self.mebibytes("CmaTotal:"))
        else {
            return "this kernel has no CMA pool, which buffers come from".to_owned();
        };
        let summary = format!("{free} MiB free of {total} MiB of CMA");
        if free >= LOW_CMA_MIB {
            return summary;
        }
        format!(
            "{summary}, which is little; close programs that use the display or the camera, or add \
             `,cma-256` to the `dtoverlay=vc4-kms-v3d` line of /boot/firmware/config.txt (with KMS \
             off, `dtoverlay=cma,cma-256`) and reboot"
        )
    }

    fn mebibytes(&self, key: &str) -> Option<u64> {
        let value = self.meminfo.lines().find_map(|line| line.strip_prefix(key))?;
        Some(value.trim().strip_suffix(" kB")?.parse::<u64>().ok()? / 1024)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn pi3(free_kib: u64) -> Machine {
        Machine {
            model: "Raspberry Pi 3 Model B\0".to_owned(),
            meminfo: format!(
                "MemFree: 1 kB\nCmaTotal:     65536 kB\nCmaFree:      {free_kib} kB\n"
            ),
            targets: [
                Ok("a GPU".to_owned()),
                Err((ErrorKind::Unavailable, "KMS is on".to_owned())),
            ],
            requested: String::new(),
        }
    }

    #[test]
    fn a_working_pi_is_described() {
        let expected = "board     Raspberry Pi 3 Model B\n\
                        drm       ready: a GPU\n\
                        firmware  KMS is on\n\
                        memory    40 MiB free of 64 MiB of CMA\n";
        assert_eq!(pi3(40 << 10).report(), expected);
    }

    #[test]
    fn too_little_cma_gets_advice() {
        assert!(pi3(9 << 10).report().contains("9 MiB free of 64 MiB of CMA, which is little"));
    }

    #[test]
    fn a_machine_with_no_such_gpu_is_pointed_to_the_emulator() {
        let none = || Err((ErrorKind::NoGpu, "another GPU".to_owned()));
        let machine = Machine { targets: [none(), none()], requested: "drm".to_owned(), ..pi3(0) };
        let report = machine.report();
        assert!(report.contains("none: another GPU") && report.contains("open_or_emulate"));
        assert!(report.contains("VC4_DEVICE makes programs use `drm`") && !report.contains("CMA"));
    }
}
