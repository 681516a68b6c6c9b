//! Launches as the firmware would get them.

use super::{END, trap, words};
use crate::driver::{DriverResult, Errno, Execute, GpuMemory, MailboxDriver};
use crate::emulator::Mailbox;
use crate::stats::Modelled;

/// Adds 1 to each of the 16 words at its first uniform.
const INCREMENT: &str = "mov r1, unif | shl r0, elem_num, 2 | add t0s, r0, r1 | ldtmu0
    ldi vw_setup, 0x1a00 | add vpm, r4, 1 | ldi vw_setup, 0x80904000 | mov vw_addr, r1 | mov -, vw_wait";

struct Firmware {
    mailbox: Mailbox,
    code: GpuMemory,
    data: GpuMemory,
}

impl Firmware {
    fn new() -> Self {
        let mailbox = Mailbox::new(Default::default());
        mailbox.enable_qpus(true).unwrap();
        let [code, data] = [(); 2].map(|()| mailbox.allocate(4096).unwrap());
        Self { mailbox, code, data }
    }

    fn run(&self, body: &str, skip_flush: bool) -> DriverResult<Option<Modelled>> {
        let base = self.code.bus_address;
        let code = words(&format!("{body} | {END}"))
            .into_iter()
            .flat_map(|word| [word as u32, (word >> 32) as u32]);
        self.code.mapping.write_words(0, &[base + 8, base + 64, self.data.bus_address]);
        self.code.mapping.write_words(16, &code.collect::<Vec<_>>());
        self.mailbox.execute(Execute { programs: 1, control: base, skip_flush, timeout_ms: 1 })
    }
}

#[test]
fn a_launch_sees_the_last_only_after_a_flush() {
    let (firmware, body) = (Firmware::new(), format!("{INCREMENT} | mov irq, 1"));
    for _ in 0..2 {
        let modelled = firmware.run(&body, false).unwrap().unwrap();
        assert_eq!(
            (modelled.instructions, modelled.dma_stores, modelled.launch_cycles),
            (13, 1, 25_000)
        );
    }
    let mut words = [0; 2];
    firmware.data.mapping.read_words(15, &mut words);
    assert_eq!(words, [2, 0]);
    assert_eq!(trap(firmware.run(&body, true)).rule, "stale-read");
}

#[test]
fn released_memory_is_out_of_reach() {
    let firmware = Firmware::new();
    firmware.mailbox.release(firmware.data.handle).unwrap();
    firmware.mailbox.allocate(4096).unwrap();
    assert_eq!(trap(firmware.run(INCREMENT, false)).rule, "outside-buffer");
    assert!(firmware.mailbox.release(firmware.data.handle).is_err());
}

#[test]
fn a_launch_must_interrupt_the_host_in_time() {
    let firmware = Firmware::new();
    assert_eq!(trap(firmware.run("mov irq, 0", false)).rule, "completion");
    let spins = firmware.run("mov -, mutex | :spin | brr -, r:spin | nop | nop | nop", false);
    assert_eq!(spins.unwrap_err().errno(), Some(Errno::TIMEDOUT));
    firmware.mailbox.enable_qpus(false).unwrap();
    assert_eq!(firmware.run("mov irq, 1", false).unwrap_err().errno(), Some(Errno::INVAL));
}

#[test]
fn addresses_are_used_again_once_they_run_out() {
    let mailbox = Mailbox::new(Default::default());
    assert_eq!(mailbox.allocate(1 << 30).unwrap_err().errno(), Some(Errno::NOMEM));
    let kept = mailbox.allocate(1).unwrap().bus_address;
    let addresses: Vec<_> = (0..16_000)
        .map(|_| {
            let memory = mailbox.allocate(1).unwrap();
            mailbox.release(memory.handle).unwrap();
            memory.bus_address
        })
        .collect();
    assert!(addresses[1..].contains(&addresses[0]) && !addresses.contains(&kept));
}
