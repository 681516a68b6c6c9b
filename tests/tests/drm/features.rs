//! Features that the runtime probes before it uses them.

use vc4_runtime::__private::{Feature, has_feature};
use vc4_runtime::{Device, Item, Target, qpu_kernel};

#[qpu_kernel]
fn mix(item: Item, words: &[u32], out: &mut u32) {
    let i = item.index();
    *out = (words[i] ^ words[i + 300]) + 3 * (words[i + 600] ^ words[i + 900]);
}

#[test]
fn four_loads_give_the_same_answer_whether_or_not_the_probe_passes() {
    let words: Vec<u32> = (0..2000).map(|index| index * index).collect();
    let expected = |i: usize| (words[i] ^ words[i + 300]) + 3 * (words[i + 600] ^ words[i + 900]);
    for (seed, works) in [(0, true), (1, false)] {
        let device = Device::emulator_with_seed(Target::Drm, seed);
        let (input, mut out) = (device.upload(&words).unwrap(), device.zeros(1024).unwrap());
        let [first, second] = [(); 2].map(|()| {
            let stats = mix::launch(&device, 1024, &input, &mut out).unwrap().wait().unwrap();
            (stats.passes, stats.counters.unwrap().quads_written)
        });
        assert_eq!(out.to_vec().unwrap(), Vec::from_iter((0..1024).map(expected)));
        assert_eq!(first, second, "the probe is no part of the first launch");
        assert_eq!(has_feature(&device, Feature::FourLoads).unwrap(), works);
    }
}
