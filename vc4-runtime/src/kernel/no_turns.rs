//! Stands for `turns` on Windows for ARM, which has no coroutines.

pub(super) fn take_turns(items: usize, run: &dyn Fn(usize, &dyn Fn())) {
    for item in 0..items {
        run(item, &|| panic!("barriers and reductions cannot run on the CPU on Windows for ARM"));
    }
}
