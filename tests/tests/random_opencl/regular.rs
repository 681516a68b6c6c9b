//! Random kernels of the shapes that the mappings serve: filters, products, rows and counts, at
//! sizes that are not round, and in buffers that start at any element.

use std::fmt::Write;
use std::path::Path;

use vc4_core::compile::{Options, Pass};
use vc4_core::interpret::{Launch, interpret};
use vc4_core::opencl;
use vc4_runtime::{Arg, Device, Range, Target};
use vc4_tests::Random;

const ELEMENTS: [(&str, usize); 7] = [
    ("uchar", 1),
    ("uchar", 1),
    ("uchar", 1),
    ("char", 1),
    ("ushort", 2),
    ("short", 2),
    ("int", 4),
];
/// `src` and `aux` are only read. `dst` and `bins` follow.
const INPUTS: usize = 2;

struct Case {
    body: String,
    range: [usize; 3],
    /// The elements of `src`, `aux`, `dst` and `bins`.
    lengths: [usize; 4],
    /// `w`, `h` and `n`.
    values: [usize; 3],
}

#[test]
fn regular_kernels_agree_everywhere() {
    const SHAPES: [fn(&mut Random, usize) -> Case; 8] =
        [filter, filter, product, rows, counts, butterflies, transform, cells];
    let fails = |&seed: &u64| {
        let mut random = Random::new(seed);
        let [src, aux, dst] = [(); 3].map(|()| random.pick(&ELEMENTS));
        let case = SHAPES[seed as usize % SHAPES.len()](&mut random, src.1);
        let text = format!(
            "kernel void k(global const {} *src, global const {} *aux, global {} *dst, \
             global uint *bins, int w, int h, int n) {{\n\
             int x = get_global_id(0), y = get_global_id(1), z = get_global_id(2);\n{}}}\n",
            src.0, aux.0, dst.0, case.body
        );
        let outcome =
            std::panic::catch_unwind(|| check(&text, &case, [src.1, aux.1, dst.1, 4], seed));
        let Case { range, values, .. } = case;
        let fault = outcome.unwrap_or(Err("a panic".into())).err();
        fault
            .map(|fault| eprintln!("{text}seed {seed}, {range:?}, {values:?}: {fault}\n"))
            .is_some()
    };
    let failures: Vec<_> = vc4_tests::seeds(SHAPES.len() as u64).filter(fails).collect();
    assert!(failures.is_empty(), "seeds {failures:?} disagree");
}

fn check(text: &str, case: &Case, sizes: [usize; 4], seed: u64) -> Result<(), String> {
    let mut translation =
        opencl::translate(Path::new("regular.cl"), &Default::default(), &mut |_| Ok(text.into()));
    let function =
        translation.kernels.pop().ok_or_else(|| format!("{:?}", translation.diagnostics))?.function;
    let mut random = Random::new(!seed);
    let buffers = case.lengths.iter().zip(sizes).map(|(length, size)| random.bytes(length * size));
    let values = case.values.map(|value| (value as u32).to_le_bytes().to_vec());
    let before: Vec<_> = buffers.chain(values).collect();
    let mut expected = before.clone();
    let launch = Launch::new(&case.range.map(|side| side as u32));
    let outcome =
        interpret(&function, &launch, &mut expected).map_err(|error| error.to_string())?;
    assert_eq!(outcome.stray_accesses, 0, "the generator keeps every index in range");

    // These launches are too small to take four words a pixel on their merits.
    let disabled = Vec::from_iter((!seed.is_multiple_of(3)).then_some(Pass::WeighFourWords));
    let options = Options { verify_each: seed.is_multiple_of(5), disabled, ..Options::default() };
    let program = super::build(&function, &options)?;
    let skews = sizes.map(|size| size * random.pick(&[0, 0, 0, 1, 2, 3]));
    for target in [Target::Firmware, Target::Drm] {
        let run = || {
            let device = Device::emulator_with_seed(target, seed);
            let upload = |(bytes, skew): (&Vec<u8>, usize)| {
                device.upload(&[&vec![0; skew], &bytes[..]].concat())
            };
            let mut buffers =
                before.iter().zip(skews).map(upload).collect::<Result<Vec<_>, _>>()?;
            {
                let views =
                    buffers.iter_mut().zip(skews).map(|(buffer, skew)| buffer.view_mut(skew..));
                let mut views = views.collect::<Result<Vec<_>, _>>()?;
                let (inputs, outputs) = views.split_at_mut(INPUTS);
                let args: Vec<Arg> = (inputs.iter().map(|view| Arg::buffer(view)))
                    .chain(outputs.iter_mut().map(|view| Arg::buffer_mut(view)))
                    .chain(before[sizes.len()..].iter().map(|bytes| Arg::bytes(bytes)))
                    .collect();
                program
                    .launch(&device, "k", Range::new(case.range).group([1; 3]), &args)?
                    .wait()?;
            }
            buffers.iter().map(|buffer| buffer.to_vec()).collect::<vc4_runtime::Result<Vec<_>>>()
        };
        let after = run().map_err(|error| format!("{target}: {error}"))?;
        for (index, (after, skew)) in after.iter().zip(skews).enumerate() {
            let expected = [&vec![0; skew], &expected[index][..]].concat();
            if let Some(byte) = after.iter().zip(&expected).position(|(a, b)| a != b) {
                return Err(format!("{target}: argument {index} differs at byte {byte}"));
            }
        }
    }
    Ok(())
}

/// Near a multiple of what a block or a chunk may have.
fn side(random: &mut Random, multiples: &[usize]) -> usize {
    (random.pick(multiples) + random.pick(&[0, 1, 2, 3, 3, 4, 5, 6])).saturating_sub(3).max(1)
}

/// Weighted taps of an image with a few channels, with one of the usual treatments of its borders.
fn filter(random: &mut Random, _: usize) -> Case {
    let (w, h) = (side(random, &[4, 64, 140, 200, 330]), side(random, &[3, 7, 12]));
    let (channels, outputs) = (random.pick(&[1, 1, 1, 2, 3]), random.pick(&[1, 1, 1, 2, 3, 4]));
    let (border, is_guarded) = (random.below(6), random.below(3) == 0);
    let (is_looped, radius) = (random.below(5) == 0, random.below(3));
    let tap = |dx: &str, dy: &str, channel: usize| {
        let (u, v) = (format!("(x + {dx})"), format!("(y + {dy})"));
        let at = |u: &str, v: &str, pitch: &str| {
            format!("src[({v} * {pitch} + {u}) * {channels} + {channel}]")
        };
        match border {
            0 | 1 => at(&format!("clamp({u}, 0, w - 1)"), &format!("clamp({v}, 0, h - 1)"), "w"),
            2 => format!("({u} >= 0 && {u} < w && (uint){v} < h ? {} : 7)", at(&u, &v, "w")),
            3 => at(
                &format!("({u} < 0 ? w - 1 : {u} >= w ? 0 : {u})"),
                &format!("min((uint){v}, h - 1u)"),
                "w",
            ),
            4 => format!("src[clamp(({v} * w + {u}) * {channels}, 0, w * h * {channels} - 1)]"),
            _ => at(&format!("({u} + 3)"), &format!("({v} + 3)"), "(w + 6)"),
        }
    };
    let mut body = String::from(if is_guarded { "if (x >= w || y >= h) return;\n" } else { "" });
    body += "uint sum = 0;\n";
    if is_looped {
        let _ = writeln!(
            body,
            "for (int v = -n; v <= n; v++) for (int u = -n; u <= n; u++) sum = sum * 3 + {};",
            tap("u", "v", 0)
        );
    }
    let rows: Vec<_> = (0..random.pick(&[1, 2, 3])).map(|_| random.below(7) as i32 - 3).collect();
    for dy in rows.into_iter().filter(|_| !is_looped) {
        let (first, step) = (-(random.below(4) as i32), random.pick(&[1, 1, 1, 2, 3]));
        for dx in (first..=3).step_by(step).take(1 + random.below(5)) {
            let tap = tap(&dx.to_string(), &dy.to_string(), random.below(channels));
            let _ = writeln!(body, "sum += {} * {tap};", 1 + random.below(9));
        }
    }
    let update = random.pick(&["=", "=", "+=", "^= aux[y * w + x] +"]);
    let in_planes = random.below(4) == 0;
    for output in 0..outputs {
        let index = match in_planes {
            true => format!("({output} * h + y) * w + x"),
            false => format!("(y * w + x) * {outputs} + {output}"),
        };
        let _ = writeln!(body, "dst[{index}] {update} (sum >> {output});");
    }
    let pixels = if border == 5 { (w + 6) * (h + 6) } else { w * h };
    let range = if is_guarded { [w.next_multiple_of(16), h + 1, 1] } else { [w, h, 1] };
    Case {
        body,
        range,
        lengths: [pixels * channels, w * h, w * h * outputs, 1],
        values: [w, h, radius],
    }
}

/// A product of matrices, or of several planes' weights with one image.
fn product(random: &mut Random, _: usize) -> Case {
    let (w, n) = (side(random, &[16, 100, 130]), 1 + random.below(14));
    let (h, depth, left, right) = match random.below(2) {
        0 => (side(random, &[8, 48, 64]), 1, "y * n + k", "k * w + x"),
        _ => {
            (side(random, &[3, 6]), side(random, &[4, 17, 32]), "z * n + k", "(k * h + y) * w + x")
        }
    };
    // A wide gap puts the planes further apart than a DMA's rows can be.
    let (update, gap) = (random.pick(&["=", "=", "+="]), random.pick(&[0, 0, 17_000]));
    let ty = random.pick(&["uint", "float"]);
    let body = format!(
        "{ty} sum = 0;\nfor (int k = 0; k < n; k++) sum += ({ty})src[{left}] * ({ty})aux[{right}];\n\
         dst[z * (h * w + {gap}) + y * w + x] {update} as_uint(sum) >> 9;\n"
    );
    let lengths = [h.max(depth) * n, n * h * w, depth * (h * w + gap), 1];
    Case { body, range: [w, h, depth], lengths, values: [w, h, n] }
}

/// Each item walks a row of its own, often at a pitch that crowds the caches.
fn rows(random: &mut Random, size: usize) -> Case {
    let pitch = random.pick(&[512, 512, 1024, 1536, 1020]) / size;
    let (count, n) = (side(random, &[16, 40, 70]), pitch - random.pick(&[0, 0, 1, 4, 13, 70]));
    let (ty, step) = random.pick(&[
        ("uint", "sum += (uint)ROW * aux[k]"),
        ("uint", "sum = max(sum, (uint)ROW) ^ 1"),
        ("uint", "sum ^= ROW + k"),
        ("uint", "sum = sum * 5 + ROW"),
        ("uint", "{ other += sum; sum += ROW; }"),
        ("float", "sum += (float)ROW * aux[k] * 0.37f"),
    ]);
    let step = step.replace("ROW", random.pick(&["src[x * w + k]", "src[x * w + n - 1 - k]"]));
    let guard = random.pick(&["", "if (x < 3) return;\n"]);
    let body = format!(
        "{guard}{ty} sum = 0;\nuint other = 0;\nint k = 0;\nfor (; k < n; k++) {step};\n\
         dst[x] = as_uint(sum) + other + k;\n"
    );
    Case {
        body,
        range: [count, 1, 1],
        lengths: [count * pitch, pitch, count, 1],
        values: [pitch, 1, n],
    }
}

/// Totals and histograms.
fn counts(random: &mut Random, _: usize) -> Case {
    let (w, h) = (side(random, &[4, 64, 512, 700]), random.pick(&[1, 1, 3]));
    let bins = random.pick(&[1, 17, 128, 255, 256, 256, 257]);
    let update = random.pick(&[
        "atomic_inc(&bins[value % n])",
        "atomic_inc(&bins[n - 1 - (value & 1) % n])",
        "for (int k = 0; k < value % 3; k++) atomic_inc(&bins[(value + k) % n])",
        "atomic_inc(&bins[value >> 31 & n - 1])",
        "atomic_inc(bins)",
        "atomic_add(bins, value)",
        "atomic_max(bins, value * 77)",
    ]);
    let (guard, store) = (
        random.pick(&["", "if (value & 12) "]),
        random.pick(&["", "dst[y * w + x] = value + 1;\n"]),
    );
    let body = format!("uint value = src[y * w + x];\n{guard}{update};\n{store}");
    Case { body, range: [w, h, 1], lengths: [w * h, 1, w * h, bins], values: [w, h, bins] }
}

/// Short vectors stored at two computed places, as in a pass of an FFT.
fn butterflies(random: &mut Random, _: usize) -> Case {
    let (span, parts) = (random.pick(&[2, 16, 32]), random.pick(&[2, 3, 4]));
    let items = span * (1 + random.below(5));
    let mut body = String::from("int j = 2 * x - (x & n - 1);\n");
    for (place, sign) in [("j", '+'), ("(j + n)", '-')] {
        for part in 0..parts {
            let _ =
                writeln!(body, "bins[{place} * {parts} + {part}] = src[x + {part}] {sign} aux[x];");
        }
    }
    Case {
        body,
        range: [items, 1, 1],
        lengths: [items + 4, items, 1, 2 * items * parts],
        values: [1, 1, span],
    }
}

/// A loop's result in a few words for each item, some of them stored again under a condition or by data.
fn cells(random: &mut Random, _: usize) -> Case {
    let (w, h, n) = (side(random, &[4, 40]), side(random, &[3, 8]), 1 + random.below(9));
    let words = random.pick(&[1, 2, 3, 4, 4, 8]);
    let mut body = format!(
        "uint sum = x, at = (y * w + x) * {words};\n\
         for (int k = 0; k < n; k++) sum = sum * 5 + src[y + k] * aux[k + x];\n"
    );
    for word in 0..words {
        let (update, op) = (random.pick(&["=", "=", "+="]), random.pick(&["+", "^", ">>"]));
        let _ = writeln!(body, "bins[at + {word}] {update} sum {op} {word};");
    }
    body += &match random.below(4) {
        0 => format!("bins[at + sum % {words}] = 77;\n"),
        1 => format!("if (sum & 4) bins[at + {}] = 77;\n", random.below(words)),
        2 => "dst[y * w + x] = sum;\n".into(),
        _ => String::new(),
    };
    Case {
        body,
        range: [w, h, 1],
        lengths: [h + n, w + n, w * h, w * h * words],
        values: [w, h, n],
    }
}

/// Short sums into a private array, as in a transform of blocks.
fn transform(random: &mut Random, _: usize) -> Case {
    let (blocks, columns, rows) =
        (side(random, &[4, 20]), random.pick(&[4, 7, 8]), random.pick(&[8, 13]));
    let start = random.pick(&["0", "u > 1 ? sums[u - 2] : 1"]);
    let body = format!(
        "for (int v = 0; v < n; v++) {{\nuint sums[{columns}];\n\
         for (int u = 0; u < {columns}; u++) {{\nsums[u] = {start};\n\
         for (int k = 0; k < {rows}; k++) sums[u] = sums[u] * 3 + aux[v + k] * (uint)src[k * w + {columns} * x + u];\n}}\n\
         for (int u = 0; u < {columns}; u++) dst[(x * n + v) * {columns} + u] = sums[u];\n}}\n"
    );
    let (w, n) = (blocks * columns, 1 + random.below(3));
    Case { body, range: [blocks, 1, 1], lengths: [w * rows, n + rows, w * n, 1], values: [w, 1, n] }
}
