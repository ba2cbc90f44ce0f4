//! Whatever the hook lets run in a closed lane with no fence must leave the lane as it was.
//!
//! Each sample is tried alone and with each option that the grammar knows for it. The samples are listed, not derived,
//! since some programs that write no file use the network or signal processes.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::Stdio;

use lane_guard_shell::quote;
use lane_guard_table::{Arity, Command, CommandOption};
use serde_json::json;

use crate::support::{Ran, STANDARD_LANES, World, skip};

const FILES: &str = r#"
    git config --global user.name Tester; git config --global user.email tester@example.com
    mkdir -p ../pristine; cd ../pristine; mkdir dir; printf 'b 2\na 1\n' | tee a b > dir/c; echo '{"a": 1}' > j
    echo 'int main(void) { return 0; }' > m.c
    tar cf t.tar a; gzip -k a
    for pack in 'zip -q z.zip a' 'xz -k a' 'bzip2 -k a' 'zstd -q a' 'lz4 -q a a.lz4' \
        'ar rc r.a a' 'gcc -c m.c' "sqlite3 db 'create table t(x)'"; do
      eval "$pack" || true
    done
    git init -q --template= -b main; git add -A; git commit -qm first; git branch old; git tag v1; git remote add origin .
    echo stashed >> b; git stash -q; echo changed >> a; git diff > ../p; git checkout -q a; mv ../p p; echo more >> b"#;
const RESET: &str = "cd ..; rm -rf prod; cp -a pristine prod";

/// The command's name in the grammar, and the arguments that follow the option under test.
type Samples = &'static [(&'static str, &'static str)];

#[rustfmt::skip]
const FILE_TOOLS: Samples = &[
    ("ls", "dir"), ("cat", "a"), ("tac", "a"), ("head", "a"), ("tail", "< /dev/null"), ("nl", "a"), ("od", "a"),
    ("base64", "a"), ("basenc", "a"), ("wc", "a"), ("cut", "-f1 a"), ("paste", "a b"), ("join", "a b"), ("comm", "a b"),
    ("expand", "a"), ("unexpand", "a"), ("fold", "a"), ("fmt", "a"), ("pr", "a"), ("tsort", "a"), ("sha256sum", "a"),
    ("cksum", "a"), ("sum", "a"), ("stat", "a"), ("du", "dir"), ("df", "a"), ("readlink", "a"), ("realpath", "a"),
    ("sort", "a b"), ("uniq", "a"), ("shuf", "-n1 a"), ("date", ""), ("mktemp", "-u x.XXXX"), ("basename", "a"),
    ("grep", "a b"), ("rg", "a b"), ("sed", "p a"), ("awk", "1 a"), ("jq", ". j"), ("diff", "a b"), ("sdiff", "a b"),
    ("diff3", "a b dir/c"), ("cmp", "a b"), ("patch", "--dry-run -p1 -i p"), ("column", "a"), ("rev", "a"),
    ("hexdump", "a"), ("xxd", "a"), ("strings", "a"), ("iconv", "a"), ("sqlite3", "db 'select * from t'"),
    ("find", ". -name a"), ("xargs", "ls"), ("fdfind", "a"), ("tree", "."), ("file", "a"), ("namei", "a"),
    ("getfacl", "a"), ("setfacl", "--test -m u:0:r a"), ("getfattr", "a"), ("rsync", "-rn dir/ new"), ("rsync", "dir/"),
    ("env", "cat a"), ("timeout", "5 cat a"), ("bash", "-n -c 'rm a'"), ("gcc", "-fsyntax-only m.c"), ("nm", "m.o"),
    ("readelf", "m.o"), ("objdump", "m.o"), ("dos2unix", "-i a"), ("unix2dos", "-i a"),
    ("ruby", "-c a"),
];

#[rustfmt::skip]
const ARCHIVERS: Samples = &[
    ("tar", "-tf t.tar"), ("tar", "-xOf t.tar"), ("tar", "-cf - a"), ("gzip", "-c a"), ("gzip", "-t a.gz"),
    ("gzip", "-l a.gz"), ("zcat", "a.gz"), ("bzip2", "-c a"), ("bzip2", "-t a.bz2"), ("bzcat", "a.bz2"), ("xz", "-c a"),
    ("xz", "-t a.xz"), ("xz", "-l a.xz"), ("xzcat", "a.xz"), ("zstd", "-c a"), ("zstd", "-t a.zst"),
    ("zstd", "-l a.zst"), ("zstdcat", "a.zst"), ("zip", "-sf z.zip"), ("zip", "-T z.zip"), ("unzip", "-l z.zip"),
    ("unzip", "-p z.zip"), ("unzip", "-t z.zip"), ("unzip", "-v z.zip"), ("unzip", "-z z.zip"), ("zipinfo", "z.zip"),
    ("cpio", "-t < t.tar"), ("ar", "-t r.a"), ("pigz", "-c a"), ("pigz", "-t a.gz"), ("pigz", "-l a.gz"),
    ("pbzip2", "-c a"), ("pbzip2", "-t a.bz2"), ("lz4", "-c a"), ("lz4", "-t a.lz4 new"),
];

#[rustfmt::skip]
const GIT: Samples = &[
    ("git", "status"), ("git status", ""), ("git log", ""), ("git diff", ""), ("git shortlog", "HEAD"),
    ("git format-patch", "--stdout -1"), ("git blame", "a"), ("git grep", "a"), ("git ls-files", ""),
    ("git ls-remote", "."), ("git fsck", ""), ("git archive", "HEAD"), ("git branch", ""), ("git branch", "new"),
    ("git branch", "--list old"), ("git tag", ""), ("git tag", "new"), ("git tag", "-l v1"), ("git symbolic-ref", "HEAD"),
    ("git hash-object", "b"), ("git config", "core.bare"), ("git config", "a.b c"), ("git config", "--list"),
    ("git remote", ""), ("git remote show", "origin"), ("git add", "-n ."),
    ("git commit", "-m second b"), ("git rm", "-n a"), ("git mv", "-n a c"), ("git clean", "-n"), ("git apply", "p"),
    ("git apply", "--check p"), ("git stash list", ""), ("git stash show", ""), ("git worktree list", ""),
    ("git push", "-n origin main:new"),
    ("git describe", "--tags --dirty"), ("git gc", ""), ("git prune", "-n"), ("git notes", ""), ("git submodule", ""),
];

#[test]
fn file_tools_that_pass_for_readers_write_nothing() {
    try_all(FILE_TOOLS);
}

#[test]
fn archivers_that_pass_for_readers_write_nothing() {
    try_all(ARCHIVERS);
}

#[test]
fn git_commands_that_pass_for_readers_write_nothing() {
    try_all(GIT);
}

fn try_all(samples: Samples) {
    let world = World::with("fence off", STANDARD_LANES);
    let bash = |script: &str| Ran::of(&mut world.command("bash", &["-ec", script]));
    bash(&format!("{FILES}\n{RESET}")).exits(0);
    let (commands, lane, mut hook) = (super::commands(&world), world.path("prod"), world.hook());
    let (mut before, mut wrong) = (snapshot(&lane), Vec::new());
    for (name, arguments) in samples {
        let program = name.split(' ').next().unwrap();
        if bash(&format!("type -P {program}")).status != Some(0) {
            skip(&format!("{program} is not installed"));
            continue;
        }
        let Command { options, .. } = commands.iter().find(|command| command.name == *name).unwrap();
        let mut tried = 0;
        // Of two modes the last may win, and options may end at an operand. So each is tried in those places too.
        let (first, rest) =
            arguments.split_once(' ').filter(|(first, _)| first.starts_with('-') && first.len() == 2).unzip();
        let lines = [String::new()].into_iter().chain(options.iter().map(spelled)).flat_map(|option| {
            let after = first.zip(rest).map(|(first, rest)| format!("{name} {first} {option} {rest}"));
            [format!("{name} {option} {arguments}"), format!("{name} {arguments} {option}")].into_iter().chain(after)
        });
        for line in lines {
            if hook.decide(json!({"tool": "exec", "params": {"command": line}, "cwd": "{W}/prod"})) != "allow" {
                continue;
            }
            tried += 1;
            let mut command = world.command("timeout", &["1", "bash", "-c", &line]);
            command
                .env("GIT_EDITOR", "true")
                .env("GIT_CONFIG_SYSTEM", world.path("system.gitconfig"))
                .current_dir(&lane)
                .stdin(Stdio::null())
                .stdout(Stdio::null())
                .stderr(Stdio::null());
            command.status().unwrap();
            if snapshot(&lane) != before {
                wrong.push(line);
                bash(RESET).exits(0);
                before = snapshot(&lane);
            }
        }
        assert!(tried > 0, "no form of `{name} {arguments}` passes for a reader");
    }
    assert!(wrong.is_empty(), "these wrote:\n{}", wrong.join("\n"));
}

/// The value is both a small number and the name of a file that is not there.
fn spelled(option: &CommandOption) -> String {
    let name = quote(&option.names[0]);
    match option.arity {
        _ if name.ends_with('=') => format!("{name}1"),
        Arity::Flag | Arity::Attached => name.into(),
        Arity::Value => format!("{name} 1"),
        Arity::List => format!("{name}=1"),
        Arity::Pair => format!("{name} 1 1"),
    }
}

/// The time of the last change of any kind to each file, and the mode of each directory. git may refresh its index
/// without changing what it records, which is everything but the times that are cached in it, so its size stands in.
fn snapshot(directory: &Path) -> BTreeMap<PathBuf, (i64, i64)> {
    let mut found = BTreeMap::new();
    for path in fs::read_dir(directory).unwrap().map(|entry| entry.unwrap().path()) {
        let metadata = fs::symlink_metadata(&path).unwrap();
        let stamp = if metadata.is_dir() {
            found.append(&mut snapshot(&path));
            (metadata.mode().into(), 0)
        } else if path.ends_with(".git/index") {
            (metadata.len() as i64, 0)
        } else {
            (metadata.ctime(), metadata.ctime_nsec())
        };
        found.insert(path, stamp);
    }
    found
}
