//! Measures lane-guard beside its peers in one run, and prints each ratio against its target.
//!
//! ```sh
//! cargo bench                       # installs lane-guard and the peers, then measures everything
//! cargo bench -- hook fence         # only these sections
//! cargo bench --profile dev -- --bin target/release --seed 7    # binaries that are built already
//! ```

mod airlock;
mod compiling;
mod everyday;
mod fence;
mod hook;
mod inputs;
mod measure;
mod report;
mod repository;
mod shapes;
mod site;
mod tools;

use std::path::PathBuf;

use clap::{Parser, ValueEnum};

use tools::Tools;

#[derive(Clone, Copy, ValueEnum)]
enum Section {
    Hook,
    Decision,
    Fence,
    Calls,
    Work,
    Git,
    Record,
    Compile,
    Growth,
    Airlock,
    Gate,
    Everyday,
    Large,
}

#[derive(Parser)]
struct Arguments {
    /// What to measure [default: everything]
    sections: Vec<Section>,
    /// Measure the binaries in this directory instead of installing this checkout's
    #[arg(long, value_name = "DIR")]
    bin: Option<PathBuf>,
    /// Repeat an earlier run's inputs [default: new ones]
    #[arg(long)]
    seed: Option<u64>,
    /// Make this many rounds of calls and print their times; the benchmark runs itself so inside each fence.
    #[arg(long, hide = true)]
    make_calls: Option<usize>,
    /// Cargo passes this.
    #[arg(long, hide = true)]
    bench: bool,
}

fn main() {
    let arguments = Arguments::parse();
    if let Some(rounds) = arguments.make_calls {
        return fence::make_calls(rounds);
    }
    if !arguments.bench {
        return eprintln!("nothing is measured under `cargo test`: use `cargo bench`");
    }
    let tools = Tools::new(arguments.bin);
    let seed = arguments.seed.unwrap_or_else(|| fastrand::u64(..1_000_000));
    let (cores, user) = (std::thread::available_parallelism().unwrap(), rustix::process::geteuid().as_raw());
    println!("seed {seed}, {cores} cores, uid {user}; times are medians of wall time, memory is the peak resident");
    let sections = if arguments.sections.is_empty() { Section::value_variants() } else { &arguments.sections };
    for section in sections {
        fastrand::seed(seed);
        match section {
            Section::Hook => hook::whole_process(&tools),
            Section::Decision => hook::one_decision(&tools),
            Section::Fence => fence::start(&tools),
            Section::Calls => fence::calls(&tools),
            Section::Work => fence::work(&tools),
            Section::Git => repository::git(&tools),
            Section::Record => repository::record(&tools),
            Section::Compile => compiling::check_and_compile(&tools),
            Section::Growth => compiling::growth(&tools),
            Section::Airlock => airlock::verify(&tools),
            Section::Gate => airlock::jobs(&tools),
            Section::Everyday => everyday::commands(&tools),
            Section::Large => hook::large_calls(&tools),
        }
    }
}
