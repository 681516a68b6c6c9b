//! Reports kernels that are far slower on `drm` than on `firmware`.

use vc4_runtime::{Stats, Target};

const CLIFF: u64 = 100;

/// Compares the first launch on each target. The report names the running test.
pub fn report_cliff(kernel: &str, launches: &[(Target, Stats)]) {
    let on = |target| {
        let (_, stats) = launches.iter().find(|launch| launch.0 == target)?;
        Some((stats.modelled.as_ref()?.cycles.max(1), stats.passes))
    };
    if let (Some((fast, _)), Some((slow, passes))) = (on(Target::Firmware), on(Target::Drm))
        && slow > CLIFF * fast
    {
        let test = std::thread::current().name().unwrap_or_default().to_owned();
        println!("{test}, {kernel}: drm takes {} times as long, in {passes} passes", slow / fast);
    }
}
