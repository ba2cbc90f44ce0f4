//! `kill -9` and a full disk, at every point where a command changes something.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use crate::grants::stored;
use crate::support::{LANE_GUARD, Ran, STANDARD_LANES, World, skip};

const CHANGING_CALLS: &str =
    "/^(open|openat|write|pwrite64|f?(data)?sync|ftruncate|(rename|unlink|link|symlink|mkdir|f?chmod|f?chown)(at2?)?)$";
/// What the commands under test write to. A copy waits in `before`.
const STORES: [&str; 3] = ["etc", "state", "home"];

/// Each stored file's contents. Grants are reduced to what they open, since they hold the time.
type State = BTreeMap<PathBuf, Vec<u8>>;

fn observe(world: &World) -> State {
    fn collect(path: &Path, state: &mut State) {
        let name = path.file_name().unwrap().to_str().unwrap();
        if path.is_dir() {
            fs::read_dir(path).unwrap().for_each(|entry| collect(&entry.unwrap().path(), state));
        } else if !(name.starts_with(".lane-guard-") || name.ends_with(".lock") || name.ends_with(".jsonl")) {
            state.insert(path.to_owned(), fs::read(path).unwrap());
        }
    }
    let mut state = State::new();
    STORES.into_iter().for_each(|store| collect(&world.path(store), &mut state));
    let armed: String = stored(world).arms.into_iter().map(|arm| arm.lane).collect();
    state.insert(world.path("state/grants.json"), armed.into_bytes());
    state
}

fn shell(world: &World, script: &str, arguments: &[&str]) -> Ran {
    Ran::of(&mut world.command("sh", &[&["-ec", script, "sh"], arguments].concat()))
}

struct Trial {
    world: World,
    /// The binary and its arguments.
    command: Vec<&'static str>,
    /// For a command that puts several files in place: the one that puts them to use, and so must change last.
    switch: Option<PathBuf>,
    old: State,
    new: State,
}

impl Trial {
    fn new(world: World, command: &'static str) -> Trial {
        world.guard(&["arm", "billing", "1h"]).exits(0);
        shell(&world, "cd {W}; mkdir before; cp -a \"$@\" before", &STORES).exits(0);
        let command: Vec<&str> = std::iter::once(LANE_GUARD).chain(command.split(' ')).collect();
        let old = observe(&world);
        world.run(&command[1..]).exits(0);
        let new = observe(&world);
        assert!(old != new, "{command:?} changes nothing");
        Trial { world, command, switch: None, old, new }
    }

    fn restore(&self) {
        shell(&self.world, "cd {W}; rm -r \"$@\"; cp -a before/* .", &STORES).exits(0);
    }

    fn under_strace(&self, options: &[&str]) -> Ran {
        self.restore();
        Ran::of(&mut self.world.command("strace", &[&["-qq", "-o", "{W}/trace"], options, &self.command].concat()))
    }

    /// Each system call that changes a file, by its name and how many of that name have been made.
    fn changing_calls(&self) -> Vec<(String, usize)> {
        self.under_strace(&["-e", &format!("trace={CHANGING_CALLS}")]).exits(0);
        let (trace, mut counts, mut calls) = (self.world.read("trace"), BTreeMap::new(), Vec::new());
        for (name, arguments) in trace.lines().filter_map(|line| line.split_once('(')) {
            let count = counts.entry(name).and_modify(|count| *count += 1).or_insert(1);
            let is_output = name == "write" && (arguments.starts_with("1,") || arguments.starts_with("2,"));
            if !is_output && !arguments.contains("O_RDONLY") {
                calls.push((name.to_owned(), *count));
            }
        }
        assert!(calls.iter().any(|(name, _)| name.starts_with("rename")), "{trace}");
        calls
    }

    /// Every file is old or new, success means that all are new, and running the command again finishes the job.
    fn check(&self, ran: &Ran, fault: &str) -> State {
        let seen = observe(&self.world);
        for file in seen.keys().chain(self.old.keys()) {
            let is_whole = [&self.old, &self.new].iter().any(|state| state.get(file) == seen.get(file));
            assert!(is_whole, "{fault} left {file:?} neither old nor new");
        }
        assert!(ran.status != Some(0) || seen == self.new, "{fault} was reported as success: {ran:?}");
        if seen != self.old && seen != self.new {
            let is_switched = self.switch.as_ref().is_some_and(|switch| seen.get(switch) != self.old.get(switch));
            assert!(!is_switched, "{fault} left settings that name what is not there");
            let again = self.world.run(&self.command[1..]);
            assert!(observe(&self.world) == self.new, "after {fault}, running it again did not finish it: {again:?}");
        }
        seen
    }

    fn interrupt_every_call(&self) {
        if self.world.command("strace", &["-o", "/dev/null", "true"]).status().is_ok_and(|status| status.success()) {
            for (call, count) in self.changing_calls() {
                for (fault, statuses) in [("signal=KILL", &[None][..]), ("error=ENOSPC", &[Some(0), Some(2)])] {
                    let injection = format!("inject={call}:{fault}:when={count}");
                    let ran = self.under_strace(&["-e", &format!("trace={call}"), "-e", &injection]);
                    assert!(statuses.contains(&ran.status), "{injection}: {ran:?}");
                    self.check(&ran, &injection);
                }
            }
        } else {
            skip("strace is missing, or may not trace");
        }
    }

    /// Runs the command with its stores on a tiny tmpfs, in a mount namespace of its own, with ever more room.
    fn fill_the_disk(&self) {
        const SCRIPT: &str = r#"cd {W}; room=$1; shift
            mkdir -p disk; mount -t tmpfs -o size=1m tmpfs disk; cp -a before/* disk
            cat /dev/zero > disk/ballast 2>/dev/null || mount -o "remount,size=$((1024 + room))k" disk
            for store in $(ls before); do mount --bind "disk/$store" "$store"; done
            status=0; "$@" || status=$?
            for store in $(ls before); do umount "$store"; rm -r "$store"; cp -a "disk/$store" .; done
            exit $status"#;
        let unshare = |arguments: &[&str]| {
            let owner = if rustix::process::geteuid().is_root() { "--mount" } else { "-cm" };
            self.world.command("unshare", &[&[owner, "--keep-caps"], arguments].concat())
        };
        if !unshare(&["mount", "-t", "tmpfs", "tmpfs", "{W}/work"]).output().is_ok_and(|ran| ran.status.success()) {
            return skip("a private mount namespace cannot be made");
        }
        let succeeded = [0, 4, 16, 1 << 20].map(|room| {
            self.restore();
            let ran =
                Ran::of(&mut unshare(&[&["sh", "-ec", SCRIPT, "sh", &room.to_string()], &self.command[..]].concat()));
            let seen = self.check(&ran, &format!("a disk with {room} KiB free"));
            assert!(ran.status == Some(0) || ran.stderr.contains("No space left"), "{ran:?}");
            let is_undone = seen == self.old || self.switch.is_some();
            assert!(ran.status == Some(0) || is_undone, "with {room} KiB free it failed half way");
            ran.status == Some(0)
        });
        // Closing a lane needs no room.
        assert!(succeeded[0] == self.command.contains(&"lane") && succeeded[3], "{succeeded:?}");
    }
    fn survives(&self) {
        self.interrupt_every_call();
        self.fill_the_disk();
    }
}

/// Without the standard grammar, which would only make each of the many runs slower.
fn world() -> World {
    World::with("std off", STANDARD_LANES)
}

fn world_with_edited_policy() -> World {
    let world = world();
    world.write("etc/policy.lg", &(world.read("etc/policy.lg") + "lane work \"{W}/work\"\n"));
    world
}

#[test]
fn compile_leaves_the_old_table_or_the_new() {
    Trial::new(world_with_edited_policy(), "compile {W}/etc/policy.lg -o {W}/etc/policy.lgt").survives();
}

#[test]
fn arm_leaves_the_old_grants_or_the_new() {
    Trial::new(world(), "arm prod 1h --table {W}/etc/policy.lgt").survives();
}

#[test]
fn lane_add_leaves_the_old_policy_or_the_new() {
    Trial::new(world(), "lane add work {W}/work --table {W}/etc/policy.lgt").survives();
}

#[test]
fn install_leaves_the_old_settings_or_the_new() {
    let world = world();
    world.write("home/.claude/settings.json", "{\"model\": \"the owner's choice\"}\n");
    let switch = Some(world.path("home/.claude/settings.json"));
    Trial { switch, ..Trial::new(world, "install claude --table {W}/etc/policy.lgt") }.survives();
}

#[test]
fn deploy_leaves_the_old_table_or_the_new() {
    let world = world_with_edited_policy();
    world.run(&["keygen", "-o", "{W}/etc/deploy.key"]).exits(0);
    world
        .run(&["compile", "{W}/etc/policy.lg", "-o", "{W}/signed", "--sign", "{W}/etc/deploy.key", "--serial", "1"])
        .exits(0);
    Trial::new(world, "deploy {W}/signed --table {W}/etc/policy.lgt").survives();
}
