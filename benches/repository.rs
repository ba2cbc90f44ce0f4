//! Work in a repository that holds a lane: git's rehearsal while that is closed, and the record while it is open.

use std::fs;
use std::time::Duration;

use crate::inputs::word;
use crate::measure::{Run, median};
use crate::report::{self, time};
use crate::site::Site;
use crate::tools::Tools;

/// `repo`, whose branch `topic` changes every file in `src`, or with `is_small_change` one in a hundred.
fn repository(tools: &Tools, files: usize, is_small_change: bool, lane: &str) -> Site {
    let site = Site::empty();
    let policy = site.file(&format!("{}lane held \"{}\"\n", site.settings(), site.path(lane)));
    site.run(&tools.lane_guard(), &["compile", policy.to_str().unwrap(), "-o", &site.table()]).prove();
    let fill = |step: usize| {
        for file in (0..files).step_by(step) {
            let directory = site.path(&format!("work/repo/src/{}", file / 50));
            let text: Vec<String> = (0..fastrand::usize(1..200)).map(|_| word()).collect();
            fs::create_dir_all(&directory).unwrap();
            fs::write(format!("{directory}/{file}.txt"), text.join("\n")).unwrap();
        }
    };
    let commit = "git add .; git -c user.name=A -c user.email=a@example.com -c gc.auto=0 commit -qm all";
    fill(1);
    shell(&site, &format!("mkdir tests; echo x > tests/a; git init -qb main; {commit}; git switch -qc topic")).prove();
    fill(if is_small_change { 100 } else { 1 });
    shell(&site, &format!("{commit}; git switch -q main; git gc -q")).prove();
    site
}

fn shell(site: &Site, line: &str) -> Run {
    site.run("/bin/sh".as_ref(), &["-ec", &format!("cd repo; {line}")])
}

fn fenced(tools: &Tools, site: &Site, line: &str) -> Run {
    site.run(&tools.hook(), &["fence", "--table", &site.table(), "--", "/bin/sh", "-ec", &format!("cd repo; {line}")])
}

fn in_turn<const N: usize>(mut round: impl FnMut() -> [Duration; N]) -> [Duration; N] {
    let rounds: Vec<_> = (0..5).map(|_| round()).collect();
    std::array::from_fn(|at| median(rounds.iter().map(|round| round[at]).collect()))
}

pub fn git(tools: &Tools) {
    report::heading("git beside a closed lane", &["", "bare", "lane elsewhere", "lane in the repository"]);
    for files in [1000, 10_000] {
        let [apart, beside] = ["srv/prod", "work/repo/tests"].map(|lane| repository(tools, files, true, lane));
        for (title, line) in [("two switches", "git switch -q topic; git switch -q main"), ("status", "git status -s")]
        {
            let runs = [shell(&apart, line), fenced(tools, &apart, line), fenced(tools, &beside, line)];
            let times = in_turn(|| runs.each_ref().map(Run::time)).map(time);
            report::row(&[&[format!("{title}, {files} files")][..], &times].concat());
        }
    }
}

pub fn record(tools: &Tools) {
    report::heading("In an armed lane", &["", "bare", "recorded", "recorded to bare", "changes", "undo"]);
    for files in [1000, 10_000] {
        let site = repository(tools, files, false, "work/repo/src");
        let owner = |arguments: &[&str]| site.guarded(&tools.lane_guard(), arguments);
        let reset =
            shell(&site, &format!("git checkout -qf main; rm -rf {}/users/*/record.1; sync", site.path("state")));
        for (title, line) in [("rm -r", "rm -r src/*"), ("git checkout", "git checkout -q topic")] {
            let [bare, recorded, changes, undo] = in_turn(|| {
                reset.prove();
                let bare = shell(&site, line).time();
                reset.prove();
                owner(&["arm", "held", "10m"]).prove();
                let times = [
                    bare,
                    fenced(tools, &site, line).time(),
                    owner(&["changes"]).time(),
                    owner(&["undo", "held"]).time(),
                ];
                shell(&site, "git diff --quiet main -- src").prove();
                times
            });
            let ratio = report::times_floor(recorded, bare, 2.0);
            report::row(&[
                format!("{title}, {files} files"),
                time(bare),
                time(recorded),
                ratio,
                time(changes),
                time(undo),
            ]);
        }
    }
}
