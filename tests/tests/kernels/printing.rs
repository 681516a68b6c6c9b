//! What kernels print, and what their checks say, against the same functions as rustc compiles them.

use std::panic::catch_unwind;
use std::process::Command;

use vc4_runtime::{Device, Result, qpu_module};
use vc4_tests::kernels::{BOTH_TARGETS, devices};

macro_rules! helper {
    ($name:ident, $format:literal, $step:expr) => {
        #[vc4_runtime::qpu_fn]
        fn $name<T: Copy + std::fmt::Debug>(value: T) -> T {
            let own = 2 * $step;
            #[cfg(test)]
            println!($format, value, own);
            println!("{own}");
            value
        }
    };
}
helper!(traced, "{:?} by {}", 1u32 + 2);

#[qpu_module(cpu(allow), checks = true)]
mod shown {
    use vc4_runtime::{Item, qpu_kernel};

    const LIMIT: u32 = 3;

    #[derive(Clone, Copy, Debug, PartialEq)]
    pub enum Channel {
        Red = 7,
        Green = -2,
        Blue,
    }

    #[derive(Clone, Copy, Debug, PartialEq)]
    pub struct Level(pub i16);

    #[derive(Debug)]
    pub struct Nothing;

    #[derive(Debug, PartialEq)]
    #[allow(dead_code)]
    pub enum Mark {
        Blank,
        Dot(u32, bool),
        Line { length: f32 },
    }

    fn mark(i: u32) -> Mark {
        match i % 3 {
            0 => Mark::Blank,
            1 => Mark::Dot(i, i > 5),
            _ => Mark::Line { length: i as f32 },
        }
    }

    #[derive(Clone, Copy, Debug, PartialEq)]
    pub struct Pixel {
        pub channel: Channel,
        pub r#in: [Level; 2],
        pub alpha: Option<f32>,
    }

    #[derive(PartialEq)]
    pub struct ByHand(pub u32);

    impl std::fmt::Debug for ByHand {
        fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
            f.write_str("by hand")
        }
    }

    fn pixel(i: u32) -> Pixel {
        let channel = [Channel::Red, Channel::Green, Channel::Blue][i as usize % 3];
        let alpha = if i & 1 == 0 { None } else { Some(i as f32 * 0.25) };
        Pixel { channel, r#in: [Level(-300), Level(i as i16)], alpha }
    }

    #[qpu_kernel]
    pub fn values(x: &[u32], id: &mut u32) {
        let (i, width) = (*id, *id as usize % 5 + 2);
        let (half, wide) = (i as f32 * 0.5 - 4.25, (i as i64 - 9) << 33);
        print!("{i:3} {0:#06x} {half:+8.2} {half:e} {wide} {{}} ", x[i as usize] as i8);
        println!("{:é^7} {:>4}|{:?} {LIMIT} {:width$.*}", i > 4, "{}", 'c', 1, half);
        println!("{n:0w$b} {0:.1$}", half, width, n = i, w = 7);
        for k in 0..i % 3 {
            eprintln!("round {k} of {i}");
        }
        if i % 8 == 3 {
            let own = &x[..i as usize / 8];
            println!("{own:?} {own:#?} {:02x?} {:?} {:?}", [[i; 2]; 2], (i,), (Nothing, ()));
            println!("{:?} {:#?} {:?}", pixel(i), (pixel(i + 1), 1..=i), x.get(18..i as usize));
            println!("{:?}", [i as u8; 40]);
            println!("{:?} {:#?} {:?}", mark(i), [mark(i + 1), mark(i + 2)], i.cmp(&11));
            println!();
            super::traced(super::traced((half, pixel(i).channel)).0);
        }
        *id = i + 1;
    }

    #[qpu_kernel]
    pub fn debugging(x: &[u32], id: &mut u32) {
        #[cfg(test)]
        let step = 1;
        #[cfg(not(test))]
        let step = 'x';
        #[cfg(any())]
        unsafe {
            nothing_of_the_kind()
        }
        #[cfg(all(test, not(any())))]
        eprint!("kept ");
        let (a, b) = dbg!(x[*id as usize] + 1, (*id, 2u8));
        *id = match dbg!(a * b.0) {
            #[cfg(not(test))]
            0 => 5,
            product => product + step,
        };
        dbg!();
    }

    #[qpu_kernel]
    pub fn failing(mistake: u32, x: &[u32], id: &mut u32) {
        let i = *id;
        let is_right = |number: u32| mistake != number || i < 5;
        assert!(is_right(0), "{} is over {LIMIT}, at {:.1}", x[i as usize], i as f32 * 0.5);
        assert_eq!(is_right(1), i < 99);
        assert_ne!([i, 1], [if is_right(2) { 99 } else { i }, 1], "at {i:#x}");
        debug_assert_eq!(pixel(i), pixel(if is_right(3) { i } else { 0 }));
        // Out of range, but only worked out for a check that fails.
        assert!(i < 99, "{}", x[99]);
        if !is_right(4) {
            panic!("{:?} and {}", x.get(i as usize), -1 - ((i as i64) << 40));
        }
        assert_eq!(ByHand(i), ByHand(i + u32::from(!is_right(5))), "{}", stringify!(i));
        assert_eq!([i; 8], [i + u32::from(!is_right(6)); 8]);
        assert_eq!(mark(i), mark(i + 2 * u32::from(!is_right(7))));
    }

    #[qpu_kernel]
    pub fn until_failure(id: &mut u32) {
        print!("{id}");
        assert!(*id != 1);
        print!("; ");
    }

    #[qpu_kernel]
    pub fn too_much(item: Item, rounds: u32) {
        for _ in 0..rounds {
            println!("{:?}", [item.index() as u64; 16]);
        }
    }
}

const ITEMS: u32 = 21;
const CHILD: &str = "VC4_TEST_PRINTS";
const SEPARATOR: &str = "<<section>>";

/// What each of a test's sections prints to the two streams. To learn that, it runs the test again
/// as a process of its own, in which it runs the sections and gives `None`.
fn printed(test: &str, sections: impl FnOnce(&dyn Fn()) -> Result<()>) -> Option<Vec<[String; 2]>> {
    if std::env::var_os(CHILD).is_some() {
        let separate = || {
            print!("{SEPARATOR}");
            eprint!("{SEPARATOR}");
        };
        separate();
        sections(&separate).unwrap();
        return None;
    }
    let [out, err] = run_again(test, &["--nocapture"]);
    let both = out.split(SEPARATOR).zip(err.split(SEPARATOR)).skip(1);
    let mut sections: Vec<_> = both.map(|(out, err)| [out.into(), err.into()]).collect();
    sections.pop();
    Some(sections)
}

fn run_again(test: &str, flags: &[&str]) -> [String; 2] {
    let mut command = Command::new(std::env::current_exe().unwrap());
    command.args(["--exact", &format!("printing::{test}")]).args(flags).env(CHILD, "1");
    let output = command.output().unwrap();
    let streams = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    assert!(output.status.success() && streams[0].contains("1 passed"), "{streams:?}");
    streams
}

fn inputs() -> [Vec<u32>; 2] {
    [(0..ITEMS).map(|i| i * 37).collect(), (0..ITEMS).collect()]
}

#[test]
fn lines_are_those_of_the_cpu_and_come_in_the_order_of_the_items() {
    let test = "lines_are_those_of_the_cpu_and_come_in_the_order_of_the_items";
    let sections = printed(test, |end_section| {
        let [x, mut ids] = inputs();
        ids.iter_mut().for_each(|id| shown::values(&x, id));
        ids[..3].iter_mut().for_each(|id| shown::debugging(&x, id));
        end_section();
        for (place, gpu) in devices(BOTH_TARGETS) {
            let (x, mut out) = (gpu.upload(&x)?, gpu.upload(&inputs()[1])?);
            shown::values::launch(&gpu, [7, 3], &x, &mut out)?.wait()?;
            shown::debugging::launch(&gpu, 3, &x, &mut out)?.wait()?;
            assert_eq!(out.to_vec()?, ids, "{place}");
            end_section();
        }
        Ok(())
    });
    let Some(sections) = sections else { return };
    assert_eq!(sections.len(), 1 + devices(BOTH_TARGETS).len());
    assert!(sections[0][1].contains("x[*id as usize] + 1 = 38\n"), "{}", sections[0][1]);
    for section in &sections {
        assert_eq!(section, &sections[0]);
    }
}

#[test]
fn an_item_prints_until_it_fails_and_the_harness_captures_that() {
    let test = "an_item_prints_until_it_fails_and_the_harness_captures_that";
    let sections = printed(test, |end_section| {
        for gpu in BOTH_TARGETS.iter().map(|&target| Device::emulator(target)) {
            assert!(shown::until_failure::launch(&gpu, 3, &mut gpu.upload(&[0, 1, 2])?).is_err());
            end_section();
        }
        Ok(())
    });
    let Some(sections) = sections else { return };
    assert_eq!(sections, [["0; 12; ", ""]; 2]);
    assert!(!run_again(test, &[]).concat().contains("0; 1"));
}

#[test]
fn a_full_log_keeps_whole_lines_and_says_that_it_lost_others() {
    const FITTING: usize = (1 << 20) / (4 * 34);
    let sections = printed("a_full_log_keeps_whole_lines_and_says_that_it_lost_others", |end| {
        for gpu in BOTH_TARGETS.iter().map(|&target| Device::emulator(target)) {
            shown::too_much::launch(&gpu, 32, 250)?.wait()?;
            end();
        }
        Ok(())
    });
    let Some(sections) = sections else { return };
    assert_eq!(sections.len(), BOTH_TARGETS.len());
    let lines: Vec<_> = (0..32).map(|item| format!("{:?}", [item; 16])).collect();
    for [out, err] in sections {
        let item = |line| lines.iter().position(|known| known == line).unwrap();
        let items: Vec<_> = out.lines().map(item).collect();
        assert!(items.is_sorted() && items.len() == FITTING, "{} lines", items.len());
        assert!(err.starts_with("kernel `too_much`: some of what it printed is lost"), "{err}");
    }
}

#[test]
fn a_failed_check_says_what_rust_says() -> Result<()> {
    let [x, ids] = inputs();
    let on_the_cpu = |mistake| {
        let panic = catch_unwind(|| shown::failing(mistake, &x, &mut 5)).unwrap_err();
        *panic.downcast::<String>().unwrap()
    };
    // Only the GPU's settings have `debug_assert!` in every build.
    let mut expected: Vec<_> = (0..5)
        .chain([7])
        .filter(|&mistake| mistake != 3 || cfg!(debug_assertions))
        .map(|mistake| (mistake, on_the_cpu(mistake)))
        .collect();
    expected.push((5, "assertion `left == right` failed: _\n  left: _\n right: _".into()));
    expected.push((6, "left: [5, 5, 5, 5, 5, 5, ..]\n right: [6, 6, 6, 6, 6, 6, ..]".into()));
    for (place, gpu) in devices(BOTH_TARGETS) {
        let (x, mut ids) = (gpu.upload(&x)?, gpu.upload(&ids)?);
        for (mistake, message) in &expected {
            let error = shown::failing::launch(&gpu, ITEMS, *mistake, &x, &mut ids).unwrap_err();
            let ending = format!("{message} (item 5)");
            assert!(error.to_string().ends_with(&ending), "{place}: {error}, not {ending}");
        }
        shown::failing::launch(&gpu, ITEMS, 99, &x, &mut ids)?.wait()?;
    }
    Ok(())
}
