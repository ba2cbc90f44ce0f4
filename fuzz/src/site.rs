//! A small policy over an imaginary disk, so that no input can reach this machine's files.

use std::path::Path;

use lane_guard_compiler::{Checked, Context, Source, check};
use lane_guard_disk::{Disk, DiskError, Entry, FileId, Listed};
use lane_guard_enforce::judging::{Judge, OwnFiles};
use lane_guard_guard::{Action, Call, Decision, Surroundings, Target, decide};
use lane_guard_shell::{Analysis, analyse};
use lane_guard_state::{Access, Session};
use lane_guard_table::{Table, freeze};

pub const POLICY: &str = r#"
lane prod    "/w/prod"
lane docs    "/w/prod/docs" unprotected
lane secrets "/w/*/secrets", "/etc/{app,db}-[0-9]" {
  description "Keys and tokens"
  arm-max     10m
  strict
}
exclude "/w/prod/tmp", "/w/prod/**/*.log"
read-only mytool show|list { except -out }
command deployer {
  flag  -n|--dry-run
  value -o|--output as writes
  operands copies... destination
  harmless when -n
}
tool move { removes-tree source }
unfenced systemctl
gate sandbox {
  url "https://gate.example.com"
  key "11fc9547c8e1578fc684e74b95b1f33cc57a8e95ad7f4c68426adda5a85b6324"
}
route cobol via sandbox
"#;

/// A directory ends in `/`, and a symlink's target follows ` -> `.
const FILES: &[&str] = &[
    "/w/",
    "/w/prod/",
    "/w/prod/a",
    "/w/prod/.git/",
    "/w/prod/docs/",
    "/w/prod/tmp/",
    "/w/work/",
    "/w/work/a",
    "/w/work/hard",
    "/w/work/job.sh",
    "/w/work/secrets/",
    "/w/work/link -> ../prod",
    "/w/work/loop -> loop",
];

pub struct ImaginaryDisk;

impl ImaginaryDisk {
    fn entries() -> impl Iterator<Item = (&'static Path, Entry)> {
        FILES.iter().zip(1..).map(|(file, inode)| match file.split_once(" -> ") {
            Some((link, target)) => (Path::new(link), Entry::Symlink(target.into())),
            None if file.ends_with('/') => (Path::new(file), Entry::Directory),
            None if ["/w/prod/a", "/w/work/hard"].contains(file) => {
                (Path::new(file), Entry::File { id: FileId::default(), links: 2 })
            }
            None => (Path::new(file), Entry::File { id: FileId { device: 0, inode }, links: 1 }),
        })
    }
}

impl Disk for ImaginaryDisk {
    fn entry(&self, path: &Path) -> Result<Entry, DiskError> {
        let absent = if path == "/" { Entry::Directory } else { Entry::Missing };
        Ok(Self::entries().find(|(known, _)| *known == path).map_or(absent, |(_, entry)| entry))
    }

    fn list(&self, directory: &Path, limit: usize) -> Result<Option<Vec<Listed>>, DiskError> {
        let listed = Self::entries().filter(|(path, _)| path.parent() == Some(directory)).map(|(path, entry)| Listed {
            name: path.file_name().unwrap().into(),
            inode: if let Entry::File { id, .. } = entry { id.inode } else { u64::MAX },
            is_directory: entry == Entry::Directory,
            is_symlink: matches!(entry, Entry::Symlink(_)),
        });
        Ok(Some(listed.collect()).filter(|listed: &Vec<_>| listed.len() <= limit))
    }

    fn read(&self, file: &Path, _: u64) -> Result<Option<String>, DiskError> {
        Ok((file == "/w/work/job.sh").then(|| "#!/bin/sh\ncd \"$1\" && touch \"$2\"\n. ./job.sh\n".to_owned()))
    }

    fn is_complete(&self) -> bool {
        true
    }
}

pub fn checked(policy: &str) -> Checked {
    check(&Source::new(Path::new("/w/policy.lg"), policy.to_owned()), &Context::Local { home: Some("/w".into()) })
}

pub fn frozen(settings: &str) -> Vec<u8> {
    let checked = checked(&format!("settings {{ {settings} }}{POLICY}"));
    assert!(!checked.has_errors(), "{:?}", checked.findings);
    freeze(&checked.policy).unwrap()
}

thread_local! {
    /// [`POLICY`] with the standard grammar, with the fence and without.
    pub static TABLES: [Table; 2] = ["fence on", "fence off"].map(|fence| Table::from_bytes(frozen(fence)).unwrap());
}

/// The decision in `/w/work`, with nothing armed or bound.
pub fn decision(table: &Table, action: Action) -> Decision {
    let (session, own) = (Session::new("s1"), OwnFiles::default());
    let access = || Access::without_grants(&session);
    let call = Call { tool: "fuzz", action, cwd: "/w/work", session: &session, owner: false };
    let environment = |name: &str| (name == "HOME").then(|| "/w".to_owned());
    decide(&Judge::new(table, &own, &access), &call, Surroundings::imagined(&ImaginaryDisk, &environment))
}

pub fn denies_write(table: &Table, path: &str) -> bool {
    matches!(decision(table, Action::Write(&[Target::contents(path)])), Decision::Deny(_))
}

pub fn table_of(checked: &Checked) -> Table {
    Table::from_bytes(freeze(&checked.policy).unwrap()).unwrap()
}

/// The line in `/w/work`. `None` if it is past a limit.
pub fn analysis(line: &str, reads_scripts: bool) -> Option<Analysis> {
    TABLES.with(|[table, _]| {
        let (disk, cwd, inherited, host_command) = (&ImaginaryDisk, "/w/work", &|_: &str| None, |_: &[String]| None);
        analyse(
            line,
            lane_guard_shell::Context { table, disk, cwd, inherited, variables: &[], reads_scripts, host_command },
        )
        .ok()
    })
}
