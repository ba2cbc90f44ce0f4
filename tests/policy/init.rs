//! The usual lanes that `init` offers, and the rules that `import` takes from Claude Code.

use serde_json::{Value, json};

use super::snapshot;
use crate::support::{LANE_GUARD, Ran, World, skip};

fn laptop() -> World {
    let world = World::empty();
    ["home/.ssh/id", "home/.gnupg/pubring.kbx", "home/.zshrc", "home/src/a", "work/.git/HEAD"]
        .iter()
        .for_each(|file| world.write(file, ""));
    world
}

fn lanes(world: &World, policy: &str) -> Vec<String> {
    let dump = world.run(&["dump", policy]).exits(0).json();
    dump["lanes"].as_array().unwrap().iter().map(|lane| lane["name"].as_str().unwrap().to_owned()).collect()
}

#[test]
fn a_script_names_the_usual_lanes_that_it_wants() {
    let world = laptop();
    let init = |arguments: &[&str]| {
        world.run(&[&["init", "--force", "-o", "p.lg"], arguments].concat()).exits(0);
        world.run(&["check", "p.lg", "--deny-warnings"]).exits(0);
        world.run(&["fmt", "--check", "p.lg"]).exits(0);
        lanes(&world, "p.lg")
    };
    assert!(init(&[]).is_empty() && init(&["--usual=none"]).is_empty());
    assert_eq!(init(&["--usual=env,keys"]), ["keys", "env"]);
    assert_eq!(init(&["--usual", "{W}/home/.ssh"]), ["ssh", "keys", "shell", "env", "hooks", "ci"]);
    assert!(world.read("work/p.lg").contains(&world.expand("\"{W}/work/**/.git/hooks/*\"")));
    world.run(&["init", "--usual=key"]).exits(2);
}

#[test]
fn a_terminal_is_asked() {
    let world = laptop();
    if world.command("script", &["--version"]).output().is_err() {
        return skip("script is not installed");
    }
    let line = r#"printf 'n\n\nperhaps\nY\nno\nn\n' | script -qec "'$0' init -o p.lg" /dev/null"#;
    let shown = Ran::of(&mut world.command("sh", &["-c", line, LANE_GUARD])).exits(0).stdout;
    assert!(shown.contains("~/.ssh, ~/.gnupg") && shown.matches("[Y/n]").count() == 6, "{shown}");
    assert_eq!(lanes(&world, "p.lg"), ["shell", "env"]);
}

fn settings(world: &World, file: &str, deny: Value) {
    let settings = json!({"model": "m", "permissions": {"allow": ["Edit(src/**)"], "deny": deny}});
    world.write(file, &format!("\u{feff}{settings:#}").replace('\n', "\r\n"));
}

#[test]
fn claude_codes_rules_on_writing_become_lanes() {
    let world = World::standard();
    let deny = json!([
        "Edit(.env*)",
        "Write(.env*)",
        "Edit(./secrets/**)",
        "Edit(!.env.example)",
        "Write(**/*.pem)",
        "Edit(/infra/**)",
        "MultiEdit(db/*.sql)",
        "Edit(db/0*)",
        "Edit(~/.ssh/**)",
        "Edit(//srv/prod/)",
        "Read(./private/**)",
        "Bash(rm -rf:*)",
        "WebFetch",
        "Edit",
        "Edit($HOME/x)",
        7,
    ]);
    settings(&world, "work/.claude/settings.json", deny);
    let told = world.run(&["import", ".claude/settings.json", "-o", "lanes.lg"]).exits(0).stderr;
    snapshot(&world, "import_claude", &format!("{}---\n{told}", world.read("work/lanes.lg")));
    world.guard(&["include", "."]).exits(0);
    let mut hook = world.hook();
    for path in
        ["a/.env.local", "a/secrets/.env.example", "k.pem", "infra/a", "db/1.sql", "db/0", "~/.ssh/id", "/srv/prod/a"]
    {
        assert_eq!(hook.write(path), "deny", "{path}");
    }
    for path in [".env.example", "a/infra/b", "a/db/1.sql", "private/a", "src/a"] {
        assert_eq!(hook.write(path), "allow", "{path}");
    }
}

#[test]
fn a_users_relative_rules_count_in_every_project() {
    let world = World::empty();
    settings(&world, "home/.claude/settings.json", json!(["Edit(db/*.sql)", "Edit(/plans/**)"]));
    let policy = world.run(&["import", "../home/.claude/settings.json"]).exits(0).stdout;
    assert!(policy.contains("\"~/**/db/*.sql\"") && policy.contains("\"~/.claude/plans\""), "{policy}");
    settings(&world, "work/slip.json", json!(["Edit(/etc/**)"]));
    assert!(world.run(&["import", "slip.json"]).exits(0).stderr.contains("write Edit(//etc/**)"));
    settings(&world, "work/only-reads.json", json!(["Read(.env)"]));
    let told = world.run(&["import", "only-reads.json", "-o", "p.lg"]).exits(1).stderr;
    assert!(told.contains("left out Read(.env)") && !world.path("work/p.lg").exists(), "{told}");
}
