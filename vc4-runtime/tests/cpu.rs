//! Launches that the `drm` target leaves to the CPU.

use vc4_runtime::{
    Atomics, Device, ErrorKind, Group, Item, Range, Result, Scatter, Target, qpu_kernel, run_groups,
};

/// An atomic's result keeps it off the GPU.
#[qpu_kernel(cpu(allow), checks = true)]
fn places(item: Item, group: Group, tickets: &Atomics<u32>, out: &mut [u32; 4]) {
    let divisor = tickets.fetch_or(0, 0);
    *out = [item.index() as u32, group.index() as u32, group.local_index() as u32, 60 / divisor];
}

#[qpu_kernel(cpu(deny))]
fn rows(item: Item, pitch: usize, out: &Scatter<u32>) {
    out.store(item.y() * pitch + item.x(), 1);
}

#[test]
fn items_know_their_places_and_keep_to_their_views() -> Result<()> {
    let gpu = Device::emulator(Target::Drm);
    let (size, group, items) = ([12, 30, 4], [3, 5, 2], 1440);
    let tickets = Atomics::new(vec![5]);
    let expected = run_groups(size, group, |item, group, (): &()| {
        let mut out = [0; 4];
        places(item, group, &tickets, &mut out);
        out
    });
    let (mut tickets, mut out) = (gpu.upload(&[0, 5])?, gpu.upload(&vec![[9; 4]; items + 2])?);
    let (tickets, view) = (&mut tickets.view_mut(1..)?, &mut out.view_mut(1..=items)?);
    let stats = places::launch(&gpu, Range::new(size).group(group), tickets, view)?.wait()?;
    assert_eq!(out.to_vec()?, [&[[9; 4]], &expected[..], &[[9; 4]]].concat());
    assert_eq!(
        stats.to_string(),
        "0.0ns modelled in 0 passes, leaving out the CPU's time for 1440 items"
    );
    assert!(places::listing(Target::Drm)?.to_string().contains("runs on the CPU"));
    Ok(())
}

#[test]
fn checks_fail_as_on_the_gpu() -> Result<()> {
    let gpu = Device::emulator(Target::Drm);
    let error = places::launch(&gpu, 3, &mut gpu.zeros(1)?, &mut gpu.zeros(3)?).unwrap_err();
    assert!(error.to_string().ends_with("divide by zero (item 0)"), "{error}");
    Ok(())
}

#[test]
fn a_launch_that_is_denied_the_cpu_fails_and_stores_nothing() -> Result<()> {
    let gpu = Device::emulator(Target::Drm);
    let mut out = gpu.zeros(32)?;
    assert_eq!(rows::launch(&gpu, [8, 4], 3, &mut out).unwrap_err().kind(), ErrorKind::Unsupported);
    assert_eq!(out.to_vec()?, [0; 32]);
    assert!(!rows::launch(&gpu, [8, 4], 8, &mut out)?.wait()?.used_cpu());
    Ok(())
}
