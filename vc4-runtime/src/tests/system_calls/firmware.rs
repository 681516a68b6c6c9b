//! `/dev/vcio` and `/dev/vcsm-cma`, in front of the emulator.

use std::ffi::c_int;

use super::files::SharedMemory;
use super::intercept::Memory;
use super::vc4::errno;
use crate::driver::{Execute, MailboxDriver};
use crate::emulator;

pub const PROPERTY: u32 = 0xc008_6400;
pub const ALLOCATE: u32 = 0x8040_4a5a;

const ALIAS_BITS: u32 = 0xc000_0000;

pub struct Firmware {
    emulator: emulator::Mailbox,
    /// Every allocation there has been.
    pub memory: Vec<SharedMemory>,
    /// How often the QPUs were enabled, less how often they were disabled.
    pub users: i32,
    /// The alias of the last launch's control block.
    pub alias: u32,
    /// Makes the firmware give this answer to the next launch, in place of running it.
    pub reply: Option<u32>,
}

impl Firmware {
    pub fn new() -> Self {
        let emulator = emulator::Mailbox::new(emulator::Options { seed: 1, ..Default::default() });
        emulator.enable_qpus(true).unwrap();
        Self { emulator, memory: Vec::new(), users: 0, alias: 0, reply: None }
    }

    pub fn allocate(&mut self, argument: Memory) -> Result<(), c_int> {
        let [bytes, count, cached, pad]: [u32; 4] = argument.get(0);
        assert_eq!([count, cached, pad], [1, 0, 0]);
        let allocated = self.emulator.allocate(bytes).map_err(errno)?;
        let memory = SharedMemory::new(allocated.mapping);
        argument.set(48, memory.file.open());
        argument.set(52, allocated.handle);
        // As Raspberry Pi's kernel may, on any model.
        argument.set(56, u64::from(allocated.bus_address | ALIAS_BITS));
        self.memory.push(memory);
        Ok(())
    }

    pub fn message(&mut self, argument: Memory) {
        let words: Vec<u32> = argument.array(argument.get(0));
        let [_, 0, tag, capacity, _, ref rest @ ..] = words[..] else { panic!("{words:x?}") };
        let (values, end) = rest.split_at(capacity as usize / 4);
        assert_eq!(end[0], 0, "the end tag");
        let reply = match (tag, values) {
            (0x30012, &[on]) => {
                self.users += if on == 0 { -1 } else { 1 };
                0
            }
            (0x30011, _) if self.reply.is_some() => self.reply.take().unwrap(),
            (0x30011, &[programs, control, skip_flush, timeout_ms]) => {
                assert!(timeout_ms < 1000, "Linux would give up first");
                self.execute(Execute {
                    programs,
                    control,
                    skip_flush: skip_flush != 0,
                    timeout_ms,
                });
                0
            }
            _ => panic!("the firmware has no message {words:x?}"),
        };
        argument.set(4, 0x8000_0000u32);
        argument.set(16, [0x8000_0004u32, reply]);
    }

    fn execute(&mut self, message: Execute) {
        assert!(self.users > 0, "the QPUs are off");
        self.alias = message.control & ALIAS_BITS;
        SharedMemory::lend(self.memory.iter(), || drop(self.emulator.execute(message).unwrap()));
    }
}
