//! Each line of `verdicts.txt` gets the decision that its heading names.

use serde_json::json;

use crate::support::{STANDARD_LANES, World};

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
