//! Loads after stores, private arrays and spills.

use std::fmt::Write;

use crate::harness::{Kernel, bytes, dmas, int, ints, words};

#[test]
fn an_item_reads_its_own_stores_of_each_width() {
    for (load, store, size) in [("i8.", "u8.", 1), ("u16.", "u16.", 2), ("", "", 4)] {
        let kernel = Kernel::ir(&format!(
            "kernel k {{
                param picks read uchar 1
                param own write element {size}
                param seen write int 4
                region0 picks param 0
                region1 own param 1
                region2 seen param 2
                i = global_id.x
                picks = load.u8.region0 i
                first = shl i, 2
                p = and picks, 3
                high = ushr picks, 2
                q = and high, 3
                to = add first, p
                from = add first, q
                to_byte = mul to, {size}
                from_byte = mul from, {size}
                before = load.{load}region1 from_byte
                changed = not before
                store.{store}region1 to_byte, changed
                after = load.{load}region1 from_byte
                store.region2 first, after
            }}"
        ));
        kernel.check(&[37], &[], &[bytes(37), bytes(37 * 4 * size), words(37)]);
    }
}

#[test]
fn loops_read_through_the_tmu_only_what_they_have_not_stored() {
    let dma_loads = |body: &str| {
        let kernel = Kernel::opencl(&format!(
            "kernel void k(global int *a, int n) {{
                int i = get_global_id(0), items = get_global_size(0);
                for (int k = 1; k < n; k++) {{ {body} }}
            }}"
        ));
        dmas(&kernel.check(&[20], &[], &[words(21 * 7), int(7)])).1
    };
    assert_eq!(dma_loads("a[i * n + k] += k;"), 0);
    assert_eq!(dma_loads("a[k * items + i] += k;"), 0);
    assert_eq!(dma_loads("a[i * n + k - 1] = a[i * n + k];"), 0);
    assert!(dma_loads("a[i * n + k / 2] += a[i * n + k];") > 0);
    dma_loads("a[i * n + k] += a[i * n + k - 1];");
    dma_loads("a[k * items + i] += a[(k - 1) * items + i];");
}

#[test]
fn wild_loads_read_only_their_own_buffer() {
    let kernel = Kernel::opencl(
        "kernel void k(global const int *at, global const short *from, global char *own, global int *out) {
            int i = get_global_id(0);
            own[at[i]] = 9;
            out[i] = from[at[i]] + own[at[i] ^ 1];
        }",
    );
    let wild = ints([-1, 3, 4, 70, i32::MIN, i32::MAX, 1 << 29, -17]);
    let (after, _) = kernel
        .run(0, 0, &[8], &[], &[wild.clone(), [5, 0].repeat(3), vec![9; 3], words(8)])
        .unwrap();
    assert_eq!(after[3], ints([14; 8]));
    let (after, _) =
        kernel.run(0, 0, &[8], &[], &[wild, Vec::new(), Vec::new(), words(8)]).unwrap();
    assert_eq!(after[3], ints([0; 8]));
}

/// Fills an array, changes it at data-dependent places, and sums some of it.
fn private_array(access: &str, size: u32, length: u32) -> Kernel {
    let last = length - size;
    Kernel::ir(&format!(
        "kernel k {{
            param picks read int 4
            param out write int 4
            region0 picks param 0
            region1 out param 1
            region2 array private {length}
            i = global_id.x
            at = shl i, 2
            pick = load.region0 at
            end = loop unroll.never k = 0 {{
                value = add k, i
                store.{access}region2 k, value
                next = add k, {size}
                more = ult next, {length}
                yield next
            }} while more
            p = and pick, {last}
            odd = slt pick, 0
            if odd {{
                store.{access}region2 p, pick
            }}
            high = ushr pick, 12
            q = and high, {last}
            a = load.{access}region2 p
            b = load.{access}region2 q
            c = load.{access}region2 {last}
            ab = add a, b
            sum = xor ab, c
            store.region1 at, sum
        }}"
    ))
}

#[test]
fn private_arrays_in_the_vpm() {
    for (access, size) in [("u8.", 1), ("u16.", 2), ("", 4)] {
        let stats = private_array(access, size, 64).check(&[37], &[], &[words(37), words(37)]);
        assert_eq!(dmas(&stats).1, 0);
    }
}

#[test]
fn short_private_arrays_stay_in_registers() {
    let run = |access, size, length| {
        private_array(access, size, length).check(&[64], &[], &[words(64), words(64)])
    };
    run("u8.", 1, 16);
    let [short, long] = [16, 32].map(|length| run("", 4, length).modelled.unwrap().instructions);
    assert!(3 * short < long, "{short} instructions against {long}");
}

#[test]
fn items_that_have_returned_never_filled_their_arrays() {
    let kernel = Kernel::opencl(
        "kernel void k(global const int *in, global int *out, int n) {
            int i = get_global_id(0);
            if (in[i] & 1) return;
            int sums[8] = {0};
            for (int k = 0; k < n; k++) sums[k & 7] += in[i];
            if (sums[1] & 1) out[i] = 1; else out[i] = sums[2] / n;
        }",
    );
    kernel.check(&[20], &[], &[words(20), words(20), int(9)]);
}

#[test]
fn large_private_arrays_in_memory() {
    let stats = private_array("", 4, 4096).check(&[37], &[], &[words(37), words(37)]);
    assert!(dmas(&stats).1 > 0);
    private_array("u8.", 1, 256).check(&[37], &[], &[words(37), words(37)]);
}

/// `count` values stay live around a loop that stirs them and moves each to its neighbour's place.
fn many_live_values(count: u32) -> Kernel {
    let mut text =
        "kernel k {\n param from read int 4\n param out write int 4\n param rounds value int 4\n\
                    region0 from param 0\n region1 out param 1\n i = global_id.x\n at = shl i, 2\n"
            .to_string();
    let list = |item: &dyn Fn(u32) -> String| (0..count).map(item).collect::<Vec<_>>().join(", ");
    for k in 0..count {
        writeln!(text, "at{k} = add at, {}\n first{k} = load.region0 at{k}", 4 * k).unwrap();
    }
    let (results, params) = (list(&|k| format!("last{k}")), list(&|k| format!("v{k} = first{k}")));
    writeln!(text, "{results}, n = loop unroll.never {params}, round = 0 {{").unwrap();
    for k in (0..count).step_by(2) {
        writeln!(text, "w{k} = sub v{k}, v{}", (k + 7) % count).unwrap();
    }
    let yields = list(&|k| format!("{}{}", if k % 2 == 0 { "v" } else { "w" }, (k + 1) % count));
    writeln!(
        text,
        "next = add round, 1\n more = ult next, $arg.2\n yield {yields}, next\n }} while more"
    )
    .unwrap();
    writeln!(text, "sum0 = add last0, n").unwrap();
    for k in 1..count {
        writeln!(text, "turned{k} = rotr sum{}, 3\n sum{k} = add turned{k}, last{k}", k - 1)
            .unwrap();
    }
    writeln!(text, "store.region1 at, sum{}\n }}", count - 1).unwrap();
    Kernel::ir(&text)
}

#[test]
fn values_spill_to_the_vpm_and_then_to_memory() {
    let [few, many] = [70, 160].map(|count| {
        let arguments = [words(40 + count), words(40), int(3)];
        dmas(&many_live_values(count).check(&[40], &[], &arguments)).1
    });
    // The VPM has rows for all that 70 values need, and for under half of what 160 do.
    assert!(many > 10 * few, "{few} and {many} loads from memory");
}

#[test]
fn spills_leave_stores_branches_and_groups_intact() {
    let kernel = Kernel::opencl(
        "__attribute__((reqd_work_group_size(20, 1, 1)))
        kernel void k(global const uint *in, global uint4 *out, global uchar *odd, int rounds) {
            local uint shared[20];
            int i = get_global_id(0), me = get_local_id(0);
            uint16 a = vload16(i, in), b = a * a, c = a ^ b, d = b + c, e = d * a;
            for (int r = 0; r < rounds; r++) {
                if (a.s0 & 1) { a += e.s123456789abcdef0; odd[2 * i] = a.s3; } else { b ^= a; }
                c += b; d ^= c; e += d;
            }
            shared[me] = e.s5;
            barrier(CLK_LOCAL_MEM_FENCE);
            uint16 all = a + b + c + d + e;
            out[i] = all.lo.lo + all.lo.hi + all.hi.lo + all.hi.hi + shared[19 - me];
        }",
    );
    kernel.check(&[40], &[20], &[words(640), words(160), bytes(80), int(3)]);
}

#[test]
fn a_loop_loads_ahead_but_never_past_its_last_iteration() {
    let kernel = Kernel::opencl(
        "kernel void k(global const uint *a, global const uint *b, global uint *c, int n) {
            int x = get_global_id(0), w = get_global_size(0);
            uint sums[8] = {0};
            for (int k = 0; k < n; k++) {
                uint column[4];
                for (int j = 0; j < 4; j++) column[j] = b[(4 * k + j) * w + x];
                for (int r = 0; r < 8; r++)
                    for (int j = 0; j < 4; j++) sums[r] += a[(r * n + k) * 4 + j] ^ column[j];
            }
            for (int r = 0; r < 8; r++) c[r * w + x] = sums[r];
        }",
    );
    // Rows so long that a load from one row too many would be outside every buffer.
    const WIDTH: u32 = 2049;
    for n in [1, 2, 3] {
        let arguments = [words(32 * n), words(4 * n * WIDTH), words(8 * WIDTH), int(n)];
        let lookups = kernel.check(&[WIDTH], &[], &arguments).modelled.unwrap().busy.tmus;
        // The rows of `a` come through the uniform stream, after one fetch that touches them all.
        // The last iteration's five fetches are made twice.
        assert_eq!(lookups / u64::from(WIDTH.next_multiple_of(16) * (n + 1)), 5);
    }
}

#[test]
fn a_table_that_is_read_in_order_is_not_spilled() {
    let kernel = Kernel::opencl(
        "kernel void k(global const uint *in, global uint *out) {
            uint table[100], hash = get_global_id(0);
            table[0] = in[hash];
            for (int k = 1; k < 100; k++) table[k] = rotate(table[k - 1], 3u) + k;
            for (int k = 0; k < 100; k++) hash = (rotate(hash, 7u) ^ table[k]) + hash;
            out[get_global_id(0)] = hash;
        }",
    );
    let stats = kernel.check(&[20], &[], &[words(20), words(20)]);
    assert_eq!((dmas(&stats).1, stats.modelled.unwrap().stalls.vpm), (0, 0));
}
