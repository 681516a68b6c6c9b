//! The real drivers, making their real system calls, which are caught and served by the emulator.

#![allow(unsafe_code)]

mod board;
mod files;
mod firmware;
mod intercept;
mod resets;
mod vc4;

use std::ffi::c_int;
use std::os::fd::{FromRawFd, OwnedFd};
use std::sync::Mutex;

use libc::{EACCES, EINTR, EINVAL, ENODEV, ENOMEM, ETIME, ETIMEDOUT};

use self::board::{Board, RENDER_NODE, Site, VCIO, VCSM};
use self::files::MemoryFile;
use super::programs::{ITEMS, increment};
use super::{TARGETS, assert_fails};
use crate::gpu::lock;
use crate::{Buffer, Device, ErrorKind, Result, Target};

fn pi3(target: Target) -> Board {
    Board::new("bcm2837", target)
}

fn open() -> Result<Device> {
    Device::hardware(&TARGETS)
}

fn plant(board: &Mutex<Board>, site: Site, errno: c_int) {
    lock(board).fault = Some((site, errno));
}

/// Runs two launches in a row without waiting, dropping all but the last buffer while they are queued.
fn add_two(device: &Device, start: u32) -> Result<Buffer<u32>> {
    let (mut middle, mut last) = (device.zeros(ITEMS)?, device.zeros(ITEMS)?);
    increment(device, &device.upload(&[start; ITEMS])?, &mut middle)?;
    increment(device, &middle, &mut last)?;
    Ok(last)
}

fn works(device: &Device) -> Result<()> {
    assert_eq!(add_two(device, 40)?.to_vec()?, [42; ITEMS]);
    Ok(())
}

#[test]
fn each_set_up_opens_its_target_and_computes() {
    for (target, path) in [(Target::Drm, RENDER_NODE), (Target::Firmware, VCIO)] {
        pi3(target).run(|_| {
            let device = open().unwrap();
            assert_eq!(device.to_string(), format!("VideoCore IV ({target} target, {path})"));
            works(&device).unwrap();
        });
    }
}

#[test]
fn each_model_gets_its_alias() {
    for (chip, alias) in [("bcm2835", 0x4), ("bcm2836", 0xc), ("bcm2837", 0xc)] {
        Board::new(chip, Target::Firmware).run(|board| {
            works(&open().unwrap()).unwrap();
            assert_eq!(lock(board).firmware.alias >> 28, alias, "{chip}");
        });
    }
}

#[test]
fn a_board_that_cannot_be_used_says_why() {
    use ErrorKind::{NoGpu, Unavailable};
    let refused = |board: Board, kind, text| board.run(|_| assert_fails(open(), kind, text));
    let faulty = |target, site, errno| {
        let mut board = pi3(target);
        board.fault = Some((site, errno));
        board
    };
    let (drm, firmware) = (Target::Drm, Target::Firmware);

    refused(Board::new("bcm2711", firmware), NoGpu, "Pi 4 or 5 has another GPU");
    refused(Board::new("unheard-of", firmware), NoGpu, "no VideoCore IV");
    refused(faulty(drm, Site::Open(RENDER_NODE), EACCES), Unavailable, "the `render` group");
    refused(faulty(drm, Site::Open(RENDER_NODE), EACCES), Unavailable, "KMS is on");
    refused(faulty(drm, Site::Ioctl(vc4::GET_PARAM), ENODEV), Unavailable, "switched off");
    refused(faulty(firmware, Site::Open(VCIO), EACCES), Unavailable, "the `video` group");
    refused(faulty(firmware, Site::Open(VCIO), EACCES), Unavailable, "udev/rules.d");
    refused(
        faulty(firmware, Site::Ioctl(firmware::PROPERTY), ENODEV),
        Unavailable,
        "enable the QPUs",
    );
    refused(faulty(firmware, Site::Open(VCSM), EACCES), Unavailable, "add `dtoverlay=vc4-kms-v3d`");
    refused(faulty(firmware, Site::Open(VCSM), libc::ENOENT), Unavailable, "own kernel");
    refused(faulty(drm, Site::Ioctl(vc4::CREATE_BO), ENOMEM), ErrorKind::OutOfMemory, "CMA");
    let mut full = faulty(firmware, Site::Map, ENOMEM);
    full.fault_lasts = true;
    full.run(|board| {
        assert_fails(open(), ErrorKind::OutOfMemory, "CMA");
        lock(board).fault = None;
    });
}

#[test]
fn a_container_with_no_device_tree_still_finds_the_gpu() {
    let mut board = pi3(Target::Drm);
    board.files.remove("/proc/device-tree/compatible");
    board.run(|_| works(&open().unwrap()).unwrap());
}

#[test]
fn a_container_tells_the_model_by_its_revision() {
    let contained = |cpuinfo: &str| {
        let mut board = pi3(Target::Firmware);
        board.files.remove("/proc/device-tree/compatible");
        board.files.insert("/proc/cpuinfo", MemoryFile::new(cpuinfo.as_bytes()));
        board
    };
    let pi = |code: &str| contained(&format!("Revision\t: {code}\nModel\t\t: Raspberry Pi\n"));
    let old = contained("Hardware\t: BCM2835\nRevision\t: 1000000e\n");
    for (board, alias) in [(old, 0x4), (pi("9000c1"), 0x4), (pi("a02082"), 0xc)] {
        board.run(|board| {
            works(&open().unwrap()).unwrap();
            assert_eq!(lock(board).firmware.alias >> 28, alias);
        });
    }
    pi("c03111").run(|_| assert_fails(open(), ErrorKind::NoGpu, "Pi 4 or 5"));
    contained("Hardware\t: ODROID\nRevision\t: 000a\n")
        .run(|_| assert_fails(open(), ErrorKind::NoGpu, "no VideoCore IV"));
}

#[test]
fn interrupted_calls_are_repeated() {
    for target in TARGETS {
        let mut board = pi3(target);
        board.interrupt_all = true;
        board.fault = Some((Site::Ioctl(vc4::VERSION), EINTR));
        board.run(|_| works(&open().unwrap()).unwrap());
    }
}

#[test]
fn a_refused_call_is_named_and_leaves_the_device_usable() {
    let sites = [
        (Target::Drm, Site::Ioctl(vc4::CREATE_BO), "allocate"),
        (Target::Drm, Site::Ioctl(vc4::MMAP_BO), "allocate"),
        (Target::Drm, Site::Map, "allocate"),
        (Target::Drm, Site::Ioctl(vc4::CREATE_SHADER_BO), "load a shader"),
        (Target::Drm, Site::Ioctl(vc4::PERFMON_CREATE), "counters"),
        (Target::Drm, Site::Ioctl(vc4::SUBMIT_CL), "submit a job"),
        (Target::Drm, Site::Ioctl(vc4::WAIT_SEQNO), "wait for the GPU"),
        (Target::Drm, Site::Ioctl(vc4::PERFMON_GET_VALUES), "counters"),
        (Target::Firmware, Site::Ioctl(firmware::ALLOCATE), "allocate"),
        (Target::Firmware, Site::Map, "allocate"),
        (Target::Firmware, Site::Ioctl(firmware::PROPERTY), "start the QPUs"),
    ];
    let faults = [
        (ENOMEM, ErrorKind::OutOfMemory, "ENOMEM"),
        (EINVAL, ErrorKind::Driver, "EINVAL"),
        (EACCES, ErrorKind::Driver, "EACCES"),
    ];
    for (target, site, action) in sites {
        pi3(target).run(|board| {
            let device = open().unwrap();
            lock(board).fault_lasts = true;
            for (errno, kind, name) in faults {
                plant(board, site, errno);
                let result = works(&device);
                assert_fails(result.clone(), kind, action);
                assert_fails(result, kind, name);
            }
            lock(board).fault = None;
            works(&device).unwrap();
        });
    }
}

#[test]
fn memory_that_queued_jobs_hold_is_waited_for() {
    pi3(Target::Drm).run(|board| {
        let device = open().unwrap();
        for call in [vc4::CREATE_SHADER_BO, vc4::CREATE_BO, vc4::SUBMIT_CL] {
            plant(board, Site::Ioctl(call), ENOMEM);
            works(&device).unwrap();
            assert_eq!(lock(board).fault, None);
        }
        lock(board).vc4.jobs_that_fill_memory = 4;
        let results: Vec<_> = (0..8).map(|start| add_two(&device, start).unwrap()).collect();
        assert_eq!(results[7].to_vec().unwrap(), [9; ITEMS]);
    });
}

#[test]
fn memory_that_the_firmware_has_yet_to_release_is_waited_for() {
    pi3(Target::Firmware).run(|board| {
        let device = open().unwrap();
        plant(board, Site::Ioctl(firmware::ALLOCATE), ENOMEM);
        works(&device).unwrap();
    });
}

#[test]
fn a_wait_that_times_out_can_be_tried_again() {
    pi3(Target::Drm).run(|board| {
        let result = add_two(&open().unwrap(), 1).unwrap();
        plant(board, Site::Ioctl(vc4::WAIT_SEQNO), ETIME);
        assert_fails(result.map(), ErrorKind::Timeout, "wait for the GPU");
        assert_eq!(result.map().unwrap(), [3; ITEMS]);
    });
}

#[test]
fn a_job_that_is_collected_late_is_not_taken_for_a_reset() {
    pi3(Target::Drm).run(|board| {
        let result = add_two(&open().unwrap(), 1).unwrap();
        lock(board).vc4.counters_lag = true;
        std::thread::sleep(std::time::Duration::from_millis(210));
        assert_eq!(result.to_vec().unwrap(), [3; ITEMS]);
    });
}

#[test]
fn after_a_mailbox_timeout_nothing_runs_and_nothing_is_freed() {
    for linux_gives_up in [false, true] {
        let board = pi3(Target::Firmware).run_unchecked(|board| {
            let [device, other] = [(); 2].map(|()| open().unwrap());
            let [input, mut output] = [(); 2].map(|()| device.zeros(ITEMS).unwrap());
            if linux_gives_up {
                plant(board, Site::Ioctl(firmware::PROPERTY), ETIMEDOUT);
            } else {
                lock(board).firmware.reply = Some(0x8000_0000);
            }
            assert_fails(increment(&device, &input, &mut output), ErrorKind::Lost, "timed out");
            assert_fails(open(), ErrorKind::Lost, "no more work");
            works(&Device::emulator(Target::Firmware)).unwrap();
            lock(board).served.clear();
            assert_fails(works(&other), ErrorKind::Lost, "no more work");
            assert_fails(increment(&device, &input, &mut output), ErrorKind::Lost, "no more");
            assert_fails(device.zeros::<u8>(1), ErrorKind::Lost, "no more work");
            assert_fails(output.map(), ErrorKind::Lost, "may still be running");
        });
        let Some(board) = board else { return };
        assert_eq!(board.served, []);
        assert!(board.firmware.memory.iter().all(|memory| memory.file.is_held()));
        assert_eq!(board.leaks(), ["enabled QPUs", "memory", "a device file"]);
    }
}

#[test]
fn a_launch_that_the_firmware_refuses_is_no_timeout() {
    pi3(Target::Firmware).run(|board| {
        let device = open().unwrap();
        // A message that the firmware ignores comes back as it went, with the number of programs.
        for (reply, text) in [(1, "the reply 0x1;"), (u32::MAX, "the reply 0xffffffff;")] {
            lock(board).firmware.reply = Some(reply);
            assert_fails(works(&device), ErrorKind::Driver, text);
            works(&device).unwrap();
        }
    });
}

#[test]
fn the_host_waits_for_just_the_work_that_conflicts() {
    pi3(Target::Drm).run(|board| {
        let device = open().unwrap();
        let [mut input, mut output] = [5, 0].map(|n| device.upload(&[n; ITEMS]).unwrap());
        let job = increment(&device, &input, &mut output).unwrap();
        let _later = add_two(&device, 0).unwrap();
        assert_eq!(input.to_vec().unwrap(), [5; ITEMS]);
        assert_eq!(lock(board).vc4.queue.len(), 3);

        input.map_mut().unwrap().fill(100);
        assert_eq!(lock(board).vc4.queue.len(), 2);
        assert_eq!(output.to_vec().unwrap(), [6; ITEMS]);

        let stats = job.wait().unwrap();
        assert_eq!((stats.passes, stats.modelled), (1, None));
        assert!(stats.counters.unwrap().quads_written >= ITEMS as u64 / 2);
    });
}

#[test]
fn a_program_that_never_waits_is_held_back() {
    pi3(Target::Drm).run(|board| {
        let device = open().unwrap();
        let [input, mut output] = [(); 2].map(|()| device.zeros(ITEMS).unwrap());
        for _ in 0..100 {
            increment(&device, &input, &mut output).unwrap();
        }
        let board = lock(board);
        assert_eq!((board.vc4.queue.len(), board.vc4.perfmons.len()), (8, 8));
        let uploads =
            board.served.iter().filter(|&&site| site == Site::Ioctl(vc4::CREATE_SHADER_BO));
        assert_eq!(uploads.count(), 3, "each shader is uploaded once");
    });
}

#[test]
fn threads_share_a_device() {
    for target in TARGETS {
        pi3(target).run(|_| {
            let device = &open().unwrap();
            std::thread::scope(|scope| {
                for thread in 0..4 {
                    scope.spawn(move || {
                        for start in (0..5).map(|round| 100 * thread + round) {
                            let result = add_two(device, start).unwrap();
                            assert_eq!(result.to_vec().unwrap(), [start + 2; ITEMS]);
                        }
                    });
                }
            });
        });
    }
}

#[test]
fn an_exported_buffer_is_finished_and_no_longer_maps_safely() {
    pi3(Target::Drm).run(|_| {
        let device = open().unwrap();
        let mut buffer = add_two(&device, 1).unwrap();
        let file = std::fs::File::from(buffer.export_dma_buf().unwrap());
        let mut seen = [0u32; ITEMS];
        std::io::Read::read_exact(&mut &file, bytemuck::bytes_of_mut(&mut seen)).unwrap();
        assert_eq!(seen, [3; ITEMS]);

        assert_fails(buffer.view(1..).unwrap().map(), ErrorKind::InvalidArgument, "dma-buf");
        // SAFETY: nothing else writes the memory.
        assert_eq!(unsafe { buffer.map_shared() }.unwrap(), seen);
        assert_fails(
            device.import_dma_buf::<u8>(&file, 1),
            ErrorKind::Driver,
            "has a buffer for it",
        );
        works(&device).unwrap();
        increment(&device, &device.zeros(ITEMS).unwrap(), &mut buffer).unwrap().wait().unwrap();
    });
}

#[test]
fn an_imported_frame_is_read_in_place() {
    let mut board = pi3(Target::Drm);
    let camera = board.vc4.create_memory(4096).unwrap();
    // SAFETY: `open` gives a new descriptor.
    let own = |file: &MemoryFile| unsafe { OwnedFd::from_raw_fd(file.open()) };
    let frame = std::fs::File::from(own(&board.vc4.memory[&camera].file));
    let stranger = own(&MemoryFile::new(&[0; 4096]));
    board.run(move |board| {
        let device = open().unwrap();
        assert_fails(device.import_dma_buf::<u8>(stranger, 1), ErrorKind::Driver, "EINVAL");
        let too_long = device.import_dma_buf::<u8>(&frame, 4097);
        assert_fails(too_long, ErrorKind::InvalidArgument, "has 4096 bytes");

        let mut input = device.import_dma_buf::<u32>(&frame, ITEMS).unwrap();
        assert!(!input.region().owns_tail(), "the rest of the dma-buf is not padding");
        std::os::unix::fs::FileExt::write_all_at(&frame, bytemuck::bytes_of(&[9u32; ITEMS]), 0)
            .unwrap();
        let mut output = device.zeros(ITEMS).unwrap();
        increment(&device, &input, &mut output).unwrap();
        assert_eq!(output.to_vec().unwrap(), [10; ITEMS]);

        assert_eq!(input.to_vec().unwrap(), [9; ITEMS]);
        assert!(lock(board).served.ends_with(&[Site::Ioctl(vc4::DMA_BUF_SYNC); 2]));
        assert_fails(input.map(), ErrorKind::InvalidArgument, "dma-buf");

        lock(board).vc4.hang = true;
        device.fill(&mut input, 1).unwrap();
        assert_fails(input.to_vec(), ErrorKind::Reset, "incomplete");
        input.write(&[2; ITEMS]).unwrap();
        assert_eq!(input.to_vec().unwrap(), [2; ITEMS]);
    });
}
