//! A failed check comes back as an error with its file, line and item.

use vc4_runtime::{ErrorKind, Group, Item, Job, Range, Result, Scatter, qpu_kernel};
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
        8 => (i32::MIN / (8 - value as i32)) as u32,
        _ => value,
    };
    assert!(mistake != 6 || value < 9, "a large value");
    debug_assert_ne!(mistake + value, 16);
}

#[test]
fn each_kind_of_failure_names_its_line_and_the_first_item() -> Result<()> {
    let failures = [
        (0, "index out of range: the length is 35 but the index is 36"),
        (1, "attempt to divide by zero"),
        (2, "called `unwrap` on a `None` value"),
        (3, "index out of range: the length is 3 but the index is 9"),
        (4, "slice range out of range: the length is 35 but the range is 3..39"),
        (5, "too large"),
        (9, "a large value"),
        (10, "assertion `left != right` failed\n  left: 16\n right: 16"),
        (6, "attempt to divide with overflow"),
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
fn by_profile(item: Item, x: &[u32], out: &mut u32) {
    assert!(x[item.index()] != 1);
    debug_assert!(x[item.index()] != 2);
    *out = 1;
}

#[test]
fn a_debug_build_reports_from_the_launch_and_a_release_build_later() -> Result<()> {
    for (place, gpu) in devices(BOTH_TARGETS) {
        let launch = |x| by_profile::launch(&gpu, 1, &gpu.upload(&[x])?, &mut gpu.zeros(1)?);
        assert_eq!(launch(1).is_err(), cfg!(debug_assertions), "{place}");
        assert!(launch(1).and_then(|job| job.wait()).is_err(), "{place}");
        assert_eq!(launch(2).and_then(|job| job.wait()).is_err(), cfg!(debug_assertions));
    }
    Ok(())
}

fn assert_fails<T>(outcome: Result<T>, ending: &str, place: &str) {
    let Err(error) = outcome else { panic!("{place}: no error, not {ending}") };
    assert_eq!(error.kind(), ErrorKind::KernelFailed, "{place}: {error}");
    assert!(error.to_string().ends_with(ending), "{place}: {error}, not {ending}");
}

#[qpu_kernel(checks = "deferred")]
fn look_up(item: Item, table: &[u32], at: &[u32], out: &mut u32) {
    *out = table[at[item.index()] as usize];
}

#[qpu_kernel(checks = "deferred")]
fn look_up_in_place(table: &[u32], at: &mut u32) {
    *at = table[*at as usize];
}

#[test]
fn a_deferred_failure_spoils_the_outputs_and_what_is_made_of_them() -> Result<()> {
    const FAILURE: &str = "the length is 4 but the index is 999 (item 7001)";
    let at: Vec<u32> =
        (0..9000).map(|i| if i % 1500 == 1001 && i > 7000 { 999 } else { i % 4 }).collect();
    for (place, gpu) in devices(BOTH_TARGETS) {
        let (table, mut at) = (gpu.upload(&[3, 2, 1, 0])?, gpu.upload(&at)?);
        let [mut out, mut later, mut copy] = [(); 3].map(|()| gpu.zeros(9000).unwrap());
        let job = look_up::launch(&gpu, 9000, &table, &at, &mut out)?;
        let next = look_up::launch(&gpu, 9000, &table, &out, &mut later)?;
        gpu.copy(&later, &mut copy)?;
        for buffer in [&copy, &later, &out] {
            assert_fails(buffer.to_vec(), FAILURE, &place);
        }
        assert_fails(job.wait(), FAILURE, &place);
        assert_fails(next.wait(), FAILURE, &place);

        // Good data mends them.
        look_up::launch(&gpu, 9000, &table, &gpu.zeros(9000)?, &mut out)?;
        gpu.fill(&mut later, 3)?;
        assert_eq!(out.to_vec()?, later.to_vec()?, "{place}");

        look_up_in_place::launch(&gpu, 9000, &table, &mut at)?;
        assert_fails(at.to_vec(), FAILURE, &place);
    }
    Ok(())
}

#[test]
fn a_failure_that_the_sizes_show_comes_from_the_launch_and_changes_nothing() -> Result<()> {
    for (place, gpu) in devices(BOTH_TARGETS) {
        let mut out = gpu.upload(&[7; 40])?;
        let outcome = look_up::launch(&gpu, 40, &gpu.upload(&[1])?, &gpu.zeros(33)?, &mut out);
        assert_fails(outcome, "the length is 33 but the index is 33 (item 33)", &place);
        assert_eq!(out.to_vec()?, [7; 40], "{place}");
    }
    Ok(())
}

/// Makes each of these with and without checks.
macro_rules! twins {
    ($($kernels:item)*) => {
        #[vc4_runtime::qpu_module(checks = true)]
        mod checked {
            use vc4_runtime::{Item, qpu_kernel};
            $($kernels)*
        }
        #[vc4_runtime::qpu_module(checks = false)]
        mod unchecked {
            use vc4_runtime::{Item, qpu_kernel};
            $($kernels)*
        }
    };
}

twins! {
    #[qpu_kernel]
    pub fn clamped(item: Item, x: &[u32], out: &mut u32) {
        let (w, h) = (item.width() as i32, item.height() as i32);
        for d in -1..=1 {
            let (column, row) = (item.x() as i32 + d, item.y() as i32 - d);
            *out += x[(row.clamp(0, h - 1) * w + column.clamp(0, w - 1)) as usize];
        }
    }

    #[qpu_kernel]
    pub fn guarded(item: Item, x: &[u32], out: &mut u32) {
        let (i, w) = (item.index(), item.width());
        if item.x() > 0 && item.y() + 1 < item.height() {
            *out = x[item.y() * w + item.x() - 1] + x[(item.y() + 1) * w + item.x()];
        }
        *out += x[i - i % 4 + 3] + x[x[i] as usize % x.len()];
    }

    #[qpu_kernel]
    #[allow(clippy::needless_range_loop)]
    pub fn windowed(item: Item, x: &[u32], out: &mut u32) {
        let mut count = 0usize;
        for k in item.index().saturating_sub(2)..(item.index() + 3).min(x.len()) {
            if x[k] > 9 {
                count += 1;
            }
        }
        *out = count as u32 + x[item.y() * item.width()..][..item.width()].iter().sum::<u32>();
    }
}

#[test]
fn checks_that_the_launch_proves_cost_nothing() -> Result<()> {
    for (place, gpu) in devices(BOTH_TARGETS).into_iter().take(2) {
        let x = gpu.upload(&Vec::from_iter(0..128))?;
        macro_rules! compare {
            ($($kernel:ident)*) => {$(
                let [with, without] = [checked::$kernel::launch, unchecked::$kernel::launch].map(|launch| {
                    let mut out = gpu.zeros(128).unwrap();
                    let stats = launch(&gpu, [16, 8], &x, &mut out).unwrap().wait().unwrap();
                    (out.to_vec().unwrap(), stats.passes, stats.modelled.unwrap().instructions)
                });
                let name = stringify!($kernel);
                assert_eq!(with.0, without.0, "{name} on {place}");
                assert_eq!(with.1, without.1, "{name} on {place}");
                assert!(with.2 <= without.2 * 21 / 20, "{name} on {place}: {} for {}", with.2, without.2);
            )*};
        }
        compare!(clamped guarded windowed);
    }
    Ok(())
}

#[qpu_kernel(checks = true)]
fn sizes(item: Item, case: u32, n: usize, out: &mut u32) {
    let (i, signed) = (item.index(), -(item.index() as isize));
    *out = match case {
        0 => i * n / 7,
        1 => i + n * 2,
        2 => 2 - i,
        3 => i << n,
        4 => (i as u64 * n as u64) as usize,
        5 => (signed * n as isize) as usize,
        6 => (signed - n as isize * 2) as usize,
        7 => i.pow(n as u32),
        _ => i.wrapping_sub(1).wrapping_mul(n),
    } as u32;
}

#[test]
fn a_size_that_overflows_is_an_error() -> Result<()> {
    let half = i32::MAX as usize;
    let cases =
        [(half, 3), (half, 2), (0, 3), (31, 2), (half, 3), (half, 2), (half / 2, 3), (21, 3)];
    for (place, gpu) in devices(BOTH_TARGETS) {
        let mut out = gpu.zeros(5)?;
        for (case, (n, first)) in (0..).zip(cases) {
            sizes::launch(&gpu, first, case, n, &mut out)?;
            let outcome = sizes::launch(&gpu, 5, case, n, &mut out);
            assert_fails(outcome, &format!("it has 32 bits on the GPU (item {first})"), &place);
        }
        sizes::launch(&gpu, 5, 8, half, &mut out)?;
    }
    Ok(())
}

#[qpu_kernel(checks = "deferred")]
fn wander(item: Item, x: &[u32], out: &mut u32) {
    let mut at = item.index();
    while x[at] != 0 {
        at += 1;
    }
    *out = at as u32;
}

#[qpu_kernel(checks = "deferred")]
fn spin(item: Item, x: &[u32], out: &mut u32) {
    while x[item.index()] == 0 {}
    *out = 1;
}

#[test]
fn a_loop_ends_at_a_failure_and_one_that_never_ends_is_an_error() -> Result<()> {
    let finish = |job: Result<Job>| job?.wait();
    for (place, gpu) in devices(BOTH_TARGETS).into_iter().take(2) {
        let (x, mut out) = (gpu.upload(&[1, 0, 1])?, gpu.zeros(3)?);
        let outcome = finish(wander::launch(&gpu, 3, &x, &mut out));
        assert_fails(outcome, "the length is 3 but the index is 3 (item 2)", &place);
        finish(spin::launch(&gpu, 1, &x, &mut out))?;
        assert_fails(finish(spin::launch(&gpu, 3, &x, &mut out)), "items or launches", &place);
    }
    Ok(())
}

#[qpu_kernel(checks = "deferred", cpu(allow))]
fn scatter(item: Item, at: &[u32], out: &Scatter<u32>) {
    out.store(at[item.index()] as usize, 1);
}

#[test]
fn a_store_out_of_range_fails_too() -> Result<()> {
    for (place, gpu) in devices(BOTH_TARGETS) {
        let mut out = gpu.zeros(3)?;
        scatter::launch(&gpu, 3, &gpu.upload(&[2, 3, 4])?, &mut out)?;
        assert_fails(out.to_vec(), "the length is 3 but the index is 3 (item 1)", &place);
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
