//! Catches one thread's `open`, `ioctl` and shared `mmap` calls with seccomp.
//!
//! The filter binds only that thread and the threads it starts. Their calls stop until another
//! thread of this process answers them, so addresses and file descriptors need no translating.

use std::ffi::{CStr, c_int};
use std::io;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd, RawFd};
use std::sync::mpsc;

use libc::{BPF_ABS, BPF_JEQ, BPF_JMP, BPF_JSET, BPF_K, BPF_LD, BPF_RET, BPF_W, sock_filter};

pub enum Call<'a> {
    Open { path: &'a str },
    Ioctl { file: RawFd, number: u32, argument: Memory },
    Map { file: RawFd, offset: u64, bytes: usize },
}

/// A return value or an `errno`. `None` lets Linux serve the call.
pub type Reply = Option<Result<i64, c_int>>;

/// Runs `body` on a new thread, while `serve` answers its calls. Fails where the system has no
/// such filters, as under qemu-user.
pub fn run(mut serve: impl FnMut(Call<'_>) -> Reply, body: impl FnOnce() + Send) -> io::Result<()> {
    let (sender, receiver) = mpsc::channel();
    std::thread::scope(|scope| {
        let worker = scope.spawn(move || {
            let listener = install_filter();
            let installed = listener.is_ok();
            sender.send(listener).unwrap();
            if installed {
                body();
            }
        });
        // If `serve` panics this closes, and the worker's calls fail where they would hang.
        let listener = receiver.recv().unwrap()?;
        while !worker.is_finished() {
            answer_next(&listener, &mut serve);
        }
        drop(listener);
        worker.join().map_err(|panic| std::panic::resume_unwind(panic))
    })
}

#[cfg(target_arch = "x86_64")]
const OPEN: libc::c_long = libc::SYS_open;
#[cfg(not(target_arch = "x86_64"))]
const OPEN: libc::c_long = libc::SYS_openat;

fn install_filter() -> io::Result<OwnedFd> {
    let step = |code: u32, k: u32, jt, jf| sock_filter { code: code as u16, jt, jf, k };
    let load = |offset: usize| step(BPF_LD | BPF_W | BPF_ABS, offset as u32, 0, 0);
    let equal =
        |number: libc::c_long, yes, no| step(BPF_JMP | BPF_JEQ | BPF_K, number as u32, yes, no);
    let map_flags = std::mem::offset_of!(libc::seccomp_data, args) + 3 * size_of::<u64>();
    let mut filter = [
        load(std::mem::offset_of!(libc::seccomp_data, nr)),
        equal(OPEN, 5, 0),
        equal(libc::SYS_openat, 4, 0),
        equal(libc::SYS_ioctl, 3, 0),
        equal(libc::SYS_mmap, 0, 3),
        load(map_flags),
        step(BPF_JMP | BPF_JSET | BPF_K, libc::MAP_SHARED as u32, 0, 1),
        step(BPF_RET | BPF_K, libc::SECCOMP_RET_USER_NOTIF, 0, 0),
        step(BPF_RET | BPF_K, libc::SECCOMP_RET_ALLOW, 0, 0),
    ];
    let program = libc::sock_fprog { len: filter.len() as u16, filter: filter.as_mut_ptr() };
    // SAFETY: the kernel copies the filter during the call, and returns a new file.
    unsafe {
        libc::prctl(libc::PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
        let (mode, flags) = (libc::SECCOMP_SET_MODE_FILTER, libc::SECCOMP_FILTER_FLAG_NEW_LISTENER);
        match libc::syscall(libc::SYS_seccomp, mode, flags, &program) {
            -1 => Err(io::Error::last_os_error()),
            listener => Ok(OwnedFd::from_raw_fd(listener as RawFd)),
        }
    }
}

/// Answers one call, if one comes soon.
fn answer_next(listener: &OwnedFd, serve: &mut impl FnMut(Call<'_>) -> Reply) {
    const PATIENCE_MS: c_int = 20;
    let fd = listener.as_raw_fd();
    // SAFETY: each call gets the struct that it is defined for. A caught call's path stays valid,
    // because its thread is stopped until the answer.
    unsafe {
        let mut ready = libc::pollfd { fd, events: libc::POLLIN, revents: 0 };
        libc::poll(&mut ready, 1, PATIENCE_MS);
        let mut caught: libc::seccomp_notif = std::mem::zeroed();
        if ready.revents & libc::POLLIN == 0
            || libc::ioctl(fd, libc::SECCOMP_IOCTL_NOTIF_RECV, &mut caught) != 0
        {
            return;
        }
        let args = caught.data.args;
        let open =
            |path: u64| Call::Open { path: CStr::from_ptr(path as _).to_str().unwrap_or("") };
        let call = match caught.data.nr.into() {
            libc::SYS_ioctl => {
                Call::Ioctl { file: args[0] as _, number: args[1] as _, argument: Memory(args[2]) }
            }
            libc::SYS_mmap => {
                Call::Map { file: args[4] as _, offset: args[5], bytes: args[1] as _ }
            }
            libc::SYS_openat => open(args[1]),
            _ => open(args[0]),
        };
        let mut answer = libc::seccomp_notif_resp { id: caught.id, val: 0, error: 0, flags: 0 };
        match serve(call) {
            Some(Ok(value)) => answer.val = value,
            Some(Err(errno)) => answer.error = -errno,
            None => answer.flags = libc::SECCOMP_USER_NOTIF_FLAG_CONTINUE as u32,
        }
        libc::ioctl(fd, libc::SECCOMP_IOCTL_NOTIF_SEND, &mut answer);
    }
}

/// An address that a caught call passed, read and written by byte offset as the kernel would.
#[derive(Clone, Copy)]
pub struct Memory(u64);

impl Memory {
    pub fn get<T: bytemuck::Pod>(self, offset: usize) -> T {
        // SAFETY: the runtime vouches for this address to the kernel, whose place we take.
        unsafe { (self.0 as *const u8).add(offset).cast::<T>().read_unaligned() }
    }

    pub fn set<T: bytemuck::Pod>(self, offset: usize, value: T) {
        // SAFETY: as in `get`.
        unsafe { (self.0 as *mut u8).add(offset).cast::<T>().write_unaligned(value) }
    }

    /// Follows the pointer at `offset`.
    pub fn pointer(self, offset: usize) -> Self {
        Self(self.get(offset))
    }

    pub fn array<T: bytemuck::Pod>(self, bytes: u32) -> Vec<T> {
        (0..bytes as usize).step_by(size_of::<T>()).map(|offset| self.get(offset)).collect()
    }
}
