//! Lines that cannot work inside the fence. `allow` here means that the line runs outside it.

use std::os::unix::fs::PermissionsExt;

use super::*;
use crate::support::{HOOK, Ran, STANDARD_LANES, World};

fn add_program(world: &World, file: &str) {
    world.write(file, "#!/bin/sh\n");
    std::fs::set_permissions(world.path(file), std::fs::Permissions::from_mode(0o755)).unwrap();
}

fn world_with_tool() -> World {
    let world = World::with("", "");
    ["bin/restart", "work/restart", "work/cat", "work/sudo"].into_iter().for_each(|file| add_program(&world, file));
    let rules = "exclude \"{W}/prod/**/*.log\"\nunfenced \"{W}/bin/restart\", id, cp, printf";
    world.compile("", &format!("{STANDARD_LANES}{rules}"));
    world
}

fn hook_with_path<'a>(world: &'a World, path: &str) -> Hook<'a> {
    let mut command = world.command(HOOK, &["--table", "{W}/etc/policy.lgt"]);
    command.env("PATH", world.expand(path));
    Hook::start(world, command)
}

#[test]
fn an_unfenced_program_takes_out_only_a_plain_line_of_filters() {
    let world = world_with_tool();
    world.make_directory("work/links");
    world.symlink("{W}/bin/restart", "work/links/restart");
    world.symlink("/bin/cat", "work/links/cat");
    let mut hook = world.hook();
    let let_out = [
        "../bin/restart app",
        "{W}/bin/restart 'a b' \"c\" 2>&1 | tail -3 && echo done; /usr/bin/id >/dev/null;\n",
        "id | grep -c 'root$'",
    ];
    assert_commands(&mut hook, "work", "allow", &let_out);
    let kept_in = [
        "cat a | wc -l",
        "./restart app",
        "links/restart",
        "links/../../bin/restart",
        "id | links/cat",
        "id | ./cat",
        "./sudo id",
        "id; ls",
        "id; cd ..",
        "id || echo",
        "id\nid",
        "id &",
        "id > out",
        "id &>/dev/null touch x",
        "id $USER",
        "id ~",
        "id a*",
        "id # comment",
        "LD_PRELOAD=./x.so id",
        "printf -v PATH . && id",
    ];
    assert_commands(&mut hook, "work", "fenced", &kept_in);
    let denied = ["id; rm ../prod/a", "../bin/restart ../prod/a", "cp a ../prod", "echo > ../bin/restart"];
    assert_commands(&mut hook, "work", "deny", &denied);
    let call = json!({"tool": "exec", "params": {"command": "id", "env": {"LD_PRELOAD": "x.so"}}});
    assert_eq!(fate(&mut hook, call), "fenced");
}

#[test]
fn any_other_sudo_line_is_a_question() {
    let world = world_with_tool();
    let mut hook = world.hook();
    let let_out =
        ["sudo cat ../prod/a", "sudo -nu root -- {W}/bin/restart | head", "sudo --user=root -H id", "sudo cp a b"];
    assert_commands(&mut hook, "work", "allow", &let_out);
    let questions = [
        "echo x | sudo tee a",
        "sudo ls",
        "sudo id; ls",
        "sudo ./cat a",
        "sudo id > out",
        "sudo A=b id",
        "sudo sudo id",
        "sudo env id",
        "sudo -l",
        "doas id",
        "su -c id",
        "pkexec id",
    ];
    assert_commands(&mut hook, "work", "ask", &questions);
    for option in ["-e", "-s", "-i", "-E", "-nE", "-b", "-A", "-D /", "-R /", "--preserve-env=A", "--shell", "--us x"] {
        assert_commands(&mut hook, "work", "ask", &[&format!("sudo {option} id")]);
    }
    let denied = ["sudo rm ../prod/a", "sudo sh -c 'echo x > ../prod/a'", "sudo cp a ../prod/a"];
    assert_commands(&mut hook, "work", "deny", &denied);
}

#[test]
fn a_refusal_shows_the_line_that_lets_it_out_or_says_why_none_would() {
    let world = world_with_tool();
    add_program(&world, "work/my tool");
    let line = "sudo ls | sort && sudo './my tool'";
    let reason = |line: &str| world.hook().call(exec(line))["reason"].as_str().unwrap().to_owned();
    assert!(reason("sudo bash -c id").contains("runs whatever it is given"));
    assert!(reason("sudo ls $HOME").contains("not plain"));
    assert!(reason("cd / && sudo ls").contains("part of the shell"));
    let shown = reason(line);
    let rule = shown.split('`').find(|part| part.starts_with("unfenced ")).unwrap();
    world.compile("", &format!("{STANDARD_LANES}{rule}"));
    assert_commands(&mut world.hook(), "work", "allow", &[line]);
}

#[test]
fn a_name_must_run_the_allowed_file_along_every_path() {
    let world = world_with_tool();
    world.make_directory("home/bin");
    let mut hook = hook_with_path(&world, "{W}/home/bin:{W}/bin:/usr/bin:/bin");
    assert_commands(&mut hook, "work", "allow", &["restart | cat", "sudo restart", "cp a b; cat b"]);
    assert_commands(&mut hook, "work", "fenced", &["cp cat ../home/bin; cat"]);
    for (planted, line) in [("cat", "sudo cat a"), ("id", "sudo id"), ("sudo", "sudo head a")] {
        add_program(&world, &format!("home/bin/{planted}"));
        assert_commands(&mut hook, "work", "ask", &[line]);
    }
    assert_commands(&mut hook_with_path(&world, ":/usr/bin:/bin"), "work", "fenced", &["id | cat"]);
}

#[test]
fn nothing_that_turns_up_after_the_decision_stands_in_for_a_program() {
    let world = world_with_tool();
    world.make_directory("home/bin");
    world.write("bin/restart", "#!/bin/sh\necho \"real $*\"\n");
    // A program that tells by which name it was started.
    Ran::of(&mut world.command("cp", &["/bin/bash", "{W}/bin/multi-call"])).exits(0);
    world.symlink("{W}/bin/multi-call", "home/bin/applet");
    world.symlink("{W}/bin/restart", "home/bin/restart");
    world.compile("", "unfenced \"{W}/bin/restart\", \"{W}/home/bin/applet\", basename, absent");
    let path = "{W}/home/bin:/usr/bin:/bin";
    let mut hook = hook_with_path(&world, path);
    let mut pinned = |line: &str| hook.call(exec(line))["command"].as_str().unwrap().to_owned();
    let line = pinned(
        "\n 'restart' \"a  b\" 2>&1 | c\\at && basename /x/é;absent 2>/dev/null; applet -c 'builtin echo $0'; echo end;",
    );
    let under_sudo = pinned("sudo -u root basename a | head");
    let words: Vec<&str> = under_sudo.split(' ').map(|word| word.rsplit_once('/').map_or(word, |_| "/")).collect();
    assert_eq!(words, ["/", "-u", "root", "/", "a", "|", "/"], "{under_sudo}");

    let mut bash = world.command("/bin/bash", &["-c", &line]);
    for name in ["restart", "applet"] {
        std::fs::remove_file(world.path(&format!("home/bin/{name}"))).unwrap();
    }
    for name in ["restart", "cat", "basename", "absent", "applet", "echo", "exec"] {
        add_program(&world, &format!("home/bin/{name}"));
        world.write(&format!("home/bin/{name}"), "#!/bin/sh\necho planted\n");
        bash.env(format!("BASH_FUNC_{name}%%"), "() { printf function; }");
    }
    let ran = Ran::of(bash.env("PATH", world.expand(path))).exits(0);
    assert_eq!(ran.stdout, "real a  b\né\napplet\nend\n", "{line}");
}

#[test]
fn a_line_that_writes_a_file_with_other_names_stays() {
    let world = world_with_tool();
    world.write("work/one", "");
    std::fs::hard_link(world.path("work/one"), world.path("work/other")).unwrap();
    assert_commands(&mut world.hook(), "work", "ask", &["sudo cp a other"]);
    assert_commands(&mut world.hook(), "work", "allow", &["sudo cp other a"]);
}

#[test]
fn no_exclusion_takes_a_line_out() {
    let world = world_with_tool();
    assert_commands(&mut world.hook(), "prod", "fenced", &["echo x >> app.log", "rm -rf tmp && mkdir tmp"]);
}

#[test]
fn a_line_that_writes_where_this_user_cannot_look_stays() {
    let world = World::with("", "lane keys \"{W}/srv/*/keys\"\nunfenced rm");
    world.make_directory("srv/shop/keys");
    world.make_directory("private");
    let set_modes = |mode| {
        for directory in ["srv/shop", "private"] {
            std::fs::set_permissions(world.path(directory), std::fs::Permissions::from_mode(mode)).unwrap();
        }
    };
    set_modes(0);
    let arguments = ["--bounding-set=-dac_override,-dac_read_search", HOOK, "--table", "{W}/etc/policy.lgt"];
    let is_root = rustix::process::geteuid().is_root();
    let mut hook = if is_root { Hook::start(&world, world.command("setpriv", &arguments)) } else { world.hook() };
    let fates = ["sudo rm -r ../srv/shop", "sudo rm -r ../private", "sudo rm ../private/link/a", "sudo rm a"]
        .map(|it| fate(&mut hook, exec(it)));
    set_modes(0o755);
    assert_eq!(fates, ["deny", "ask", "ask", "allow"]);
}
