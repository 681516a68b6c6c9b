//! What a launch that is stopped leaves behind on `drm`.

use vc4_runtime::{Device, ErrorKind, Item, Target, qpu_kernel};

/// Counts the links from the item's own place to 0.
#[qpu_kernel(checks = false)]
fn count_links(item: Item, next: &[u32], total: &mut u8, count: &mut u32) {
    let (mut at, mut links) = (item.index(), 0u32);
    while at != 0 {
        at = next[at] as usize;
        links += 1;
    }
    *total = total.wrapping_add(links as u8);
    *count = links;
}

#[test]
fn only_what_the_launch_was_to_store_is_spoilt() {
    const ITEMS: usize = 201;
    for seed in 0..2 {
        let gpu = Device::emulator_with_seed(Target::Drm, seed);
        let mut links = [0; ITEMS];
        links[ITEMS - 1] = ITEMS as u32 - 1;
        let mut next = gpu.upload(&links).unwrap();
        let mut totals = gpu.upload(&[7u8; ITEMS + 9]).unwrap();
        let mut counts = gpu.upload(&[9u32; ITEMS + 9]).unwrap();
        let (mut total, mut count) = (totals.view_mut(1..).unwrap(), counts.view_mut(1..).unwrap());
        let error = count_links::launch(&gpu, ITEMS, &next, &mut total, &mut count).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::KernelFailed);

        assert_eq!(total.view(..1).unwrap().to_vec().unwrap_err().kind(), ErrorKind::KernelFailed);
        let mut copy = gpu.zeros(count.len()).unwrap();
        let copied = gpu.copy(&count, &mut copy).unwrap().wait();
        assert_eq!(copied.unwrap_err().kind(), ErrorKind::KernelFailed);

        next.write(&[0; ITEMS]).unwrap();
        total.view_mut(..ITEMS).unwrap().write(&[7; ITEMS]).unwrap();
        count_links::launch(&gpu, ITEMS, &next, &mut total, &mut count).unwrap().wait().unwrap();
        let expected =
            |fence, first, rest| [&[fence, first][..], &[rest; ITEMS - 1], &[fence; 8]].concat();
        assert_eq!(totals.to_vec().unwrap(), expected(7, 7, 8));
        assert!(
            counts.to_vec().unwrap().into_iter().eq(expected(9, 0, 1).into_iter().map(u32::from))
        );
    }
}
