//! Starting a fenced command, beside bubblewrap.

use crate::measure::{Run, race};
use crate::report::{self, time};
use crate::site::Site;
use crate::tools::{self, FLOOR, Tools};

pub fn start(tools: &Tools) {
    let columns = ["lanes (target)", "hook's fence", "lane-guard run", "bubblewrap", "/bin/true", "hook is faster"];
    report::heading("Starting /bin/true inside the fence", &columns);
    let bubblewrap = tools::packaged("bwrap", "bubblewrap");
    for (lanes, target) in [(3, 2.0), (30, 2.0), (100, 10.0), (1000, 10.0)] {
        let site = Site::with_lanes(tools, lanes, "");
        let binds = site.lanes.iter().flat_map(|lane| ["--ro-bind", lane, lane]);
        let fences = [
            site.run(&tools.hook(), &["fence", "--table", &site.table()]),
            site.guarded(&tools.lane_guard(), &["run"]),
            site.run(&bubblewrap, &["--dev-bind", "/", "/"].into_iter().chain(binds).collect::<Vec<_>>()),
        ];
        let around = |fence: &Run, command: &[&str]| {
            let words = fence.words.iter().cloned().chain(["--"].iter().chain(command).map(|word| word.to_string()));
            Run { words: words.collect(), ..fence.clone() }
        };
        for fence in &fences {
            let attempt = format!("touch {}/new || echo held", site.lanes[site.any_lane()]);
            around(fence, &["/bin/sh", "-c", &attempt]).printing("held", 1).prove();
        }
        let [hook, run, peer] = fences.map(|fence| [around(&fence, &[FLOOR])]);
        let [hook, run, peer, floor] = race([&hook, &run, &peer, &[site.run(FLOOR.as_ref(), &[])]]);
        let faster = report::times_faster(hook, peer, target);
        report::row(&[format!("{lanes} ({target}×)"), time(hook), time(run), time(peer), time(floor), faster]);
    }
}
