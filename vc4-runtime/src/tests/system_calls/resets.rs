//! Resets of the GPU, with other processes' jobs in Linux's queue too.

use super::{ITEMS, add_two, assert_fails, increment, open, pi3, works};
use crate::gpu::lock;
use crate::{ErrorKind, Target};

#[test]
fn a_reset_spoils_what_was_in_flight_and_nothing_else() {
    pi3(Target::Drm).run(|board| {
        let device = open().unwrap();
        let [input, mut first, mut second] = [7, 0, 0].map(|n| device.upload(&[n; ITEMS]).unwrap());
        lock(board).vc4.hang = true;
        let job = increment(&device, &input, &mut first).unwrap();
        // Linux runs the second of these two launches first.
        let reordered = add_two(&device, 40).unwrap();
        let chained = increment(&device, &first, &mut second).unwrap();

        for _ in 0..2 {
            assert_fails(reordered.to_vec(), ErrorKind::Reset, "Linux reset the GPU");
            assert_fails(second.to_vec(), ErrorKind::Reset, "Linux reset the GPU");
            assert_fails(first.map(), ErrorKind::Reset, "Linux reset the GPU");
        }
        assert_fails(job.wait(), ErrorKind::Reset, "incomplete");
        assert_fails(chained.wait(), ErrorKind::Reset, "incomplete");
        assert_eq!(input.to_vec().unwrap(), [7; ITEMS]);
        works(&device).unwrap();

        increment(&device, &input, &mut first).unwrap().wait().unwrap();
        assert_eq!(first.to_vec().unwrap(), [8; ITEMS]);
        assert_fails(second.to_vec(), ErrorKind::Reset, "incomplete");
    });
}

#[test]
fn a_job_that_a_reset_moved_back_cannot_undo_a_later_write() {
    pi3(Target::Drm).run(|board| {
        let device = open().unwrap();
        let [input, mut hung, mut moved] = [(); 3].map(|()| device.zeros(ITEMS).unwrap());
        lock(board).vc4.hang = true;
        increment(&device, &input, &mut hung).unwrap();
        increment(&device, &input, &mut moved).unwrap();
        lock(board).vc4.queue.extend([None, None, None]);

        moved.write(&[9; ITEMS]).unwrap();
        works(&device).unwrap();
        assert_eq!(moved.to_vec().unwrap(), [9; ITEMS]);
    });
}

#[test]
fn a_hang_in_another_process_does_not_reorder_our_jobs() {
    pi3(Target::Drm).run(|board| {
        let device = open().unwrap();
        lock(board).vc4.hang = true;
        lock(board).vc4.queue.push_back(None);
        let result = add_two(&device, 40).unwrap();
        // By the time we look, all counters are complete.
        lock(board).vc4.run_all();
        assert_eq!(result.to_vec().unwrap(), [42; ITEMS]);
    });
}

#[test]
fn a_job_that_has_yet_to_run_does_not_discredit_the_counter() {
    pi3(Target::Drm).run(|board| {
        let device = open().unwrap();
        let [input, mut output] = [7, 0].map(|n| device.upload(&[n; ITEMS]).unwrap());
        increment(&device, &input, &mut output).unwrap();
        // As a reset leaves it that came just after the launch: behind a job with a later seqno.
        lock(board).vc4.queue.push_front(None);
        assert_eq!(output.to_vec().unwrap(), [8; ITEMS]);

        lock(board).vc4.hang = true;
        increment(&device, &input, &mut output).unwrap();
        assert_fails(output.to_vec(), ErrorKind::Reset, "incomplete");
    });
}
