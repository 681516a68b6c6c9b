use crate::harness::{assert_close, floats, on_each_device};

#[test]
fn sums_match_a_loop() {
    on_each_device(|gpu| {
        for length in [0, 1, 64, 65, 4099] {
            let values = floats(1, length);
            let sum = vc4_ops::sum(gpu, &gpu.upload(&values)?)?;
            assert_close(&[sum], &[values.iter().sum()], 1e-3, length);
        }
        Ok(())
    });
}
