use vc4_runtime::qpu_kernel;

#[qpu_kernel]
fn each_mistake_is_reported(x: &[u32], out: &mut u32) {
    format!("{}", x[0]);
    let list: Vec<u32> = Vec::new();
    *out = list[0];
    *out += 'a' as u32;
    *out += (x[0] as u128 >> 3) as u32;
    *out += x.iter().chain(x).count() as u32;
    *out += [
        #[cfg(test)]
        0, 1,
    ][0];
    let mut total = 0;
    let add = move || total + 1;
    total = add();
    *out += total + unsafe { *x.get_unchecked(0) };
}

#[qpu_kernel]
fn double_precision(out: &mut u32) {
    let half = 0.5;
    *out = (half * 3.0) as u32;
}

#[qpu_kernel]
fn wide_constant(out: &mut u32) {
    const BIG: usize = 1 << 20 << 11;
    const BIGGER: usize = BIG * 2;
    *out = BIGGER as u32;
}

#[qpu_kernel]
fn two_streams(x: &[u32], out: &mut u32) {
    for (i, _) in x.iter().filter(|&&v| v > 0).zip(x.chunks(2).flatten()) {
        *out = *i;
    }
}

#[qpu_kernel]
fn skipped_effects(out: &mut u32) {
    for _ in (0..9).map(|i| *out += i).skip(2) {}
}

#[qpu_kernel]
fn chosen_closure(out: &mut u32) {
    let step: fn(u32) -> u32 = if *out > 3 { |n| n + 1 } else { |n| n * 2 };
    *out = step(*out);
}

#[qpu_kernel]
fn huge_array(out: &mut u32) {
    *out = [0; 1 << 30][*out as usize];
}

#[qpu_kernel]
fn deep(out: &mut u32) {
    *out = [[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[1]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]].len() as u32;
}

fn main() {}
