//! Devices that are emulated.

use std::env;

use vc4_core::binary::Target;

use super::{Device, DeviceKind, Driver};
use crate::{Result, emulator};

impl Device {
    /// Like [`open`](Self::open), but emulates the DRM target on a machine with no VideoCore IV.
    ///
    /// # Errors
    ///
    /// If the machine has that GPU and it cannot be opened: a Pi that is set up wrongly does not
    /// silently run slowly.
    pub fn open_or_emulate() -> Result<Self> {
        Self::open_or("the emulator", || Self::emulator(Target::Drm))
    }

    /// An emulator of `target`. It never touches hardware.
    ///
    /// Its seed is the environment variable `VC4_EMULATOR_SEED`, or 0.
    pub fn emulator(target: Target) -> Self {
        let text = env::var_os("VC4_EMULATOR_SEED").unwrap_or_default();
        Self::emulator_with_seed(target, seed_from(&text.to_string_lossy()))
    }

    /// An emulator of `target` that settles by `seed` whatever the hardware leaves open, such as
    /// the order in which items run. A sound kernel gives the same results for every seed.
    pub fn emulator_with_seed(target: Target, seed: u64) -> Self {
        emulator_with(target, emulator::Options { seed, ..Default::default() })
    }
}

/// An emulator that behaves as `options` say.
pub fn emulator_with(target: Target, options: emulator::Options) -> Device {
    let driver = match target {
        Target::Firmware => Driver::Mailbox(Box::new(emulator::Mailbox::new(options))),
        _ => Driver::Drm(Box::new(emulator::Drm::new(options))),
    };
    Device::new(driver, DeviceKind::Emulator { seed: options.seed })
        .expect("a new emulator has room for the runtime's own few pages")
}

/// A number is its own seed, and any other text stands for one.
fn seed_from(text: &str) -> u64 {
    let fold = |seed: u64, byte| seed.wrapping_mul(257).wrapping_add(u64::from(byte));
    text.trim().parse().unwrap_or_else(|_| text.bytes().fold(0, fold))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn devices_are_chosen_by_name() {
        for target in [Target::Drm, Target::Firmware] {
            let device = Device::named(&format!("emulator-{target}")).unwrap();
            assert_eq!((device.target(), device.is_emulated()), (target, true));
        }
        let error = Device::named("gpu").unwrap_err().to_string();
        assert!(error.starts_with("VC4_DEVICE is `gpu`; it may be drm,"), "{error}");
    }

    #[test]
    fn any_text_is_a_seed() {
        assert_eq!(["", "42", "42\r\n"].map(seed_from), [0, 42, 42]);
        assert_ne!(seed_from("ab"), seed_from("ba"));
    }
}
