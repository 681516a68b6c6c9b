//! The modelled cycles that no change may exceed unnoticed.

use std::collections::BTreeMap;
use std::process::ExitCode;

const RECORD: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/benches/figures/recorded.txt");

pub fn hold_against_record(
    measured: BTreeMap<String, u64>,
    is_complete: bool,
    rewrite: bool,
) -> ExitCode {
    let text = std::fs::read_to_string(RECORD).unwrap();
    let entries = text.lines().filter_map(|line| line.rsplit_once(' '));
    let mut recorded: BTreeMap<String, u64> =
        entries.map(|(key, cycles)| (key.into(), cycles.parse().unwrap())).collect();
    if rewrite {
        recorded.retain(|_, _| !is_complete);
        recorded.extend(measured);
        let lines: String =
            recorded.iter().map(|(key, cycles)| format!("{key} {cycles}\n")).collect();
        std::fs::write(RECORD, lines).unwrap();
        return ExitCode::SUCCESS;
    }
    let lost = recorded
        .keys()
        .filter(|key| is_complete && !measured.contains_key(*key))
        .map(|key| format!("{key} no longer runs"));
    let worse = measured.iter().filter_map(|(key, cycles)| match recorded.get(key) {
        Some(before) => {
            (cycles > before).then(|| format!("{key} takes {cycles} cycles, and took {before}"))
        }
        None => Some(format!("{key} has no recorded figure")),
    });
    let faults: Vec<String> = lost.chain(worse).collect();
    faults.iter().for_each(|fault| eprintln!("error: {fault}"));
    if faults.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
