//! Compiled kernels, launched through the public API on both targets.

use vc4_core::binary::{self, Kernel, Param, ParamKind, Signature, Support};
use vc4_runtime::{Arg, Device, ErrorKind, Item, Program, Range, Result, Target, qpu_kernel};

#[qpu_kernel(checks = false)]
fn add(item: Item, step: u32, input: &[u32], output: &mut u32) {
    *output = input[item.index()] + step;
}

#[qpu_kernel(checks = false)]
fn invert(item: Item, input: &[u8], output: &mut u8) {
    *output = !input[item.index()];
}

#[qpu_kernel(checks = false)]
fn gather(item: Item, indices: &[u32], table: &[u32], output: &mut u32) {
    *output = table[indices[item.index()] as usize];
}

#[qpu_kernel(checks = true)]
fn checked_gather(item: Item, indices: &[u32], table: &[u32], output: &mut u32) {
    *output = table[indices[item.index()] as usize];
}

fn devices() -> [Device; 2] {
    [Target::Drm, Target::Firmware].map(Device::emulator)
}

#[track_caller]
fn assert_fails<T>(result: Result<T>, kind: ErrorKind, text: &str) {
    let error = result.err().expect("an error");
    assert!(error.kind() == kind && error.to_string().contains(text), "got: {error:?}");
}

#[test]
fn launches_from_several_threads_chain_without_waiting() {
    for gpu in &devices() {
        let shared = &gpu.upload(&Vec::from_iter(0..100)).unwrap();
        std::thread::scope(|scope| {
            for step in 1..=4 {
                scope.spawn(move || {
                    let [mut from, mut to] = [(); 2].map(|()| gpu.zeros(100).unwrap());
                    gpu.copy(shared, &mut from).unwrap();
                    for _ in 0..25 {
                        add::launch(gpu, 100, step, &from, &mut to).unwrap();
                        std::mem::swap(&mut from, &mut to);
                    }
                    assert_eq!(from.to_vec().unwrap(), Vec::from_iter(25 * step..25 * step + 100));
                });
            }
        });
    }
}

#[test]
fn a_view_may_start_at_any_element() -> Result<()> {
    let bytes = Vec::from_iter((0..4200).map(|i| (i * 7) as u8));
    for gpu in devices() {
        let input = gpu.upload(&bytes)?;
        for (from, into, len) in [(0, 0, 64), (1, 2, 1), (3, 17, 70), (2, 4093, 9), (7, 1, 4100)] {
            let mut output = gpu.upload(&[0xaa; 4200])?;
            let mut view = output.view_mut(into..into + len)?;
            invert::launch(&gpu, len, &input.view(from..from + len)?, &mut view)?;
            let mut expected = vec![0xaa; 4200];
            (0..len).for_each(|i| expected[into + i] = !bytes[from + i]);
            assert!(output.to_vec()? == expected, "{gpu}: {len} from {from} to {into}");
        }
    }
    Ok(())
}

#[test]
fn a_wild_index_reads_inside_its_view_or_zero_if_that_is_empty() -> Result<()> {
    for gpu in devices() {
        let indices = gpu.upload(&[0, 1, 2, 1 << 30, u32::MAX])?;
        let (table, mut output) = (gpu.upload(&[11, 22, 33])?, gpu.zeros(5)?);
        gather::launch(&gpu, 5, &indices, &table.view(1..2)?, &mut output)?;
        assert_eq!(output.to_vec()?, [22; 5], "{gpu}");
        gather::launch(&gpu, 5, &indices, &table.view(1..1)?, &mut output)?;
        assert_eq!(output.to_vec()?, [0; 5], "{gpu}");
    }
    Ok(())
}

#[test]
fn a_failed_check_names_its_line_and_item() -> Result<()> {
    for gpu in devices() {
        let (table, mut output) = (gpu.zeros(3)?, gpu.zeros(6)?);
        let indices = gpu.upload(&[0, 1, 2, 0, 3, 9])?;
        let result = checked_gather::launch(&gpu, [3, 2], &indices, &table, &mut output).map(drop);
        assert_fails(result.clone(), ErrorKind::KernelFailed, "launch.rs:23:");
        assert_fails(result, ErrorKind::KernelFailed, "(item [1, 1])");
        checked_gather::launch(&gpu, 4, &indices, &table, &mut output)?;
    }
    Ok(())
}

#[test]
fn a_launch_that_does_not_fit_its_buffers_runs_nothing() -> Result<()> {
    let invalid = ErrorKind::InvalidArgument;
    for gpu in devices() {
        let (input, mut output) = (gpu.zeros(8)?, gpu.upload(&[5; 8])?);
        let stranger = Device::emulator(gpu.target()).zeros(8)?;
        let mut launch = |range: Range, input| add::launch(&gpu, range, 1, input, &mut output);
        assert_fails(launch(9.into(), &input), invalid, "each of 9 items, but has 8");
        assert_fails(
            launch((-1).into(), &input),
            invalid,
            "kernel `add`: the range -1 is negative",
        );
        assert_fails(launch(8.into(), &stranger), invalid, "`input` is a buffer of another device");
        assert_eq!(launch([8, 0].into(), &input)?.wait()?.passes, 0);
        assert_eq!(output.to_vec()?, [5; 8]);
    }
    Ok(())
}

#[test]
fn a_large_launch_reports_its_progress() -> Result<()> {
    const ITEMS: usize = 1 << 16;
    for (gpu, least_reports) in devices().into_iter().zip([16, 1]) {
        let (input, mut output) = (gpu.zeros(ITEMS)?, gpu.zeros(ITEMS)?);
        let (sender, receiver) = std::sync::mpsc::channel();
        vc4_runtime::__private::watch_progress(
            move |news| {
                if let vc4_runtime::__private::Progress::Done(share) = news {
                    sender.send(share).unwrap();
                }
            },
            || add::launch(&gpu, ITEMS, 1, &input, &mut output),
        )?;
        let shares = Vec::from_iter(receiver);
        assert!(shares.len() >= least_reports && shares.is_sorted(), "{gpu}: {shares:?}");
        assert_eq!(shares.last(), Some(&1.0), "{gpu}");
    }
    Ok(())
}

/// A binary with one kernel that has a signature and no code.
fn codeless_binary() -> Vec<u8> {
    let params = [("n", ParamKind::Value), ("out", ParamKind::Write), ("tile", ParamKind::Local)];
    let param = |(name, kind): (&str, _)| Param {
        name: name.into(),
        type_name: "int".into(),
        size: 4,
        kind,
    };
    let kernel = Kernel {
        overwrites: Vec::new(),
        signature: Signature {
            name: "k".into(),
            params: params.map(param).into(),
            group_size: None,
        },
        checks: Vec::new(),
        prints: Vec::new(),
        locations: Vec::new(),
        drm: Support::Refused { reason: "it has a barrier".into(), span: 0 },
        firmware: Support::NotBuilt,
        cpu: Support::NotBuilt,
    };
    binary::Program { kernels: vec![kernel] }.to_bytes()
}

#[test]
fn untyped_arguments_are_held_against_the_signature() -> Result<()> {
    // SAFETY: the binary holds no code.
    let program = unsafe { Program::from_bytes(&codeless_binary()) }?;
    let [gpu, firmware] = devices();
    let refused = |args: &[Arg], text| {
        assert_fails(program.launch(&gpu, "k", 1, args), ErrorKind::InvalidArgument, text);
    };
    let (n, mut out) = (|| Arg::value(&1), gpu.zeros::<u8>(8)?);
    refused(&[n()], "takes 3 arguments, not 1");
    refused(&[Arg::bytes(&[1]), Arg::buffer_mut(&mut out), Arg::local(4)], "`int` of 4 bytes");
    refused(&[n(), Arg::buffer(&out), Arg::local(4)], "`out` takes a mutable buffer");
    refused(&[n(), Arg::buffer_mut(&mut out.view_mut(1..)?), Arg::local(4)], "multiple of 4");
    refused(&[n(), Arg::buffer_mut(&mut out), n()], "`tile` takes a size of local memory");
    refused(&[n(), Arg::buffer_mut(&mut out), Arg::local(usize::MAX)], "16384 bytes of local");
    assert_fails(program.launch(&gpu, "j", 1, &[]), ErrorKind::InvalidArgument, "no kernel `j`");

    for (gpu, text) in [(gpu, "it has a barrier"), (firmware, "not compiled for the firmware")] {
        let mut out = gpu.zeros::<i32>(1)?;
        let result = program.launch(&gpu, "k", 1, &[n(), Arg::buffer_mut(&mut out), Arg::local(4)]);
        assert_fails(result, ErrorKind::Unsupported, text);
    }
    Ok(())
}

#[test]
fn a_damaged_binary_is_refused() {
    let bytes = codeless_binary();
    // SAFETY: the binary holds no code.
    let result = unsafe { Program::from_bytes(&bytes[..bytes.len() - 1]) };
    assert_fails(result, ErrorKind::InvalidProgram, "damaged");
}
