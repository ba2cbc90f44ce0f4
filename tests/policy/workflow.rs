//! The steps of the example workflow for GitHub Actions, in real bash and git.

use std::path::Path;

use crate::support::{LANE_GUARD, Ran, World, skip};

/// The `run: |` block of the step whose name starts so.
fn script(name: &str) -> String {
    let step = include_str!("../../examples/ci/github-workflow.yml").split_once(&format!("- name: {name}")).unwrap().1;
    let lines = step.split_once("run: |\n").unwrap().1.lines().map_while(|line| line.strip_prefix("          "));
    lines.collect::<Vec<_>>().join("\n")
}

#[test]
fn the_label_accepts_an_opening_and_no_other_failure() {
    const CLOSED: &str = "lane a \"/a\"\n";
    const OPEN: &str = "lane a \"/a\" unprotected\n";
    if World::empty().command("git", &["--version"]).output().is_err() {
        return skip("git is not installed");
    }
    // The file in the base, its text, the text in the pull request, and the status without the label and with it.
    for (file, old, new, statuses) in [
        ("policy.lg", OPEN, CLOSED, [0, 0]),
        ("policy.lg", CLOSED, OPEN, [1, 0]),
        ("policy.lg", "lane {", CLOSED, [1, 1]),
        ("other", "", CLOSED, [0, 0]),
        ("policy.lg/unreadable", "", CLOSED, [2, 2]),
    ] {
        for (accepted, status) in ["false", "true"].into_iter().zip(statuses) {
            let world = World::empty();
            let path = format!("{}:/usr/local/bin:/usr/bin:/bin", Path::new(LANE_GUARD).parent().unwrap().display());
            let bash = |script: &str| {
                let mut bash = world.command("bash", &["-e", "-c", script]);
                bash.envs([("PATH", &*path), ("POLICY", "policy.lg"), ("ACCEPTED", accepted)]);
                Ran::of(bash.env("RUNNER_TEMP", &world.root).env("GITHUB_STEP_SUMMARY", world.path("summary")))
            };
            let commit = "git add -A; git -c user.name=test -c user.email=test@example.com commit -qm change";
            world.write(&format!("work/{file}"), old);
            bash(&format!("git init -q; {commit}; git rm -qr .")).exits(0);
            world.write("work/policy.lg", new);
            bash(commit).exits(0);
            bash(&script("Check the policy")).exits(0);
            bash(&script("Fail if the change opens")).exits(status);
            assert_eq!(world.read("summary").contains("opens something"), new == OPEN);
        }
    }
}
