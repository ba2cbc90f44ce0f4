//! Policies of many shapes, each at any size, to see how the time to compile grows.

use crate::inputs::{any_depth_policy, fill, globs, mixed_policy, word};

pub struct Shape {
    pub name: &'static str,
    /// The usual size. Ten times this is within the limits of the language.
    pub size: usize,
    pub has_errors: bool,
    /// It is given the size, and the directory that the policy will be in.
    pub policy: fn(usize, &str) -> String,
}

const fn shape(name: &'static str, size: usize, policy: fn(usize, &str) -> String) -> Shape {
    Shape { name, size, has_errors: false, policy }
}

const fn faulty(name: &'static str, size: usize, policy: fn(usize, &str) -> String) -> Shape {
    Shape { has_errors: true, ..shape(name, size, policy) }
}

/// The template that many times. `#` stands for the number of the copy, and each `%` for a word.
fn repeat(count: usize, template: &str) -> String {
    (0..count).map(|n| fill(template, "").replace('#', &n.to_string())).collect()
}

pub fn lanes(paths: &[String]) -> String {
    paths.iter().enumerate().map(|(n, path)| format!("lane lane{n} \"{path}\"\n")).collect()
}

fn nested(count: usize) -> String {
    let mut paths = vec!["/srv".to_owned()];
    (1..count).for_each(|n| paths.push(format!("{}/{}{n}", paths[fastrand::usize(..n)], word())));
    lanes(&paths)
}

fn included(count: usize, directory: &str, template: &str) -> String {
    for n in 0..count {
        let project = format!("{directory}/projects{count}/p{n}");
        std::fs::create_dir_all(&project).unwrap();
        std::fs::write(format!("{project}/lanes.lg"), fill(template, "")).unwrap();
    }
    format!("include \"projects{count}/*/lanes.lg\"\n")
}

/// A lane, and exclusions that cover it only together. `#` stands for the digits. The count is a power of ten.
fn covered(count: usize, form: &str) -> String {
    let digits = count.ilog10() as usize;
    let exclusion = |n| format!("exclude \"{}\"\n", form.replace('#', &format!("{n:0digits$}")));
    lanes(&[form.replace('#', &"[0-9]".repeat(digits))]) + &(0..count).map(exclusion).collect::<String>()
}

const GATE: &str = "gate gate# { url \"https://%.example.com\"; verify off }\n";

pub const SHAPES: &[Shape] = &[
    shape("lanes in one directory", 10_000, |n, _| repeat(n, "lane l# \"/srv/%#\"\n")),
    shape("nested lanes", 5000, |n, _| nested(n)),
    shape("globs", 10_000, |n, _| lanes(&globs(n))),
    shape("lanes and exclusions", 10_000, |n, _| mixed_policy(n)),
    shape("lanes, a tenth with `**`", 10_000, |n, _| any_depth_policy(n)),
    shape("`a1-*/x` beside `*-b1/y`", 5000, |n, _| repeat(n, "lane a# \"/s/a#-*/%-#\"\nlane b# \"/s/*-b#/%.#\"\n")),
    shape("`*a1*/x` among names", 1000, |n, _| repeat(n, "lane a# \"/s/*-#-*/%-#\"\nlane b# \"/s/%#\"\n")),
    shape("`a1-*` with exclusions `*-b1/y`", 5000, |n, _| repeat(n, "lane a# \"/s/a#-*\"\nexclude \"/s/*-b#/%\"\n")),
    shape("`a1-*` and `*-b1` in one lane", 5000, |n, _| {
        format!("lane all {}\"/opt\"\n", repeat(n, "\"/s/a#-*\", \"/s/*-b#\",\n"))
    }),
    shape("`*/x` among names", 5000, |n, _| repeat(n, "lane a# \"/s/*/%-#\"\nlane b# \"/s/%#/%\"\n")),
    shape("`[a-c]x1-*`", 1000, |n, _| repeat(n, "lane a# \"/s/[a-c]x#-*\"\n")),
    shape("`a1?` beside `*b1*`", 1000, |n, _| repeat(n, "lane a# \"/s/a#?/%-#\"\nlane b# \"/s/*b#*/%.#\"\n")),
    shape("`a1?` with exclusions `*b1*/y`", 1000, |n, _| repeat(n, "lane a# \"/s/a#?\"\nexclude \"/s/*b#*/%\"\n")),
    shape("`expect closed` with `*`", 1000, |n, _| {
        format!("lane all \"/s\"\n{}", repeat(n, "exclude \"/s/t#/%\"\nexpect closed \"/s/*/x#\"\n"))
    }),
    shape("`expect closed` with `t*`", 1000, |n, _| {
        format!("lane all \"/s\"\n{}", repeat(n, "exclude \"/s/t#/%\"\nexpect closed \"/s/t*/x#\"\n"))
    }),
    shape("`expect closed` across unprotected lanes", 1000, |n, _| {
        repeat(n, "lane u# \"/s/u#\" unprotected\nlane k# \"/s/*/x#\"\nexpect closed \"/s/*/x#\"\n")
    }),
    shape("lanes with the same except", 5000, |n, _| repeat(n, "lane l# \"/s/%#\" { except \"/s/**/cache\" }\n")),
    shape("excepts and `**` exclusions", 5000, |n, _| {
        repeat(n, "lane l# \"/s/l#\" { except \"/s/l#/%\" }\nexclude \"/s/**/%#.log\"\n")
    }),
    shape("excepts of one lane", 5000, |n, _| {
        format!("lane all {}\"/opt\" {{\n{}}}\n", repeat(n, "\"/s/l#\",\n"), repeat(n, "except \"/s/**/%#.log\"\n"))
    }),
    shape("included files", 1000, |n, directory| {
        included(n, directory, "lane src \"%\"\nlane keys \"/etc/keys\"\nexclude \"/etc/keys/cache\"\n")
    }),
    shape("commands", 5000, |n, _| {
        repeat(n, "command prog# { flag -v; value -o as writes; operands reads... }\nread-only tool# %\n")
    }),
    shape("blocks of one command", 5000, |n, _| repeat(n, "command prog { flag --f#; operands writes when --f# }\n")),
    shape("read-only rules of one command", 5000, |n, _| repeat(n, "read-only prog { except --all --%# }\n")),
    shape("gates, routes and tools", 1000, |n, _| {
        repeat(n, &format!("{GATE}route prog# via gate#\nunfenced other#\ntool tool# {{ writes % }}\n"))
    }),
    shape("expected calls", 1000, |n, _| {
        repeat(n, "lane l# \"/s/l#\"\nexpect deny exec \"rm -r /s/l#/%\"\nexpect allow write \"/s/%.#\"\n")
    }),
    shape("`expect closed` among exclusions", 2000, |n, _| {
        let rules = "exclude \"/s/t#\"\nlane l# \"/s/**/%.#\"\nexpect closed \"/s/k#\"\n";
        format!("lane all \"/s\"\n{}", repeat(n, rules))
    }),
    shape("useless exclusions", 1000, |n, _| repeat(n, "lane l# \"/s/l#\"\nexclude \"/t/%#\"\n")),
    shape("findings on one line", 1000, |n, _| format!("lane a \"/s\"\nexclude {}\"/u\"\n", repeat(n, "\"/t/%#\", "))),
    faulty("`expect closed` that every exclusion opens", 1000, |n, _| {
        format!("lane all \"/s\"\n{}", repeat(n, "exclude \"/s/t#\"\nexpect closed \"/s/*/x#\"\n"))
    }),
    faulty("exclusions that cover `host[0-9]…`", 1000, |n, _| covered(n, "/s/host#")),
    faulty("exclusions that cover `*-[0-9]…-*`", 1000, |n, _| covered(n, "/s/*-#-*")),
    faulty("overlaps", 1000, |n, _| repeat(n, "lane a# \"/s/p#/*/x\"\nlane b# \"/s/p#/y/*\"\n")),
    faulty("routes to no gate", 1000, |n, _| repeat(n, &format!("{GATE}route prog# via gaet#\n"))),
];
