//! An output replaces only a file of its own kind.

use std::fs;

use crate::support::{Ran, STANDARD_LANES, World};

const POLICY: &str = "{W}/etc/policy.lg";

/// One file of each kind in `keep`, and a symlink to each that is named as any output could be.
fn world() -> World {
    let world = World::standard();
    world.run(&["keygen", "-o", "{W}/keep/ci.key"]).exits(0);
    world.run(&["compile", POLICY, "--sign", "{W}/keep/ci.key", "--serial", "1", "-o", "{W}/keep/signed"]).exits(0);
    for (from, to) in
        [("etc/policy.lgt", "keep/table"), ("etc/policy.lg", "keep/policy"), ("keep/ci.pub", "keep/deploy.pub")]
    {
        fs::copy(world.path(from), world.path(to)).unwrap();
    }
    world.write("keep/commented.lg", &format!("\u{feff}# For CI.\r\n{}", world.read("keep/ci.key")));
    world.write("keep/notes.txt", "# Notes\nremember the milk\n");
    world.write("keep/notes.lgt", "remember the milk\n");
    world.write("config.json", r#"{"lanes": [{"name": "a", "path": "/a"}], "stateDir": "{W}/state"}"#);
    world
}

fn listing(world: &World) -> String {
    let script = "find ../keep -printf '%p %y %i\\n' -type f -exec cksum {} + | sort";
    Ran::of(&mut world.command("sh", &["-c", script])).exits(0).stdout
}

#[test]
fn no_output_replaces_another_kind_of_file_or_leaves_anything_beside_it() {
    let world = world();
    let commands: [(&str, &[&str]); 7] = [
        ("table", &["compile", POLICY, "-o"]),
        ("table", &["deploy", "{W}/keep/signed", "--table"]),
        ("table", &["lane", "protect", "docs", "--policy", POLICY, "--table"]),
        ("signed", &["compile", POLICY, "--sign", "{W}/keep/ci.key", "--serial", "2", "-o"]),
        ("policy", &["init", "{W}/prod", "--force", "-o"]),
        ("policy", &["import", "{W}/config.json", "--force", "-o"]),
        ("", &["keygen", "-o"]),
    ];
    for is_pinned in [true, false] {
        let before = listing(&world);
        for name in ["ci.key", "ci.pub", "commented.lg", "notes.txt", "notes.lgt", "policy", "signed", "table"] {
            let link = format!("work/{name}-{is_pinned}.lgt");
            world.symlink(&format!("{{W}}/keep/{name}"), &link);
            for (_, command) in commands.iter().filter(|(own_kind, _)| *own_kind != name) {
                for output in [format!("{{W}}/keep/{name}"), format!("{{W}}/{link}")] {
                    let ran = world.run(&[command, &[&*output][..]].concat());
                    assert!(matches!(ran.status, Some(1 | 2)), "{command:?} {output}: {ran:?}");
                    assert_eq!(listing(&world), before, "{command:?} {output}");
                }
            }
        }
        if is_pinned {
            fs::remove_file(world.path("keep/deploy.pub")).unwrap();
        }
    }
    for (own_kind, command) in commands.iter().filter(|(kind, command)| !kind.is_empty() && command[0] != "deploy") {
        world.run(&[command, &[&*format!("{{W}}/keep/{own_kind}")][..]].concat()).exits(0);
    }
}

#[test]
fn install_takes_no_other_file_for_its_table_and_no_table_takes_a_name_of_ours() {
    let world = World::standard();
    world.write("etc/notes", "mine\n");
    assert!(world.run(&["install", "codex", "--table", "{W}/etc/notes"]).exits(2).stderr.contains("not a table"));
    world.run(&["uninstall", "codex", "--table", "{W}/etc/notes"]).exits(0);
    assert_eq!(world.read("etc/notes"), "mine\n");
    for name in ["etc/.notes.lock", "etc/deploy.pub", "etc/installed.json", "etc/deployed.lgs"] {
        if !name.ends_with("lock") {
            world.run(&["compile", POLICY, "-o", &format!("{{W}}/{name}")]).exits(2);
        }
        assert!(!world.path(name).exists(), "{name}");
    }
}

#[test]
fn a_damaged_table_is_replaced_or_the_error_says_how() {
    let world = World::standard();
    let whole = fs::read(world.table()).unwrap();
    for damaged in [&whole[..0], &whole[..3], &whole[..100], &whole[1..], &[0; 4096], b"garbage\n"] {
        fs::write(world.table(), damaged).unwrap();
        world.compile("", STANDARD_LANES);
        assert_eq!(fs::read(world.table()).unwrap(), whole);
    }
    // Nothing shows that this one was ever a table.
    world.write("work/it's.lgt", "garbage\n");
    let compile = || world.run(&["compile", POLICY, "-o", "it's.lgt"]);
    let complaint = compile().exits(2).stderr;
    Ran::of(&mut world.command("sh", &["-c", complaint.rsplit("run: ").next().unwrap()])).exits(0);
    compile().exits(0);
}

#[test]
fn man_replaces_only_its_own_pages() {
    let world = World::empty();
    (0..2).for_each(|_| drop(world.run(&["man", "ours"]).exits(0)));
    world.write("work/notes", "mine\n");
    world.write("work/other/airlock.1", ".TH airlock 1 \"another program\"\n");
    world.make_directory("work/linked");
    world.symlink("../notes", "work/linked/lane-guard-arm.1");
    for directory in ["other", "linked"] {
        world.run(&["man", directory]).exits(2);
        assert_eq!(fs::read_dir(world.path("work").join(directory)).unwrap().count(), 1);
    }
    assert_eq!(world.read("work/notes"), "mine\n");
}

#[test]
fn a_lane_is_protected_on_a_full_disk() {
    let world = World::standard();
    let script = r#"cp ../etc/policy.lg . && mount -t tmpfs -o size=1m,mode=755 none ../etc && cp policy.lg ../etc || exit 77
        "$0" compile {W}/etc/policy.lg; cat /dev/zero > ../etc/filler
        guard() { "$0" "$@" --table {W}/etc/policy.lgt; }
        ! guard lane unprotect prod && guard explain write ../prod/docs/a && guard lane protect docs &&
            ! guard explain write ../prod/docs/a && guard explain write a && ! grep unprotected ../etc/policy.lg"#;
    let arguments = ["--map-root-user", "--mount", "sh", "-c", script, crate::support::LANE_GUARD];
    let ran = Ran::of(&mut world.command("unshare", &arguments));
    if ran.status == Some(77) || ran.stderr.starts_with("unshare:") {
        return crate::support::skip("this needs a mount namespace");
    }
    assert!(ran.exits(0).stdout.contains("lane docs is now protected"));
}

#[test]
fn a_secret_key_that_is_read_as_a_policy_is_not_shown() {
    let world = world();
    let seed = world.read("keep/ci.key").split_whitespace().last().unwrap().to_owned();
    for key in ["{W}/keep/ci.key", "{W}/keep/commented.lg"] {
        world.write("work/includes.lg", &format!("include \"{key}\"\n"));
        let commands: [&[&str]; 6] = [
            &["check", key],
            &["check", "includes.lg"],
            &["fmt", key],
            &["map", key],
            &["diff", key, "{W}/keep/signed"],
            &["compile", key, "-o", "out.lgt"],
        ];
        for Ran { stdout, stderr, .. } in commands.map(|command| world.run(command)) {
            let said = stdout + &stderr;
            assert!(said.contains("secret signing key") && !said.contains(&seed[..16]), "{said}");
        }
    }
}

#[test]
fn a_signed_table_that_was_damaged_on_its_way_says_how() {
    let world = world();
    let signed = fs::read(world.path("keep/signed")).unwrap();
    let converted = signed.split(|byte| *byte == b'\n').collect::<Vec<_>>().join(&b"\r\n"[..]);
    for (bytes, cause) in [(&signed[..26], "cut short"), (&signed[..100], "damaged"), (&converted, "line endings")] {
        fs::write(world.path("work/copy.lgs"), bytes).unwrap();
        let said = world.run(&["diff", "copy.lgs", "{W}/keep/signed"]).exits(2).stderr;
        assert!(said.contains(cause), "{said}");
    }
}
