//! `check` and `compile`, beside AppArmor's parser.

use std::time::Duration;

use crate::inputs::{any_depth_policy, globs, mixed_policy};
use crate::measure::race;
use crate::report::{self, against, megabytes, time};
use crate::site::Site;
use crate::tools::{self, Tools};

/// The time of `check` and `compile` together, and the greater of their peaks.
fn ours(tools: &Tools, site: &Site, rules: &str) -> (Duration, f64) {
    let policy = site.file(&(site.settings() + rules)).display().to_string();
    let check = [site.run(&tools.lane_guard(), &["check", &policy])];
    let compile = [site.run(&tools.lane_guard(), &["compile", &policy, "-o", &site.table()])];
    (race([&check, &compile]).into_iter().sum(), check[0].peak_memory().max(compile[0].peak_memory()))
}

pub fn check_and_compile(tools: &Tools) {
    let columns = ["rules", "ours", "AppArmor", "faster (12×)", "ours (150 MB)", "AppArmor"];
    report::heading("`check` and `compile` together", &columns);
    let (site, none) = (Site::empty(), String::new);
    let lanes = |globs: &[String]| {
        globs.iter().enumerate().map(|(n, glob)| format!("lane lane{n} \"{glob}\"\n")).collect::<String>()
    };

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
    for (what, rules) in [
        ("100000 globs", lanes(&globs(100_000))),
        ("100000 lanes and exclusions", mixed_policy(100_000)),
        ("100000 lanes, a tenth with `**`", any_depth_policy(100_000)),
    ] {
        let (together, memory) = ours(tools, &site, &rules);
        report::row(&[what.into(), time(together), none(), none(), megabytes(memory), none()]);
    }
}
