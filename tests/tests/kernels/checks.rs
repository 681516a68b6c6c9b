//! A failed check comes back as an error with its file, line and item.

use vc4_runtime::{ErrorKind, Group, Item, Range, Result, qpu_kernel};
use vc4_tests::kernels::{BOTH_TARGETS, devices};

const FIRST_LINE: u32 = line!() + 6;

#[qpu_kernel(checks = true)]
fn fragile(item: Item, mistake: u32, x: &[u32], out: &mut u32) {
    let value = x[item.index()];
    *out = match mistake {
        0 => x[value as usize * 4],
        1 => 100 / (9 - value),
        2 => 8u32.checked_sub(value).unwrap(),
        3 => [1, 2, 3][value as usize],
        4 => x[3..value as usize * 4 + 3].len() as u32,
        5 if value > 1 => unreachable!("too large"),
        _ => value,
    };
    assert!(mistake != 6 || value < 9, "a large value");
    debug_assert_ne!(mistake + value, 16);
}

#[test]
fn each_kind_of_failure_names_its_line_and_the_first_item() -> Result<()> {
    let failures = [
        (0, "index out of range"),
        (1, "attempt to divide by zero"),
        (2, "called `unwrap` on a `None` value"),
        (3, "index out of range"),
        (4, "slice range out of range"),
        (5, "too large"),
        (8, "a large value"),
        (9, "assertion failed"),
    ];
    let x: [u32; 35] = std::array::from_fn(|i| if i == 18 || i == 33 { 9 } else { 1 });
    for (place, gpu) in devices(BOTH_TARGETS) {
        let (x, mut out) = (gpu.upload(&x)?, gpu.zeros(35)?);
        for (mistake, (line, message)) in (0..).zip(failures) {
            let error = fragile::launch(&gpu, [7, 5], mistake, &x, &mut out).unwrap_err();
            let (text, line) = (error.to_string(), format!("checks.rs:{}:", FIRST_LINE + line));
            assert_eq!(error.kind(), ErrorKind::KernelFailed, "{place}: {text}");
            assert!(text.contains(&line), "{place}: {text}, not {line}");
            assert!(text.ends_with(&format!("{message} (item [4, 2])")), "{place}: {text}");
        }
        fragile::launch(&gpu, [7, 5], 99, &x, &mut out)?;
        assert_eq!(out.to_vec()?, x.to_vec()?);
    }
    Ok(())
}

#[qpu_kernel]
fn by_profile(item: Item, out: &mut u32) {
    assert!(item.index() < 3);
    *out = 1;
}

#[test]
fn checks_follow_the_builds_profile_unless_a_kernel_chooses() -> Result<()> {
    for (place, gpu) in devices(BOTH_TARGETS) {
        let outcome = by_profile::launch(&gpu, 4, &mut gpu.zeros(4)?);
        assert_eq!(outcome.is_err(), cfg!(debug_assertions), "{place}");
    }
    Ok(())
}

#[qpu_kernel(checks = true)]
fn fails_before_a_barrier(item: Item, group: Group, x: &[u32], out: &mut u32) {
    let share = 100 / x[item.index()];
    assert!(x[item.index()] > 0);
    *out = group.sum(share);
}

#[test]
fn an_item_that_fails_does_not_leave_its_group_waiting() -> Result<()> {
    for (place, gpu) in devices(BOTH_TARGETS) {
        let x = gpu.upload(&std::array::from_fn::<u32, 40, _>(|i| (i != 25).into()))?;
        let range = Range::new(40).group(20);
        let error =
            fails_before_a_barrier::launch(&gpu, range, &x, &mut gpu.zeros(40)?).unwrap_err();
        assert!(error.to_string().ends_with("divide by zero (item 25)"), "{place}: {error}");
    }
    Ok(())
}

#[qpu_kernel(checks = false, emit_ir)]
fn typed_by_a_message(item: Item, out: &mut u32) {
    let big = 1 << 31;
    assert!(item.x() < 9, "{power}", power = u64::pow(big, 1));
    *out = (big >> 31) as u32;
}

#[test]
fn the_operands_of_a_message_take_part_in_inference() {
    vc4_tests::compare!(typed_by_a_message, [2]);
}
