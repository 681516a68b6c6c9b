//! A Raspberry Pi as a process sees it, and the faults that can be planted in it.

use std::collections::BTreeMap;
use std::ffi::c_int;
use std::io::Write;
use std::os::fd::RawFd;
use std::sync::Mutex;

use super::files::MemoryFile;
use super::firmware::{self, Firmware};
use super::intercept::{self, Call, Memory, Reply};
use super::vc4::{self, Vc4};
use crate::Target;
use crate::gpu::lock;

pub const RENDER_NODE: &str = "/dev/dri/renderD129";
/// Another driver's node, which comes first.
const OTHER_NODE: &str = "/dev/dri/renderD128";
pub const VCIO: &str = "/dev/vcio";
pub const VCSM: &str = "/dev/vcsm-cma";

/// No path under these reaches the machine that runs the test.
const COVERED: [&str; 5] =
    ["/proc/cpuinfo", "/dev/dri/", "/dev/vc", "/proc/device-tree/", "/sys/class/drm/"];

/// A kind of call that a fault can strike.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Site {
    Open(&'static str),
    Ioctl(u32),
    Map,
}

pub struct Board {
    pub files: BTreeMap<&'static str, MemoryFile>,
    pub vc4: Vc4,
    pub firmware: Firmware,
    /// The next call at this site fails with this `errno`.
    pub fault: Option<(Site, c_int)>,
    /// The fault strikes every call at its site, not just the next.
    pub fault_lasts: bool,
    /// Every call fails once with `EINTR` or `EAGAIN` before it works.
    pub interrupt_all: bool,
    interrupted: bool,
    /// The calls that were served.
    pub served: Vec<Site>,
}

impl Board {
    /// A board with this chip, set up for `target`.
    pub fn new(chip: &str, target: Target) -> Self {
        let compatible = format!("raspberrypi,model\0brcm,{chip}\0");
        let mut files = vec![("/proc/device-tree/compatible", compatible.as_str())];
        files.extend([OTHER_NODE, VCIO, VCSM].map(|path| (path, "")));
        if target == Target::Drm {
            files.push((RENDER_NODE, ""));
            files.push(("/sys/class/drm/renderD129/device/uevent", "DRIVER=vc4-drm\n"));
        }
        let open = |(path, text): (_, &str)| (path, MemoryFile::new(text.as_bytes()));
        Self {
            files: files.into_iter().map(open).collect(),
            vc4: Vc4::new(),
            firmware: Firmware::new(),
            fault: None,
            fault_lasts: false,
            interrupt_all: false,
            interrupted: false,
            served: Vec::new(),
        }
    }

    /// Runs `test` on this board, and checks that it leaves nothing behind.
    pub fn run(self, test: impl FnOnce(&Mutex<Self>) + Send) {
        if let Some(board) = self.run_unchecked(test) {
            assert_eq!(board.fault, None, "the fault never struck");
            assert_eq!(board.leaks(), [""; 0]);
        }
    }

    /// Runs `test` and gives back the board, unless calls cannot be caught here.
    pub fn run_unchecked(self, test: impl FnOnce(&Mutex<Self>) + Send) -> Option<Self> {
        let board = Mutex::new(self);
        let serve = |call: Call<'_>| match call {
            // The C library opens files of its own, perhaps while the test holds the lock.
            Call::Open { path } if !COVERED.iter().any(|start| path.starts_with(start)) => None,
            call => lock(&board).serve(call),
        };
        if let Err(error) = intercept::run(serve, || test(&board)) {
            // Past the test harness, which would hide it.
            let note = format!("skipped: seccomp is not available: {error}\n");
            std::io::stderr().write_all(note.as_bytes()).unwrap();
            return None;
        }
        Some(board.into_inner().unwrap())
    }

    pub fn leaks(&self) -> Vec<&'static str> {
        let mut memory = self.vc4.memory.values().chain(&self.firmware.memory);
        let leaks = [
            ("a buffer object", !self.vc4.handles.is_empty()),
            ("a perfmon", !self.vc4.perfmons.is_empty()),
            ("enabled QPUs", self.firmware.users != 0),
            ("memory", memory.any(|memory| memory.file.is_held())),
            ("a device file", self.files.values().any(MemoryFile::is_held)),
        ];
        leaks.into_iter().filter_map(|(what, leaked)| leaked.then_some(what)).collect()
    }

    fn serve(&mut self, call: Call<'_>) -> Reply {
        let site = match call {
            Call::Open { path } => match self.files.get_key_value(path) {
                Some((path, _)) => Site::Open(path),
                None => return Some(Err(libc::ENOENT)),
            },
            Call::Ioctl { number, .. } => Site::Ioctl(number),
            Call::Map { .. } => Site::Map,
        };
        if let Some((_, errno)) = self.fault.filter(|(planted, _)| *planted == site) {
            self.fault.take_if(|_| !self.fault_lasts);
            return Some(Err(errno));
        }
        // The name of a DRM driver takes two calls, which are repeated together.
        if self.interrupt_all && site != Site::Ioctl(vc4::VERSION) {
            self.interrupted ^= true;
            if self.interrupted {
                let again = site == Site::Ioctl(vc4::SUBMIT_CL);
                return Some(Err(if again { libc::EAGAIN } else { libc::EINTR }));
            }
        }
        self.served.push(site);
        match call {
            Call::Open { path } => Some(Ok(self.files[path].open().into())),
            Call::Ioctl { file, number, argument } => {
                Some(self.ioctl(file, number, argument).map(|()| 0))
            }
            Call::Map { file, offset, bytes } if self.path(file) == Some(RENDER_NODE) => {
                Some(Ok(self.vc4.map(offset, bytes)))
            }
            // A dma-buf is a file that Linux can map.
            Call::Map { .. } => None,
        }
    }

    fn ioctl(&mut self, file: RawFd, number: u32, argument: Memory) -> Result<(), c_int> {
        match (self.path(file), number) {
            (Some(OTHER_NODE), vc4::VERSION) => vc4::version("vgem", argument),
            (Some(RENDER_NODE), vc4::VERSION) => vc4::version("vc4", argument),
            (Some(RENDER_NODE), _) => self.vc4.ioctl(number, argument)?,
            (Some(VCIO), firmware::PROPERTY) => self.firmware.message(argument),
            (Some(VCSM), firmware::ALLOCATE) => self.firmware.allocate(argument)?,
            (None, vc4::DMA_BUF_SYNC) if self.vc4.dma_buf(file).is_some() => {}
            (path, _) => panic!("ioctl {number:#x} on {path:?}"),
        }
        Ok(())
    }

    fn path(&self, file: RawFd) -> Option<&'static str> {
        self.files.iter().find(|(_, known)| known.is(file)).map(|(&path, _)| path)
    }
}
