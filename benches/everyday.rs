//! The commands that have no peer.

use std::time::Duration;

use lane_guard_state::{Event, EventKind, Log};
use serde_json::{Value, json};

use crate::inputs::{fill, mixed_policy};
use crate::measure::{Run, alone, race};
use crate::report::{self, growth};
use crate::site::Site;
use crate::tools::Tools;

pub fn commands(tools: &Tools) {
    report::heading("Other commands, each as a whole process", &report::GROWTH);
    let (site, program) = (Site::empty(), tools.lane_guard());
    let file = |text: &str| site.file(text).display().to_string();
    for usual in [100, 1000] {
        growth("diff, # lanes", usual, |lanes| {
            let old = mixed_policy(lanes);
            let opened = |(n, line): (usize, &str)| {
                line.replacen("  #", if n % 100 == 2 { " unprotected #" } else { "  #" }, 1) + "\n"
            };
            let new: String = old.lines().enumerate().map(opened).collect();
            alone(&Run { status: 1, ..site.run(&program, &["diff", &file(&old), &file(&new)]) })
        });
        growth("fmt --check, # lanes", usual, |lanes| {
            let policy = file(&mixed_policy(lanes));
            site.run(&program, &["fmt", &policy]).prove();
            alone(&site.run(&program, &["fmt", "--check", &policy]))
        });
        growth("one lsp edit, # lanes", usual, |lanes| edit(tools, &site, lanes));
        growth("status, # lanes and bindings", usual, |count| {
            let site = Site::with_lanes(tools, count, "");
            site.bind(count);
            alone(&site.guarded(&program, &["status"]).printing("bound", count))
        });
    }
    growth("arm, among # bindings", 1000, |count| {
        let site = Site::with_lanes(tools, 100, "");
        site.bind(count);
        alone(&site.guarded(&program, &["arm", "lane1", "5m"]))
    });
    for (what, options, lines) in [("log, # full log", &[][..], 10_000), ("log -n 20, # full log", &["-n", "20"], 20)] {
        growth(what, 1, |users| {
            let site = Site::with_lanes(tools, 100, "");
            (0..users).for_each(|user| fill_log(&site, user));
            alone(&site.guarded(&program, &[&["log"], options].concat()).printing("deny", lines))
        });
    }
}

/// From a keystroke to its findings. A hover over a path follows each edit, and needs the policy checked, so that the
/// server cannot skip any.
fn edit(tools: &Tools, site: &Site, lanes: usize) -> Duration {
    const EDITS: u32 = 10;
    let (text, uri) = (mixed_policy(lanes), "file:///srv/policy.lg");
    let session = |edits: u32| {
        let mut messages = vec![
            json!({"id": 0, "method": "initialize", "params": {"capabilities": {}}}),
            json!({"method": "initialized", "params": {}}),
            json!({"method": "textDocument/didOpen", "params": {"textDocument": {"uri": uri, "languageId": "lg", "version": 0, "text": text}}}),
        ];
        for version in 1..=edits {
            let (document, change) = (
                json!({"uri": uri, "version": version}),
                json!({"text": text.clone() + &fill("lane % \"/opt/%\"\n", "")}),
            );
            messages.push(json!({"method": "textDocument/didChange", "params": {"textDocument": document, "contentChanges": [change]}}));
            let place = json!({"textDocument": {"uri": uri}, "position": {"line": 0, "character": 13}});
            messages.push(json!({"id": version, "method": "textDocument/hover", "params": place}));
        }
        messages.extend([json!({"id": "end", "method": "shutdown"}), json!({"method": "exit"})]);
        let frame = |mut message: Value| {
            message["jsonrpc"] = "2.0".into();
            let body = message.to_string();
            format!("Content-Length: {}\r\n\r\n{body}", body.len())
        };
        let input = site.file(&messages.into_iter().map(frame).collect::<String>());
        [site.run(&tools.lane_guard(), &["lsp"]).reading(input).printing("\"contents\"", edits as usize)]
    };
    let [many, one] = race([&session(EDITS + 1), &session(1)]);
    many.saturating_sub(one) / EDITS
}

/// Both files of one user's log, to their limit.
fn fill_log(site: &Site, user: usize) {
    let directory = site.path(&format!("state/users/{}", 5000 + user));
    std::fs::create_dir(&directory).unwrap();
    let (mut log, mut written) = (Log::in_directory(directory), 0);
    while written < 2 * Log::FILE_LIMIT - 4096 {
        let lane = site.any_lane();
        let event = Event {
            lane: Some(format!("lane{lane}")),
            session: Some(fill("agent:%", "")),
            tool: Some("exec".into()),
            path: Some(fill("@/%/%.py", &site.lanes[lane])),
            ..Event::now(EventKind::Deny, "closed-lane")
        };
        written += serde_json::to_string(&event).unwrap().len() as u64 + 1;
        log.append(event).unwrap();
    }
}
