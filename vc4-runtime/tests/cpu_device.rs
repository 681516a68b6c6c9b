//! The CPU device, which must behave as the others do.

#![forbid(unsafe_code)]

use vc4_runtime::{
    Atomics, Device, ErrorKind, Group, GroupMemory, Item, Range, Result, Scatter, Target,
    qpu_kernel,
};

/// Enough for every core to get a share.
const MANY: usize = 200_000;

#[qpu_kernel]
fn positions(item: Item, shift: isize, flip: bool, out: &mut [u32; 4]) {
    let x = (item.x() as isize + shift) as u32;
    *out = [if flip { !x } else { x }, item.y() as u32, item.z() as u32, item.index() as u32];
}

#[qpu_kernel]
fn rank(
    item: Item,
    group: Group,
    values: &[u32],
    shared: &GroupMemory<u32, 16>,
    odd: &GroupMemory<u32, 1>,
    out: &mut [u32; 4],
) {
    let value = values[item.index()];
    shared.store(group.local_index(), value);
    odd.fetch_add(0, value & 1);
    group.barrier();
    let next = shared.load((group.local_index() + 1) % group.size());
    let spread = group.max(value) - group.min(value);
    *out = [next, odd.load(0), spread + group.sum(value), (100 * group.index() + item.x()) as u32];
}

#[qpu_kernel(cpu(allow))]
fn collide(item: Item, counts: &Atomics<u32>, words: &Scatter<u64>, colours: &Scatter<[u8; 3]>) {
    let mut stirred = item.index() as u32;
    for round in 0..16 {
        stirred = stirred.rotate_left(5) ^ round;
    }
    counts.fetch_add(item.index() % 2, 1);
    words.store(0, (stirred as u64 & 1) * 0xffff_ffff);
    colours.store(item.index(), [item.index() as u8, 1, 2]);
}

#[qpu_kernel(checks = true)]
fn share(item: Item, people: &[u32], out: &mut u32) {
    *out = 100 / people[item.index()];
}

#[qpu_kernel(checks = true, cpu(allow), group_size(4))]
fn place(item: Item, group: Group, places: &[u32], out: &Scatter<u32>) {
    let place = places[item.index()] - group.min(places[item.index()]);
    out.store(place as usize, 1);
}

#[qpu_kernel(checks = "deferred")]
fn look_up(item: Item, indices: &[u32], table: &[u32], out: &mut u32) {
    *out = table[indices[item.index()] as usize];
}

fn emulator_and_cpu() -> [Device; 2] {
    [Device::emulator(Target::Firmware), Device::cpu()]
}

#[test]
fn every_item_runs_once_wherever_the_range_is_cut() -> Result<()> {
    let cpu = Device::cpu();
    for size in [[MANY, 1, 1], [7, 331, 83], [1, 1, 1], [0, 3, 1]] {
        let items = size.iter().product::<usize>();
        let mut out = cpu.upload(&vec![[9; 4]; items + 2])?;
        let range = Range::new(size).offset([5, 6, 7]);
        let job = positions::launch(&cpu, range, -3, true, &mut out.view_mut(1..)?)?;
        let mut expected = vec![[9; 4]; items + 2];
        for item in Item::all(size) {
            positions(item.with_offset([5, 6, 7]), -3, true, &mut expected[1 + item.index()]);
        }
        assert!(out.to_vec()? == expected, "{size:?}");
        assert_eq!((job.wait()?.host_items, job.wait()?.passes), (items as u64, 0));
    }
    Ok(())
}

#[test]
fn groups_give_what_the_gpu_gives() -> Result<()> {
    let values = Vec::from_iter((0..1536u32).map(|i| i * i % 1009));
    let ranges = [
        Range::new(1536).group(16),
        Range::new([24, 64]).group([4, 4]).offset([3, 1]),
        Range::new([8, 6, 32]).group([2, 3, 2]),
        Range::new(5).group(1),
    ];
    for range in ranges {
        let [expected, found] = emulator_and_cpu().map(|device| {
            let mut out = device.zeros(values.len())?;
            rank::launch(&device, range, &device.upload(&values)?, &mut out)?;
            out.to_vec()
        });
        assert!(found? == expected?, "{range:?}");
    }
    Ok(())
}

#[test]
fn racing_stores_leave_one_value_and_atomics_lose_none() -> Result<()> {
    let cpu = Device::cpu();
    let (mut counts, mut words, mut colours) = (cpu.zeros(2)?, cpu.zeros(1)?, cpu.zeros(MANY + 1)?);
    collide::launch(&cpu, MANY, &mut counts, &mut words, &mut colours.view_mut(1..)?)?;
    assert_eq!(counts.to_vec()?, [MANY as u32 / 2; 2]);
    assert!([0, 0xffff_ffff].contains(&words.to_vec()?[0]));
    assert!(colours.map()?[1..].iter().copied().eq((0..MANY).map(|i| [i as u8, 1, 2])));
    Ok(())
}

#[test]
fn a_failed_check_gives_the_gpus_error() -> Result<()> {
    let [expected, found] = emulator_and_cpu().map(|device| {
        let people = device.upload(&[4, 5, 1, 0, 0, 2]).unwrap();
        let (places, mut out) =
            (device.upload(&[1, 2, 3, 4, 5, 6, 77, 8]).unwrap(), device.zeros(6).unwrap());
        let first = share::launch(&device, [2, 3], &people, &mut out);
        let second = place::launch(&device, 8, &places, &mut device.zeros(4).unwrap());
        let short = share::launch(&device, 7, &people, &mut out);
        // The columns may differ.
        let words = |text: &str| {
            Vec::from_iter(
                text.split(':').enumerate().filter(|it| it.0 != 3).map(|it| it.1.to_owned()),
            )
        };
        [first, second, short]
            .map(|result| result.map(drop).map_err(|it| (it.kind(), words(&it.to_string()))))
    });
    assert_eq!(found, expected);
    assert!(matches!(found, [Err((ErrorKind::KernelFailed, _)), Err(_), Err(_)]));
    Ok(())
}

#[test]
fn a_deferred_failure_spoils_what_depends_on_it_until_that_is_overwritten() -> Result<()> {
    for device in emulator_and_cpu() {
        let fails = |error: Option<vc4_runtime::Error>| {
            let text = error.expect("an error").to_string();
            assert!(
                text.starts_with("kernel `look_up`") && text.ends_with("(item 1)"),
                "{device}: {text}"
            );
        };
        let (table, good) = (device.upload(&[1, 0])?, device.upload(&[0, 1])?);
        let [mut out, mut later, mut copy] = [(); 3].map(|()| device.zeros(2).unwrap());
        fails(
            look_up::launch(&device, 2, &device.upload(&[0, 2])?, &table, &mut out)?.wait().err(),
        );
        fails(look_up::launch(&device, 2, &out, &table, &mut later)?.wait().err());
        device.copy(&later, &mut copy)?;
        [&out, &later, &copy].iter().for_each(|spoilt| fails(spoilt.to_vec().err()));

        look_up::launch(&device, 2, &good, &table, &mut out)?;
        assert_eq!(out.to_vec()?, [1, 0], "{device}");
        // The sizes show that the second item fails, so the first leaves no trace.
        fails(look_up::launch(&device, 2, &good.view(1..)?, &table, &mut out).err());
        assert_eq!(out.to_vec()?, [1, 0], "{device}");
    }
    Ok(())
}

#[test]
fn the_first_item_to_fail_is_named_whichever_core_ran_it() -> Result<()> {
    let cpu = Device::cpu();
    let people = Vec::from_iter((0..MANY).map(|i| u32::from(i < 150_001 || i % 100 != 1)));
    let error =
        share::launch(&cpu, MANY, &cpu.upload(&people)?, &mut cpu.zeros(MANY)?).unwrap_err();
    assert!(error.to_string().ends_with("attempt to divide by zero (item 150001)"), "{error}");
    Ok(())
}

/// Not under qemu, which cannot start the test's program again.
#[test]
#[cfg(target_arch = "x86_64")]
fn a_kernels_panic_is_not_printed_and_any_other_is() {
    const NAME: &str = "a_kernels_panic_is_not_printed_and_any_other_is";
    if std::env::var_os("VC4_DEVICE").is_some_and(|name| name == "cpu") {
        let cpu = Device::open().unwrap();
        share::launch(&cpu, 1, &cpu.zeros(1).unwrap(), &mut cpu.zeros(1).unwrap()).unwrap_err();
        std::panic::catch_unwind(|| panic!("the application's own")).unwrap_err();
        return;
    }
    let mut child = std::process::Command::new(std::env::current_exe().unwrap());
    let output = child.args([NAME, "--nocapture"]).env("VC4_DEVICE", "cpu").output().unwrap();
    let printed = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success() && printed.contains("the application's"), "{printed}");
    assert!(!printed.contains("divide"), "{printed}");
}

#[test]
fn a_kernel_may_be_declared_inside_a_function() -> Result<()> {
    #[qpu_kernel(instances(<u8, 2>, <f32, 3>))]
    fn scale<T: Number, const N: usize>(value: &mut T) {
        *value *= N.cast::<T>();
    }
    use vc4_runtime::Number;

    let cpu = Device::cpu();
    let (mut bytes, mut floats) = (cpu.upload(&[7u8])?, cpu.upload(&[0.5f32])?);
    scale::launch::<u8, 2>(&cpu, 1, &mut bytes)?;
    scale::launch::<f32, 3>(&cpu, 1, &mut floats)?;
    assert_eq!((bytes.to_vec()?[0], floats.to_vec()?[0]), (14, 1.5));
    Ok(())
}

#[test]
fn copies_and_fills_keep_to_their_views_and_their_device() -> Result<()> {
    let cpu = Device::cpu();
    let (mut from, mut into) = (cpu.zeros::<[u8; 3]>(20_002)?, cpu.zeros(20_003)?);
    cpu.fill(&mut from.view_mut(1..20_001)?, [1, 2, 3])?;
    cpu.copy(&from, &mut into.view_mut(1..)?)?;
    assert!(into.to_vec()? == [&[[0; 3]; 2][..], &[[1, 2, 3]; 20_000], &[[0; 3]]].concat());
    assert_eq!(
        Device::cpu().fill(&mut from, [0; 3]).unwrap_err().kind(),
        ErrorKind::InvalidArgument
    );
    Ok(())
}
