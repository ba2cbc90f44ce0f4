//! On generated policies, the kernel refuses exactly the writes that the hook refuses.

use std::collections::BTreeSet;
use std::fmt::Write;

use super::site::{EVERYONE, Site};

const NAMES: [&str; 3] = ["a", "b", "a.b"];
const DEPTH: usize = 4;

/// Lanes are literal, since two globs can overlap, which is an error. Exclusions are globs.
fn policy(random: &mut fastrand::Rng) -> String {
    let path = |random: &mut fastrand::Rng, names: &[&str], depth| {
        let segments: Vec<_> = (0..depth).map(|_| *random.choice(names).unwrap()).collect();
        format!("{{W}}/up/site/work/tree/{}", segments.join("/"))
    };
    let mut lanes = BTreeSet::new();
    for _ in 0..random.usize(4..80) {
        let depth = random.usize(1..=DEPTH);
        lanes.insert(path(random, &NAMES, depth));
    }
    let mut policy = String::new();
    for (number, lane) in lanes.iter().enumerate() {
        writeln!(policy, "lane l{number} \"{lane}\" {}", if random.bool() { "unprotected" } else { "" }).unwrap();
    }
    for _ in 0..random.usize(1..4) {
        writeln!(policy, "exclude \"{}/file\"", path(random, &["a", "b", "a*", "*"], DEPTH)).unwrap();
    }
    policy
}

#[test]
fn the_fence_and_the_hook_agree() {
    let mut directories = vec!["tree".to_owned()];
    let mut level = directories.clone();
    for _ in 0..DEPTH {
        level = level.iter().flat_map(|above| NAMES.map(|name| format!("{above}/{name}"))).collect();
        directories.extend_from_slice(&level);
    }
    let files: Vec<_> = directories.iter().map(|directory| format!("{directory}/file")).collect();
    for seed in 0..6 {
        let site = Site::with(&policy(&mut fastrand::Rng::with_seed(seed)));
        let mut hook = site.world.hook();
        let mut is_open = |file: &&str| hook.write(&format!("{{W}}/up/site/work/{file}")) == "allow";
        let open: Vec<&str> = files.iter().map(String::as_str).filter(&mut is_open).collect();
        assert!(!open.is_empty() && open.len() < files.len(), "seed {seed} proves nothing");
        let (directories, files, open) = (directories.join(" "), files.join(" "), open.join("\n"));
        let script = format!(
            r#"mkdir -p {directories}; touch {files}
            same "$(fenced bash -c 'for file; do ! echo x 2> /dev/null > $file || echo $file; done' {seed} {files})" '{open}'"#
        );
        site.check(EVERYONE, &script);
    }
}
