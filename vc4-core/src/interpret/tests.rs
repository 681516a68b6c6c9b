use super::{InterpretError, Launch, Outcome, interpret};
use crate::ir::{parse, verify};

/// Runs code whose `region0` is a buffer of eight words, which start as 10, 11 and so on.
fn run(code: &str, launch: &Launch) -> Result<(Vec<i32>, Outcome), InterpretError> {
    let text = format!("kernel k {{\nparam x write int 4\nregion0 x param 0\n{code}\n}}");
    let function = parse(&text).unwrap();
    verify(&function).unwrap();
    let mut arguments = [(10..18).flat_map(i32::to_le_bytes).collect()];
    let outcome = interpret(&function, launch, &mut arguments)?;
    Ok((arguments[0].as_chunks().0.iter().map(|word| i32::from_le_bytes(*word)).collect(), outcome))
}

#[test]
fn groups_share_local_memory_across_a_barrier_and_items_keep_their_own() {
    let code = "region1 shared local 16
        region2 own private 4
        id = global_id.x
        local = local_id.x
        mine = shl local, 2
        store.region1 mine, id
        store.region2 0, local
        barrier
        mirror = sub 12, mine
        other = load.region1 mirror
        kept = load.region2 0
        tens = mul other, 10
        sum = add tens, kept
        place = shl id, 2
        store.region0 place, sum";
    let launch = Launch { group: [4, 1, 1], ..Launch::new(&[8]) };
    assert_eq!(run(code, &launch).unwrap().0, [30, 21, 12, 3, 70, 61, 52, 43]);
    let divergent = "id = local_id.x\nfirst = eq id, 0\nif first {\nbarrier\n}";
    assert_eq!(run(divergent, &launch), Err(InterpretError::DivergentBarrier));
}

#[test]
fn a_loop_swaps_its_parameters_at_once() {
    let code = "x, y, z = loop a = 1, b = 2, go = true {
            yield b, a, false
        } while go
        pair = collect x, y
        wide: i64 = bitcast pair
        store.region0 8, wide";
    assert_eq!(run(code, &Launch::new(&[1])).unwrap().0[..5], [10, 11, 1, 2, 14]);
    let endless = Launch { step_limit: 100, ..Launch::new(&[1]) };
    assert_eq!(run("loop {\n} while true", &endless), Err(InterpretError::StepLimit));
}

#[test]
fn pointers_survive_memory_and_accesses_stay_in_their_region() {
    let code = r#"region1 cell private 4
        region2 table constant "01fe"
        var0 ptr
        check "odd"
        base = address.region0
        second = ptr_add base, 4
        store.region1 0, second
        back: ptr = load.region1 0
        set.var0 back
        jump block1
        block1:
        p = get.var0
        byte = load.i8.region2 100
        old = atomic.add p, byte
        store.region0 32, old
        check.0 false
        return"#;
    let (words, outcome) = run(code, &Launch::new(&[1, 2])).unwrap();
    assert_eq!(words, [10, 7, 12, 13, 14, 15, 16, 17]);
    assert_eq!(outcome.stray_accesses, 4);
    assert_eq!(outcome.failures, [(0, [0, 0, 0]), (0, [0, 1, 0])]);
}

#[test]
fn a_seed_spreads_sfu_results_over_their_band() {
    let reciprocal = |seed| {
        let launch = Launch { sfu_seed: Some(seed), ..Launch::new(&[1]) };
        run("r = sfu_recip 1.0\nstore.region0 0, r", &launch).unwrap().0[0] - 1f32.to_bits() as i32
    };
    let errors: Vec<i32> = (0..40).map(reciprocal).collect();
    assert_eq!((errors.iter().min(), errors.iter().max()), (Some(&-2048), Some(&1024)));
}
