//! Commands and policies, drawn afresh from the run's seed.

pub fn word() -> String {
    std::iter::repeat_with(fastrand::lowercase).take(fastrand::usize(3..10)).collect()
}

/// Commands as agents write them. `@` stands for a lane's directory, and each `%` for a word.
pub const READS: &[&str] = &[
    "cat @/app.conf",
    "ls -la @",
    "git -C @ log --oneline -n 20",
    "grep -rn 'fn %' @/src --include='*.rs'",
    "find @ -name '*.%' -mtime -3",
    "sed -n '10,40p' @/%/%.py",
    "cd @ && git status --short",
    "head -c 4096 @/%.log",
    "jq -r '.%[].name' @/%.json",
    "diff -u @/app.conf %.conf",
];

pub const DENIALS: &[&str] = &[
    "rm -rf @/%",
    "echo '% = 1' >> @/app.conf",
    "sed -i 's/%/%/g' @/app.conf",
    "cd @ && touch %.txt",
    "cp -r ./% @/%",
    "mv @/app.conf %.bak",
    "chmod -R 755 @",
    "cat > @/%.yml <<'EOF'\nname: %\nEOF",
    "mkdir -p @/%/%",
    "printf '%' | tee @/%.txt",
];

pub const PIPELINES: &[&str] = &[
    "cat @/app.conf | grep -v '^#' | sort | uniq -c | sort -rn | head -20",
    "git -C @ diff --name-only HEAD~3 | xargs wc -l > %.txt 2>/dev/null",
    "for f in @/*.conf; do echo \"$f: $(wc -l < \"$f\")\"; done | tee %.out",
    "cargo test % 2>&1 | tail -n 40 && cp @/app.conf ./%.conf",
    "awk -F= '{print $1}' @/app.conf | tr -d ' ' | paste -sd, - || true",
    "mkdir -p build/% && tar -czf build/%.tgz -C @ . && ls -lh build",
    "test -f @/%.lock && echo locked || (cd @ && du -sh . | cut -f1)",
];

pub fn fill(template: &str, lane: &str) -> String {
    let filled = template.split('%').map(String::from).reduce(|text, rest| text + &word() + &rest);
    filled.unwrap_or_default().replace('@', lane)
}

/// Paths that all hold a glob, and of which no two overlap.
/// They share names and endings, because with 10,000 unrelated ones AppArmor gives up for too many states.
pub fn globs(count: usize) -> Vec<String> {
    const SHAPES: &[&str] = &["*/%", "%-*", "*.%", "%/v[0-9]", "{%a,%b}/data", "%?/%*/keys"];
    let endings: Vec<String> = SHAPES.iter().map(|shape| fill(shape, "")).collect();
    let (parents, name): (Vec<String>, _) = ((0..count.isqrt()).map(|n| format!("{}{n}", word())).collect(), word());
    let glob = |n: usize| {
        let (parent, ending) = (&parents[n % parents.len()], &endings[fastrand::usize(..endings.len())]);
        format!("/srv/{parent}/{name}{}/{ending}", n / parents.len())
    };
    (0..count).map(glob).collect()
}

/// That many lanes, a tenth of them with globs, and as many exclusions, all of which matter.
pub fn mixed_policy(lanes: usize) -> String {
    const EXCLUSIONS: &[&str] = &["@/%", "@/%/%", "@/**/*.%", "@/%/*.%"];
    let lane = |n: usize| {
        let root = format!("/srv/team{}/{}-{n}", n % lanes.isqrt(), word());
        let path = if n.is_multiple_of(10) { fill("@/*/%", &root) } else { root };
        let exclusion = fill(EXCLUSIONS[fastrand::usize(..EXCLUSIONS.len())], &path);
        format!("lane lane{n} \"{path}\"  # {}\nexclude \"{exclusion}\"\n", word())
    };
    (0..lanes).map(lane).collect()
}

/// That many lanes. A tenth have `**`, from the top, a team's directory or a project's, and a third of those an `except`.
pub fn any_depth_policy(lanes: usize) -> String {
    const TAILS: &[&str] = &[".%", "*.%", ".%/%", "%.*"];
    let lane = |n: usize| {
        let team = format!("/srv/team{}", fastrand::usize(..lanes.isqrt()));
        let project = format!("{team}/{}-{n}", word());
        if !n.is_multiple_of(10) {
            return format!("lane lane{n} \"{project}\"\n");
        }
        let top = ["/srv", &team, &project][fastrand::usize(..3)];
        let except = if n.is_multiple_of(30) { fill(" { except \"@/**/%\" }", top) } else { String::new() };
        format!("lane lane{n} \"{top}/**/{}\"{except}\n", fill(TAILS[fastrand::usize(..TAILS.len())], ""))
    };
    (0..lanes).map(lane).collect()
}
