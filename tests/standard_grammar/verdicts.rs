//! Each line of `verdicts.txt` gets the decision that its heading names.

use serde_json::json;

use crate::support::{Ran, STANDARD_LANES, World, skip};

#[test]
fn commands_are_refused_fenced_or_passed() {
    let worlds = ["fence on", "fence off"].map(|setting| World::with(setting, STANDARD_LANES));
    for world in &worlds {
        ["prod/.git/HEAD", "work/.git/HEAD", "prod/src/b"].into_iter().for_each(|name| world.write(name, ""));
        world.symlink("../prod", "work/live");
        world.symlink("../prod/a", "work/live.txt");
    }
    let mut hooks = worlds.each_ref().map(World::hook);
    let (mut expected, mut directory, mut wrong) = (["", ""], "", Vec::new());
    for line in include_str!("verdicts.txt").lines().filter(|line| !line.is_empty() && !line.starts_with('#')) {
        if let Some((class, place)) = line.strip_prefix("== ").and_then(|heading| heading.split_once(" in ")) {
            directory = place;
            expected = match class {
                "refused" => ["deny", "deny"],
                "fenced" => ["allow", "deny"],
                "passed" => ["allow", "allow"],
                _ => panic!("{line}"),
            };
            continue;
        }
        let call = json!({"tool": "exec", "params": {"command": line}, "cwd": format!("{{W}}/{directory}")});
        let decisions = hooks.each_mut().map(|hook| hook.decide(call.clone()));
        if decisions != expected {
            wrong.push(format!("{directory}$ {line}: {decisions:?}"));
        }
    }
    assert!(wrong.is_empty(), "with the fence on and off:\n{}", wrong.join("\n"));
}

/// Each line names only what is open. It is run for real, to learn whether it changes anything else in the lane.
#[test]
fn files_beside_those_that_are_named_count_exactly_when_they_are_written() {
    const FILES: &str = "rm -rf prod; mkdir -p prod/empty/x.log prod/full/x.log; cd prod; touch full/keep
        echo a | tee a.log b.log > c; gzip < c > open.gz; bzip2 < c > open.tbz; lzma < c > open.lzma
        printf '1c1\\n< a\\n---\\n> b\\n' > ../work/p";
    const CLOSED: &str = "cd prod; find . ! -name '*.log' ! -name 'open.[glt]?*' -o -name open.tar | sort";
    let world =
        World::with("", "lane prod \"{W}/prod\"\nexclude \"{W}/prod/**/*.log\", \"{W}/prod/open.{gz,tbz,lzma}\"");
    let bash = |script: &str| Ran::of(&mut world.command("bash", &["-c", &format!("cd {{W}}; {script}")]));
    #[rustfmt::skip]
    let lines = [
        "gzip -f a.log", "gzip -S .log a.log", "gzip -c a.log > b.log", "gunzip open.gz", "gzip -d open.gz", "gzip -t open.gz",
        "xz a.log", "bzip2 -k a.log", "zstd -q a.log", "zstd -qf a.log -o b.log", "sed -i.bak s/a/b/ a.log",
        "sed -i s/a/b/ a.log", "sed -i.log s/a/b/ a.log", "sed -ie s/a/b/ a.log", "perl -pi.bak -e 1 a.log", "cp -b a.log b.log",
        "cp -b a.log new.log", "cp --backup=none a.log b.log", "cp --backup=t a.log b.log", "cp -S .log a.log b.log",
        "mv -b a.log b.log", "mv -b a.log new.log", "ln -b a.log b.log", "install -b a.log b.log", "rsync -bI a.log b.log",
        "patch -b a.log ../work/p", "rmdir -p empty/x.log", "rmdir -p full/x.log", "rmdir empty/x.log",
        "pigz a.log", "pigz -t -d open.gz", "pigz -d -t open.gz", "unpigz open.gz", "pbzip2 a.log", "pbzip2 -t -d open.tbz",
        "bzip2 -t -d open.tbz", "bunzip2 open.tbz", "xz -F lzma a.log", "xz -d open.lzma", "unxz open.lzma", "unlzma open.lzma",
        "zstd -q --format=gzip a.log", "ruby -pi.bak -e 1 a.log", "ruby -pi -e 1 a.log", "dos2unix -i -n a.log new",
        "dos2unix -n -o a.log b.log",
    ];
    let (mut hook, mut wrong) = (world.hook(), Vec::new());
    for line in lines {
        let program = line.split(' ').next().unwrap();
        if bash(&format!("type -P {program}")).status != Some(0) {
            skip(&format!("{program} is not installed"));
            continue;
        }
        bash(FILES).exits(0);
        let before = bash(CLOSED).stdout;
        let decision = hook.decide(json!({"tool": "exec", "params": {"command": line}, "cwd": "{W}/prod"}));
        bash(&format!("cd prod; {line}"));
        if (decision == "deny") != (bash(CLOSED).stdout != before) {
            wrong.push(format!("{line}: {decision}"));
        }
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
}
