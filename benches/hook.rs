//! The hook: as a whole process, as a gateway's child, and on very large calls.

use std::path::Path;
use std::time::Duration;

use serde_json::{Value, json};

use crate::inputs::{DENIALS, PIPELINES, READS, fill, word};
use crate::measure::{Run, alone, race};
use crate::report::{self, against, megabytes, time};
use crate::site::Site;
use crate::tools::{self, CHECKOUT, FLOOR, Tools};

const SIZES: [usize; 4] = [3, 100, 10_000, 100_000];
const KINDS: [(&str, &[&str], &str); 3] =
    [("reads", READS, ALLOW), ("denials", DENIALS, DENY), ("pipelines", PIPELINES, ALLOW)];
const ALLOW: &str = "\"allow\"";
const DENY: &str = "\"deny\"";

fn call(site: &Site, session: &str, tool: &str, params: Value) -> String {
    format!("{}\n", json!({"tool": tool, "params": params, "cwd": site.path("work"), "session": session}))
}

pub fn whole_process(tools: &Tools) {
    let columns = [
        "calls",
        "ours",
        "--host claude",
        "rippy",
        "/bin/true",
        "faster (2.5×)",
        "of floor (2×)",
        "ours (3 MB)",
        "rippy",
    ];
    report::heading("A whole hook process; the ratios are for the slower of our two protocols", &columns);
    let (hook, rippy) = (tools.hook(), tools::rippy());
    for lanes in SIZES {
        let site = Site::with_lanes(tools, lanes, "");
        let claudes_hook = site.claudes_hook(tools);
        for (kind, templates, answer) in KINDS {
            let (mut native, mut claude, mut peer) = (Vec::new(), Vec::new(), Vec::new());
            for template in templates {
                let command = json!({"command": fill(template, &site.lanes[site.any_lane()])});
                let event = json!({
                    "session_id": "s1", "cwd": site.path("work"), "hook_event_name": "PreToolUse",
                    "tool_name": "Bash", "tool_input": command,
                });
                let event = site.file(&event.to_string());
                native.push(
                    site.guarded(&hook, &[])
                        .reading(site.file(&call(&site, "s1", "exec", command)))
                        .printing(answer, 1),
                );
                let hosted = claudes_hook.clone().reading(event.clone());
                claude.push(if answer == DENY { Run { status: 2, ..hosted.printing(DENY, 1) } } else { hosted });
                // rippy has no lanes. It gets no rules either, which is its quickest set-up.
                peer.push(site.run(&rippy, &["--mode", "claude"]).reading(event).printing("permissionDecision", 1));
            }
            let [own, hosted, rippy, floor] = race([&native, &claude, &peer, &[site.run(FLOOR.as_ref(), &[])]]);
            let peak = |runs: &[Run]| runs.iter().map(Run::peak_memory).fold(0.0, f64::max);
            let (slower, memory) = (own.max(hosted), peak(&native).max(peak(&claude)));
            report::row(&[
                format!("{lanes} lanes, {kind}"),
                time(own),
                time(hosted),
                time(rippy),
                time(floor),
                report::times_faster(slower, rippy, 2.5),
                report::times_floor(slower, floor, 2.0),
                against(megabytes(memory), memory < 3.0),
                megabytes(peak(&peer)),
            ]);
        }
    }
    let [ours, theirs] = [hook, rippy].map(|program| program.metadata().unwrap().len() as f64 / 1e6);
    println!("\nBinary (2 MB): {}; rippy's is {}.", against(format!("{ours:.2} MB"), ours < 2.0), megabytes(theirs));
}

pub fn one_decision(tools: &Tools) {
    const CALLS: usize = 10_000;
    let columns =
        ["policy", "denied writes", "bound writes", "reads", "denials", "pipelines", "mixed", "from the plugin"];
    report::heading("One decision in a running hook (20 µs), with its reading, answering and logging", &columns);
    for (lanes, bindings) in [(5, 1000), (100, 1000), (10_000, 1000), (100_000, 10_000)] {
        let site = Site::with_lanes(tools, lanes, "");
        site.bind(bindings);
        let each = |answer, make: &dyn Fn(usize) -> String| {
            let hook = |calls: usize| {
                let input = site.file(&(0..calls).map(make).collect::<String>());
                [site.guarded(&tools.hook(), &[]).reading(input).printing(answer, calls)]
            };
            // The shorter run pays for starting, and for the first reading of the grants.
            let [many, few] = race([&hook(CALLS + 100), &hook(100)]);
            let each = many.saturating_sub(few) / CALLS as u32;
            against(time(each), each < Duration::from_micros(20))
        };
        let write = |session: &str, lane: usize| {
            call(&site, session, "write", json!({"path": fill("@/%/%.py", &site.lanes[lane])}))
        };
        let mut cells = vec![
            format!("{lanes} lanes, {bindings} bindings"),
            each(DENY, &|_| write("s1", site.any_lane())),
            each(ALLOW, &|_| {
                let lane = site.any_lane();
                write(&format!("bound{lane}"), lane)
            }),
        ];
        for (_, templates, answer) in KINDS {
            let command = |n: usize| fill(templates[n % templates.len()], &site.lanes[site.any_lane()]);
            cells.push(each(answer, &|n| call(&site, "s1", "exec", json!({"command": command(n)}))));
        }
        cells.push(each("\"decision\"", &|n| match n % 2 {
            0 => write("s1", site.any_lane()),
            _ => call(&site, "s1", "exec", json!({"command": from_a_lane(&site)})),
        }));
        cells.push(time(from_the_plugin(tools, &site)));
        report::row(&cells);
    }
}

/// A pipeline that runs in a lane, by a relative path, and writes outside it.
fn from_a_lane(site: &Site) -> String {
    let lane = site.lanes[site.any_lane()].replace(&site.path(""), "../");
    format!("cd {lane} && git log --oneline | grep -v wip | head -20 > ../../../work/log.txt 2>/dev/null")
}

/// The median round trip of a denied write through the OpenClaw plugin's own client.
fn from_the_plugin(tools: &Tools, site: &Site) -> Duration {
    const SCRIPT: &str = r#"
        const [client, program, table] = process.argv.slice(1);
        const hook = new (await import(client)).Hook(() => [program, ["--table", table, "--host", "openclaw"]]);
        for (const message of JSON.parse((await import("node:fs")).readFileSync(0, "utf8"))) {
          const start = process.hrtime.bigint();
          const answer = await hook.ask(message);
          console.error(String(process.hrtime.bigint() - start));
          console.log(JSON.stringify(answer));
        }
        hook.stop();"#;
    const CALLS: usize = 3000;
    let message = |_| {
        let params = json!({"path": fill("@/%.py", &site.lanes[site.any_lane()])});
        json!({"event": "tool-call", "session": {"keys": ["s1"]}, "cwd": site.path("work"), "tool": "write", "params": params})
    };
    let (client, hook) = (Path::new(CHECKOUT).join("runtime/hosts/src/openclaw/plugin/hook.js"), tools.hook());
    let arguments =
        ["--input-type=module", "-e", SCRIPT, client.to_str().unwrap(), hook.to_str().unwrap(), &site.table()];
    let messages = site.file(&(0..CALLS).map(message).collect::<Value>().to_string());
    let node = site.run(&tools::packaged("node", "nodejs"), &arguments).reading(messages);
    let (_, nanoseconds) = node.printing("closed lane", CALLS).prove();
    crate::measure::median(nanoseconds.lines().map(|line| Duration::from_nanos(line.parse().unwrap())).collect())
}

pub fn large_calls(tools: &Tools) {
    report::heading("Large calls, each through a whole hook process", &report::GROWTH);
    let site = Site::with_lanes(tools, 100, "");
    let allowed = |tool, params| {
        alone(&site.guarded(&tools.hook(), &[]).reading(site.file(&call(&site, "s1", tool, params))).printing(ALLOW, 1))
    };
    let source = |megabytes: usize| {
        let page: String = (0..1000).map(|_| fill("    %(\"% $%\", '%');  // é\n", "")).collect();
        page.repeat((megabytes * 1_000_000).div_ceil(page.len()))
    };
    report::growth("a write of # MB", 5, |size| allowed("write", json!({"path": word(), "content": source(size)})));
    report::growth("a heredoc of # MB", 1, |size| {
        allowed("exec", json!({"command": format!("cat > {} <<'EOF'\n{}EOF", word(), source(size))}))
    });
    report::growth("a patch of # files", 1000, |files| {
        let hunks: String =
            (0..files).map(|_| fill("*** Update File: src/%/%.py\n@@ def %():\n-    %\n+    %\n", "@")).collect();
        allowed("apply_patch", json!({"input": format!("*** Begin Patch\n{hunks}*** End Patch\n")}))
    });
}
