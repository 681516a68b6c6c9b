//! Catches a kernel's panic with its place in the source, and keeps it from being printed.

use std::cell::Cell;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Once;

thread_local! {
    static IN_KERNEL: Cell<bool> = const { Cell::new(false) };
    static PLACE: Cell<Option<String>> = const { Cell::new(None) };
}

/// Gives the place and the message of a panic.
///
/// The place is missing, and the panic is printed, if the application has replaced the hook since.
pub(super) fn catch(kernel: impl FnOnce()) -> Result<(), String> {
    static HOOK: Once = Once::new();
    // A thread that is unwinding may not change the hook, and under `panic = "abort"` nothing is caught.
    if cfg!(panic = "unwind") && !std::thread::panicking() {
        HOOK.call_once(|| {
            let earlier = panic::take_hook();
            panic::set_hook(Box::new(move |panic| match IN_KERNEL.get() {
                true => PLACE.set(panic.location().map(|place| format!("{place}: "))),
                false => earlier(panic),
            }));
        });
    }
    IN_KERNEL.set(true);
    let outcome = panic::catch_unwind(AssertUnwindSafe(kernel));
    IN_KERNEL.set(false);
    outcome.map_err(|payload| {
        let text = payload.downcast_ref::<String>().map(String::as_str);
        let text = text.or(payload.downcast_ref::<&str>().copied()).unwrap_or("explicit panic");
        PLACE.take().unwrap_or_default() + text
    })
}
