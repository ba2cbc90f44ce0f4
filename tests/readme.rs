//! What a new user meets first: the quickstart, the picture, and the links between pages.

use std::fs;
use std::path::Path;

use crate::support::{LANE_GUARD, Ran, World, skip};

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

#[test]
fn the_quickstart_refuses_fences_allows_and_undoes() {
    let world = World::standard();
    let fenced = world.guard(&["run", "--", "true"]);
    if fenced.status != Some(0) {
        return skip(&fenced.stderr);
    }
    let binaries = Path::new(LANE_GUARD).parent().unwrap().to_str().unwrap();
    let ran = Ran::of(&mut world.command("bash", &[&format!("{ROOT}/examples/quickstart.sh"), binaries])).exits(0);
    let holds: Vec<&str> = ran.stdout.lines().filter_map(|line| line.strip_prefix("prod/app.txt holds: ")).collect();
    assert_eq!(holds, ["version 1", "version 1", "version 2", "version 1"]);
    assert!(ran.stdout.contains(r#""decision":"deny""#) && ran.stderr.contains("../prod/app.txt"), "{ran:#?}");
}

#[test]
fn the_airlock_example_verifies_denies_and_refuses_a_tampered_answer() {
    crate::airlock::serving::needs_curl!();
    let binaries = Path::new(LANE_GUARD).parent().unwrap().to_str().unwrap();
    let ran =
        Ran::of(&mut World::empty().command("bash", &[&format!("{ROOT}/examples/airlock.sh"), binaries])).exits(0);
    let words = ran.stdout.split_whitespace().filter(|word| ["VERIFIED", "BLOCKED"].contains(word));
    assert_eq!(Vec::from_iter(words), ["VERIFIED", "BLOCKED", "BLOCKED", "VERIFIED", "BLOCKED"]);
    assert!(
        ["]\napple\npear\n", "has denied", "stdout was altered"].iter().all(|text| ran.stdout.contains(text)),
        "{ran:#?}"
    );
}

#[test]
fn systemd_accepts_the_gates_unit() {
    let world = World::empty();
    let unit = fs::read_to_string(format!("{ROOT}/examples/airlock-gate.service")).unwrap();
    world.write(
        "work/gate.service",
        &unit.replace("=airlock serve", &format!("={} serve", crate::airlock::gate::AIRLOCK)),
    );
    let mut verify = world.command("systemd-analyze", &["verify", "--recursive-errors=no", "./gate.service"]);
    match verify.output() {
        Ok(verified) => assert!(verified.status.success() && verified.stderr.is_empty(), "{verified:?}"),
        Err(_) => skip("systemd is not installed"),
    }
}

#[test]
fn the_picture_shows_what_the_commands_print() {
    const WIDTH: usize = 108;
    let world = World::with("", "lane prod \"/srv/prod\"");
    world.write(
        "work/policy.lg",
        "lane prod \"/srv/prod\"\nlane logs \"/srv/prod/logs/audit\"\nexclude \"/srv/*/logs\"\n",
    );
    let check = world.run(&["check", "policy.lg"]).exits(1);
    let command = "cd /srv && sed -i s/8080/80/ prod/app.conf";
    let reason =
        world.guard(&["explain", "exec", command, "--session", "s1", "--format", "json"]).exits(1).json()["reason"]
            .take();
    // Where this world keeps its table is no part of the picture.
    let reason = reason.as_str().unwrap().split(" --table").next().unwrap();

    let mut wrapped = String::new();
    for word in reason.split(' ') {
        let column = wrapped.rsplit('\n').next().unwrap().len();
        wrapped += &format!(
            "{}{word}",
            if column == 0 {
                ""
            } else if column + word.len() > WIDTH {
                "\n"
            } else {
                " "
            }
        );
    }
    let typed = |prompt: &str, line: &str| format!("\x1b[32m{prompt}\x1b[0m \x1b[1m{line}\x1b[0m\n");
    let session = [
        &typed("$", "lane-guard check policy.lg"),
        &*check.stdout,
        &check.stderr,
        "\n",
        &typed("agent$", command),
        &wrapped,
    ];
    let picture = anstyle_svg::Term::new().render_svg(&session.concat());
    let file = Path::new(ROOT).join("docs/session.svg");
    if std::env::var("INSTA_UPDATE").is_ok_and(|update| update == "always") {
        fs::write(&file, &picture).unwrap();
    }
    assert!(fs::read_to_string(file).unwrap() == picture, "run with INSTA_UPDATE=always to redraw it:\n{picture}");
}

#[test]
fn every_link_between_pages_leads_somewhere() {
    let directories =
        ["", "docs", "docs/hosts"].map(|directory| fs::read_dir(Path::new(ROOT).join(directory)).unwrap());
    let pages = directories.into_iter().flatten().map(|entry| entry.unwrap().path());
    let anchor = |heading: &str| {
        heading.trim_start_matches(['#', ' ']).to_lowercase().replace(' ', "-").replace(['`', ',', '\''], "")
    };
    let mut links = 0;
    for page in pages.filter(|path| path.extension().is_some_and(|extension| extension == "md")) {
        let text = fs::read_to_string(&page).unwrap();
        for link in
            text.split("](").skip(1).map(|rest| rest.split(')').next().unwrap()).filter(|link| !link.contains("://"))
        {
            let (file, section) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { page.clone() } else { page.with_file_name(file) };
            let has_section = || {
                fs::read_to_string(&target)
                    .unwrap()
                    .lines()
                    .any(|line| line.starts_with('#') && anchor(line) == section)
            };
            assert!(target.exists() && (section.is_empty() || has_section()), "{}: {link}", page.display());
            links += 1;
        }
    }
    assert!(links > 40, "{links}");
}
