//! Finds the GPU, or says what stands in the way.

mod abi;
mod call;
mod mailbox;
mod render_node;

use std::fs;

use vc4_core::binary::Target;

use self::mailbox::{Alias, Vcio};
use self::render_node::RenderNode;
use crate::device::Driver;
use crate::driver::{DriverError, DrmDriver, Errno, param};
use crate::{Error, ErrorKind, Result};

/// Opens the first of `targets` that works, and names its device file.
pub(crate) fn open(targets: &[Target]) -> Result<(Driver, String)> {
    let soc = Soc::read();
    if soc == Soc::Later {
        return Err(Error::new(
            ErrorKind::NoGpu,
            "a Raspberry Pi 4 or 5 has another GPU; the VideoCore IV is in the Pi 1, 2, 3, Zero \
             and Zero 2",
        ));
    }
    let mut node = find_render_node();
    let kms_is_on = node.is_some();
    if soc == Soc::Other && !kms_is_on {
        return Err(Error::new(ErrorKind::NoGpu, "this machine has no VideoCore IV"));
    }

    let mut obstacles = Vec::new();
    for &target in targets {
        let opened = match target {
            Target::Drm => node.take().unwrap_or_else(|| Err(KMS_IS_OFF.to_owned())),
            _ if kms_is_on => Err(KMS_IS_ON.to_owned()),
            _ => open_mailbox(soc),
        };
        match opened {
            Ok(opened) => return Ok(opened),
            Err(obstacle) => obstacles.push(format!("the {target} target is closed: {obstacle}")),
        }
    }
    Err(Error::new(ErrorKind::Unavailable, obstacles.join("\n")))
}

const KMS_IS_OFF: &str = "Linux's vc4 driver has no render node; add `dtoverlay=vc4-kms-v3d` to \
    /boot/firmware/config.txt and reboot (a container also needs /dev/dri)";
const KMS_IS_ON: &str = "KMS is on, so Linux owns the GPU; to switch it off, with accelerated \
    graphics, remove `dtoverlay=vc4-kms-v3d` from /boot/firmware/config.txt and reboot";

/// An open driver and its path, or the obstacle in words.
type Opened = Result<(Driver, String), String>;

/// The system on a chip, by the device tree or, where a container hides that, `/proc/cpuinfo`.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Soc {
    /// Pi 1 and Zero.
    Bcm2835,
    /// Pi 2, 3 and Zero 2.
    Bcm2836Or7,
    /// Pi 4 and 5.
    Later,
    Other,
}

impl Soc {
    fn read() -> Self {
        let Ok(names) = fs::read("/proc/device-tree/compatible") else {
            let cpuinfo = fs::read_to_string("/proc/cpuinfo").unwrap_or_default();
            return Self::by_revision(&cpuinfo).unwrap_or(Self::Other);
        };
        let soc = names.split(|&byte| byte == 0).find_map(|name| match name {
            b"brcm,bcm2835" | b"brcm,bcm2708" => Some(Self::Bcm2835),
            b"brcm,bcm2836" | b"brcm,bcm2837" | b"brcm,bcm2709" | b"brcm,bcm2710" => {
                Some(Self::Bcm2836Or7)
            }
            b"brcm,bcm2711" | b"brcm,bcm2712" => Some(Self::Later),
            _ => None,
        });
        soc.unwrap_or(Self::Other)
    }

    /// Decodes a Raspberry Pi's revision code. Other boards have a `Revision` too.
    fn by_revision(cpuinfo: &str) -> Option<Self> {
        const NEW_STYLE: u32 = 1 << 23;
        let field = |name: &str| {
            let value = cpuinfo.lines().find_map(|line| line.strip_prefix(name));
            value.unwrap_or_default().trim_matches([':', ' ', '\t'])
        };
        if !field("Model").starts_with("Raspberry Pi") && !field("Hardware").starts_with("BCM2") {
            return None;
        }
        let code = u32::from_str_radix(field("Revision"), 16).ok().filter(|&code| code != 0)?;
        let processor = if code & NEW_STYLE == 0 { 0 } else { code >> 12 & 0xf };
        Some(match processor {
            0 => Self::Bcm2835,
            1 | 2 => Self::Bcm2836Or7,
            _ => Self::Later,
        })
    }
}

/// The render node of the vc4 driver, if there is one, whether or not it can be used.
fn find_render_node() -> Option<Opened> {
    const RENDER_MINORS: std::ops::Range<u32> = 128..192;
    RENDER_MINORS.into_iter().find_map(|minor| {
        let path = format!("/dev/dri/renderD{minor}");
        match RenderNode::open(&path) {
            Ok(node) => node.is_vc4().then(|| {
                check_v3d(&node)?;
                Ok((Driver::Drm(Box::new(node)), path))
            }),
            Err(error) if error.errno() == Some(Errno::NOENT) => None,
            Err(error) => {
                let facts =
                    fs::read_to_string(format!("/sys/class/drm/renderD{minor}/device/uevent"));
                let is_vc4 = facts.is_ok_and(|facts| facts.contains("DRIVER=vc4"));
                is_vc4.then(|| Err(cannot_open(&path, &error, "render")))
            }
        }
    })
}

fn check_v3d(node: &RenderNode) -> Result<(), String> {
    match node.get_param(param::IDENT0) {
        Ok(param::VIDEOCORE_IV) => {}
        Ok(other) => return Err(format!("the GPU calls itself {other:#x}, not a VideoCore IV")),
        Err(error) if error.errno() == Some(Errno::NODEV) => {
            return Err("the device tree has the GPU's V3D block switched off; use \
                `dtoverlay=vc4-kms-v3d` in /boot/firmware/config.txt and reboot"
                .to_owned());
        }
        Err(error) => return Err(format!("cannot identify the GPU: {error}")),
    }
    let needed = [param::SUPPORTS_BRANCHES, param::SUPPORTS_THREADED_FS, param::SUPPORTS_PERFMON];
    if needed.into_iter().any(|feature| node.get_param(feature) != Ok(1)) {
        return Err("this kernel's vc4 driver is too old; update the system".to_owned());
    }
    Ok(())
}

const MESSAGES: &str = "/dev/vcio";

fn open_mailbox(soc: Soc) -> Opened {
    let open = |path| {
        call::open(path).map_err(|error| match error.errno() {
            Some(Errno::NOENT) => format!("there is no {path}; it needs Raspberry Pi's own kernel, and a container needs the file"),
            _ => cannot_open(path, &error, "video"),
        })
    };
    let alias = if soc == Soc::Bcm2835 { Alias::ThroughL2 } else { Alias::Direct };
    let mailbox = Vcio::new(open(MESSAGES)?, open("/dev/vcsm-cma")?, alias);
    Ok((Driver::Mailbox(Box::new(mailbox)), MESSAGES.to_owned()))
}

fn cannot_open(path: &str, error: &DriverError, group: &str) -> String {
    let message = format!("cannot open {path}: {error}");
    if !matches!(error.errno(), Some(Errno::ACCES | Errno::PERM)) {
        return message;
    }
    let join = format!("join the `{group}` group (`sudo usermod -aG {group} $USER`)");
    // Recent releases of Raspberry Pi OS keep this file for root.
    if path == MESSAGES {
        format!(
            "{message}; {join}, put `KERNEL==\"vcio\", GROUP=\"{group}\", MODE=\"0660\"` in \
             /etc/udev/rules.d/99-vcio.rules, and reboot"
        )
    } else {
        format!("{message}; {join} and log in again")
    }
}
