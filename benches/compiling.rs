//! `check` and `compile`, beside AppArmor's parser.

use std::time::Duration;

use crate::inputs::{any_depth_policy, globs, mixed_policy};
use crate::measure::{Run, race};
use crate::report::{self, against, megabytes, time};
use crate::shapes::{SHAPES, lanes};
use crate::site::Site;
use crate::tools::{self, Tools};

/// `check` and `compile`.
fn runs(tools: &Tools, site: &Site, rules: &str) -> [Run; 2] {
    let policy = site.file(&(site.settings() + rules)).display().to_string();
    [&["check", &policy][..], &["compile", &policy, "-o", &site.table()]]
        .map(|words| site.run(&tools.lane_guard(), words))
}

/// The time of `check` and `compile` together, and the greater of their peaks.
fn ours(tools: &Tools, site: &Site, rules: &str) -> (Duration, f64) {
    let [check, compile] = runs(tools, site, rules).map(|run| [run]);
    (race([&check, &compile]).into_iter().sum(), check[0].peak_memory().max(compile[0].peak_memory()))
}

pub fn check_and_compile(tools: &Tools) {
    let columns = ["rules", "ours", "AppArmor", "faster (12×)", "ours (150 MB)", "AppArmor"];
    report::heading("`check` and `compile` together", &columns);
    let (site, none) = (Site::empty(), String::new);

    let usual = globs(10_000);
    let (together, memory) = ours(tools, &site, &lanes(&usual));
    let denials: String = usual.iter().map(|glob| format!("  deny {glob}/** w,\n")).collect();
    let profile = site.file(&format!("profile bench {{\n  file,\n{denials}}}\n"));
    // It only compiles: nothing is loaded into the kernel or cached.
    let options = ["--skip-kernel-load", "--skip-cache", "--quiet", profile.to_str().unwrap()];
    let apparmor = site.run(&tools::packaged("apparmor_parser", "apparmor"), &options);
    let (peer_memory, peer) = (apparmor.peak_memory(), apparmor.time());
    report::row(&[
        "10000 globs".into(),
        time(together),
        time(peer),
        report::times_faster(together, peer, 12.0),
        against(megabytes(memory), memory < 150.0),
        megabytes(peer_memory),
    ]);

    let (together, memory) = ours(tools, &site, &mixed_policy(10_000));
    let verdict = against(time(together), together < Duration::from_millis(500));
    report::row(&["10000 lanes and exclusions (0.5 s)".into(), verdict, none(), none(), megabytes(memory), none()]);
    let (together, memory) = ours(tools, &site, &any_depth_policy(10_000));
    let verdict = against(time(together), together < Duration::from_millis(500));
    report::row(&["10000 lanes, a tenth with `**` (0.5 s)".into(), verdict, none(), none(), megabytes(memory), none()]);
}

/// Ten times the rules may take twelve times as long, whatever their shape.
pub fn growth(tools: &Tools) {
    let columns = ["shape (usual size)", "usual", "ten times", "growth (12×)", "memory"];
    report::heading("`check` and `compile` together, by shape", &columns);
    for shape in SHAPES {
        let sites = [Site::empty(), Site::empty()];
        let [[check, compile], [large_check, large_compile]] =
            [(&sites[0], 1), (&sites[1], 10)].map(|(site, times)| {
                let rules = (shape.policy)(shape.size * times, &site.path(""));
                runs(tools, site, &rules).map(|run| [Run { status: shape.has_errors.into(), ..run }])
            });
        let times = race([&check, &compile, &large_check, &large_compile]);
        let (usual, large) = (times[0] + times[1], times[2] + times[3]);
        let (name, memory) = (format!("{} ({})", shape.name, shape.size), large_compile[0].peak_memory());
        report::row(&[name, time(usual), time(large), report::times_floor(large, usual, 12.0), megabytes(memory)]);
    }
}
