//! The fence beside bubblewrap, sandlock and ralon: starting a command, single calls, and real work.

use std::fs;
use std::time::{Duration, Instant};

use crate::inputs::word;
use crate::measure::{Run, median, race};
use crate::report::{self, against, time};
use crate::site::Site;
use crate::tools::{self, FLOOR, Tools};

/// bubblewrap takes minutes for more, and the others' command lines have no room.
const MAX_LANES_FOR_PEERS: usize = 1000;
const FILES: usize = 8000;

/// The words that put a command inside each fence, with the site's lanes closed.
struct Fences {
    hook: Run,
    run: Run,
    fixed: Run,
    bubblewrap: Run,
    sandlock: Run,
    ralon: Run,
}

impl Fences {
    fn new(tools: &Tools, site: &Site) -> Fences {
        let lanes = || site.lanes.iter().take(MAX_LANES_FOR_PEERS);
        let top = site.path("");
        let protected: String = lanes().map(|lane| format!("  - {}\n", &lane[top.len()..])).collect();
        fs::write(site.path("agent.lock"), format!("protect:\n{protected}")).unwrap();
        let binds = lanes().flat_map(|lane| ["--ro-bind", lane, lane]);
        let denials = lanes().flat_map(|lane| ["--fs-deny", lane]);
        let table = site.table();
        Fences {
            hook: site.run(&tools.hook(), &["fence", "--table", &table]),
            run: site.guarded(&tools.lane_guard(), &["run"]),
            fixed: site.run(&tools.hook(), &["fence", "--table", &table, "--fixed"]),
            bubblewrap: site.run(
                &tools::packaged("bwrap", "bubblewrap"),
                &["--dev-bind", "/", "/"].into_iter().chain(binds).collect::<Vec<_>>(),
            ),
            sandlock: site.run(&tools::sandlock(), &["run", "-w", "/"].into_iter().chain(denials).collect::<Vec<_>>()),
            ralon: site.run(&tools::ralon(), &["run", "--quiet", "--dir", &top]),
        }
    }

    /// A fence that lets the write through is not timed.
    fn prove(&self, site: &Site) {
        for fence in [&self.hook, &self.run, &self.fixed, &self.bubblewrap, &self.sandlock, &self.ralon] {
            let attempt = format!("touch {}/new || echo held", site.lanes[site.any_lane()]);
            around(fence, &["/bin/sh", "-c", &attempt]).printing("held", 1).prove();
        }
    }
}

fn around(fence: &Run, command: &[&str]) -> Run {
    let words = fence.words.iter().cloned().chain(["--"].iter().chain(command).map(|word| word.to_string()));
    Run { words: words.collect(), ..fence.clone() }
}

pub fn start(tools: &Tools) {
    let ours = ["lanes", "hook's fence", "lane-guard run", "fixed"];
    let others = ["bubblewrap", "sandlock", "ralon", "/bin/true", "beats bubblewrap", "beats sandlock"];
    report::heading("Starting /bin/true inside the fence", &[&ours[..], &others].concat());
    let sites = [3, 100, 100_000].map(|lanes| Site::with_lanes(tools, lanes, ""));
    for (site, target) in sites.iter().zip([1.2, 12.0]) {
        let fences = Fences::new(tools, site);
        fences.prove(site);
        let Fences { hook, run, fixed, bubblewrap, sandlock, ralon } = fences;
        let runs = [hook, run, fixed, bubblewrap, sandlock, ralon].map(|fence| [around(&fence, &[FLOOR])]);
        let [hook, run, fixed, bubblewrap, sandlock, ralon] = &runs;
        let times = race([hook, run, fixed, bubblewrap, sandlock, ralon, &[site.run(FLOOR.as_ref(), &[])]]);
        let ratios = [report::times_faster(times[0], times[3], target), report::times_faster(times[0], times[4], 4.0)];
        report::row(&[&[site.lanes.len().to_string()][..], &times.map(time), &ratios].concat());
    }

    report::heading("The same as the policy grows", &["command", "3 lanes", "100,000 lanes", "growth"]);
    for (title, command) in [(FLOOR, &[FLOOR][..]), ("touch FILE", &["touch", "file"])] {
        let [few, many] = [&sites[0], &sites[2]].map(|site| [around(&Fences::new(tools, site).hook, command)]);
        let [few, many] = race([&few, &many]);
        report::row(&[title.into(), time(few), time(many), report::times_floor(many, few, 1.3)]);
    }
}

/// The supervisor does nothing for the last, which so shows the kernel's round trip alone.
const CALLS: [&str; 7] = ["create", "open to write", "chmod", "rename", "unlink", "mkdir", "umask"];

/// Run inside a fence, in a process of its own: prints each of [`CALLS`]' time in nanoseconds, and the parent's
/// resident kilobytes after the first round and the last.
pub fn make_calls(rounds: usize) {
    const BATCH: usize = 500;
    let parents_memory = || {
        let status = fs::read_to_string(format!("/proc/{}/status", std::os::unix::process::parent_id()));
        let status = status.unwrap_or_default();
        status
            .lines()
            .find_map(|line| line.strip_prefix("VmRSS:")?.split_whitespace().next()?.parse().ok())
            .unwrap_or(0)
    };
    // On a disk, creating a file takes longer the more have just been removed, which would count against later runs.
    let scratch = tempfile::tempdir_in("/dev/shm").unwrap();
    std::env::set_current_dir(&scratch).unwrap();
    let (directory, mask) = (word(), rustix::fs::Mode::from_raw_mode(0o022));
    let names: Vec<[String; 2]> = (0..BATCH).map(|n| ["a", "b"].map(|side| format!("{directory}/{side}{n}"))).collect();
    type Call<'a> = &'a dyn Fn(&[String; 2]);
    let calls: [Call; 7] = [
        &|[name, _]| drop(fs::File::create(name).unwrap()),
        &|[name, _]| drop(fs::File::options().append(true).open(name).unwrap()),
        &|[name, _]| fs::set_permissions(name, std::os::unix::fs::PermissionsExt::from_mode(0o600)).unwrap(),
        &|[name, other]| fs::rename(name, other).unwrap(),
        &|[_, other]| fs::remove_file(other).unwrap(),
        &|[name, _]| fs::create_dir(name).unwrap(),
        &|_| _ = rustix::process::umask(mask),
    ];
    let (mut samples, mut first_memory) = ([const { Vec::new() }; 7], None);
    for _ in 0..rounds {
        fs::create_dir(&directory).unwrap();
        for (call, samples) in calls.iter().zip(&mut samples) {
            let start = Instant::now();
            names.iter().for_each(call);
            samples.push(start.elapsed() / BATCH as u32);
        }
        fs::remove_dir_all(&directory).unwrap();
        first_memory.get_or_insert_with(parents_memory);
    }
    let numbers = samples.map(|samples| median(samples).as_nanos()).into_iter();
    numbers.chain([first_memory.unwrap_or(0), parents_memory()]).for_each(|number| println!("{number}"));
}

pub fn calls(tools: &Tools) {
    let this = std::env::current_exe().unwrap().display().to_string();
    let numbers = |run: Run| run.prove().0.lines().map(|line| line.parse().unwrap()).collect::<Vec<u64>>();
    let words = ["--make-calls", "20"];
    let [site, large] = [3, 100_000].map(|lanes| Site::with_lanes(tools, lanes, ""));
    let fences = Fences::new(tools, &site);
    let bare = numbers(site.run(this.as_ref(), &words));
    let fenced = [&fences.hook, &Fences::new(tools, &large).hook, &fences.sandlock]
        .map(|fence| numbers(around(fence, &[&[this.as_str()][..], &words].concat())));
    report::heading("Added to one call", &["call", "bare", "3 lanes", "100,000 lanes", "sandlock"]);
    for (index, call) in CALLS.iter().enumerate() {
        let [few, many, peer] =
            fenced.each_ref().map(|times| Duration::from_nanos(times[index].saturating_sub(bare[index])));
        let [few, many] = [few, many].map(|added| against(time(added), added <= Duration::from_micros(15)));
        report::row(&[call.to_string(), time(Duration::from_nanos(bare[index])), few, many, time(peer)]);
    }

    report::heading("The supervisor's memory", &["started by", "4,000 calls", "a million calls"]);
    for (title, fence) in [("hook's fence", &fences.hook), ("lane-guard run", &fences.run)] {
        let numbers = numbers(around(fence, &[&this, "--make-calls", "250"]));
        let [first, last] = [numbers[7], numbers[8]].map(|kilobytes| kilobytes as f64 * 1024.0 / 1e6);
        report::row(&[title.into(), report::megabytes(first), against(report::megabytes(last), last < 5.0)]);
    }
}

/// Source files of 0 to 16 KB, some forty to a directory, in a repository and packed for npm.
fn make_tree(site: &Site) {
    let words: Vec<String> = (0..2000).map(|_| word()).collect();
    for package in 0..FILES / 400 {
        for file in 0..400 {
            let directory = site.path(&format!("work/tree/p{package}/lib/{}", file % 10));
            let text: Vec<&str> = (0..fastrand::usize(..50).pow(2)).map(|_| &*words[fastrand::usize(..2000)]).collect();
            fs::create_dir_all(&directory).unwrap();
            fs::write(format!("{directory}/{}{file}.js", word()), text.join("\n")).unwrap();
        }
        let manifest = format!(r#"{{"name": "p{package}", "version": "1.0.0"}}"#);
        fs::write(site.path(&format!("work/tree/p{package}/package.json")), manifest).unwrap();
    }
    let script = "cd tree; for p in p*; do tar czf ../$p.tgz $p; done
        git init -q; git add .; git -c user.name=A -c user.email=a@example.com -c gc.auto=0 commit -qm all; git gc -q
        git clone -q --bare . ../origin.git; rm -rf .git";
    site.run("/bin/sh".as_ref(), &["-ec", script]).prove();
}

pub fn work(tools: &Tools) {
    const COPY: &str = "cp -r tree out/copy";
    const CLONE: &str = "git clone -q origin.git out/clone";
    let npm = format!(
        "PATH={}:$PATH; cd out; echo {{}} > package.json",
        tools::packaged("npm", "npm").with_file_name("").display()
    );
    let install = format!("{npm}; npm install --offline --no-audit --no-fund --no-update-notifier ../*.tgz");
    let both = |line: &str| format!("{line}1 & {line}2; wait $!");
    let site = Site::with_lanes(tools, 3, "");
    make_tree(&site);
    let fences = Fences::new(tools, &site);
    report::heading("Real work", &["8,000 files", "bare", "fenced", "sandlock", "fenced to bare", "sandlock to bare"]);
    for (title, before, line, target) in [
        ("cp -r", "", COPY, 1.5),
        ("cp -r, two at once", "", &both(COPY), 1.5),
        ("rm -r", COPY, "rm -r out/copy", 1.5),
        ("rm -r, two at once", &both(COPY), &both("rm -r out/copy"), 1.5),
        ("git clone", "", CLONE, 1.25),
        ("git clone, two at once", "", &both(CLONE), 1.25),
        ("npm install", "", &install, 1.1),
        ("grep -r", "", "grep -rc needle tree || true", 1.1),
    ] {
        let prepare = site.run("/bin/sh".as_ref(), &["-ec", &format!("rm -rf out; mkdir out; {before}\nsync")]);
        let command = ["/bin/sh", "-ec", line];
        let runs = [
            site.run(command[0].as_ref(), &command[1..]),
            around(&fences.hook, &command),
            around(&fences.sandlock, &command),
        ];
        let mut samples = [const { Vec::new() }; 3];
        for _ in 0..5 {
            for (run, samples) in runs.iter().zip(&mut samples) {
                prepare.prove();
                samples.push(run.time());
            }
        }
        let [bare, fenced, peer] = samples.map(median);
        let ratios = [report::times_floor(fenced, bare, target), format!("{:.2}×", peer.div_duration_f64(bare))];
        report::row(&[&[title.to_owned(), time(bare), time(fenced), time(peer)][..], &ratios].concat());
    }
}
