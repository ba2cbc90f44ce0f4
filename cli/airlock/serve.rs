//! `airlock serve`.

use std::net::{IpAddr, Ipv4Addr, SocketAddr, ToSocketAddrs};
use std::path::PathBuf;
use std::time::Duration;

use clap::{Args, value_parser};
use lane_guard_gate::{Directory, Gate, Limits, Server, Settings};
use lane_guard_grammar::{format_duration, parse_duration, parse_size, quote};

use crate::common::{Format, Outcome};
use crate::{output, terminal};

const EXAMPLES: &str = "\
Examples:
  airlock serve --dir ~/gate
  airlock serve --dir /var/lib/airlock --listen 0.0.0.0:8443 --name gate.example.com --time 2m --deny ssh";
/// How long a client waits unless its policy says otherwise, and how much longer than a job it should.
const CLIENT_TIMEOUT: u64 = 60;
const CLIENT_MARGIN: u64 = 30;

/// Be a gate: run each job in a bubblewrap sandbox, and sign its receipt
#[derive(Args)]
#[command(after_help = EXAMPLES)]
#[group(id = "serving")]
pub struct Arguments {
    /// Where the gate keeps its keys, token and receipts, and writes gate.lg, the block for your policy
    #[arg(long, value_name = "DIR")]
    dir: PathBuf,
    /// Port 0 picks a free one
    #[arg(long, value_name = "ADDRESS:PORT", default_value = "127.0.0.1:8443", value_parser = address)]
    listen: SocketAddr,
    /// A host name or address by which other machines reach the gate; the first goes into gate.lg
    #[arg(long = "name", id = "host", value_name = "HOST", value_parser = host)]
    names: Vec<String>,
    /// A program that no job may start, by name or absolute path
    #[arg(long, value_name = "PROGRAM", value_delimiter = ',', value_parser = program)]
    deny: Vec<String>,
    /// A file or directory that jobs may read, besides the system's programs
    #[arg(long, value_name = "PATH")]
    expose: Vec<PathBuf>,
    /// How long a job may run [default: 10s]
    #[arg(long, value_name = "DURATION", value_parser = |text: &str| parse_duration(text).map_err(String::from), help_heading = "Limits")]
    time: Option<u64>,
    /// For all of a job's processes together [default: 256MiB]
    #[arg(long, value_name = "SIZE", value_parser = size, help_heading = "Limits")]
    memory: Option<u64>,
    /// Processes and threads in one job [default: 64]
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..=32768), help_heading = "Limits")]
    processes: Option<u32>,
    /// For each of /work, /tmp and /dev/shm, which are kept in memory [default: 64MiB]
    #[arg(long, value_name = "SIZE", value_parser = size, help_heading = "Limits")]
    disk: Option<u64>,
    /// How much stdout is returned, at most 256KiB; stderr gets half as much [default: 4KiB]
    #[arg(long, value_name = "SIZE", value_parser = output_size, help_heading = "Limits")]
    output: Option<u64>,
    /// Jobs at one time [default: 4]
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..=1024), help_heading = "Limits")]
    jobs: Option<u32>,
    /// Jobs in any one minute [default: no limit]
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..), help_heading = "Limits")]
    rate: Option<u32>,
}

fn address(text: &str) -> Result<SocketAddr, String> {
    let addresses = text.to_socket_addrs().map_err(|error| format!("{error} (write it as 127.0.0.1:8443)"))?;
    addresses.min_by_key(SocketAddr::is_ipv6).ok_or_else(|| "the name has no address".into())
}

fn host(text: &str) -> Result<String, &'static str> {
    let is_label =
        |label: &str| !label.is_empty() && label.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-');
    match text.trim_matches(['[', ']']).parse::<IpAddr>() {
        Ok(address) => Ok(address.to_string()),
        Err(_) if text.split('.').all(is_label) => Ok(text.to_ascii_lowercase()),
        Err(_) => Err("write a host name in ASCII or an address, with no scheme or port"),
    }
}

fn program(text: &str) -> Result<String, &'static str> {
    let text = text.trim();
    let is_name = !matches!(text, "" | "." | "..") && !text.contains(|c: char| c == '/' || c.is_whitespace());
    match is_name || text.starts_with('/') && PathBuf::from(text).is_file() {
        true => Ok(text.to_owned()),
        false => Err("write a program's name, or the absolute path of its file"),
    }
}

fn size(text: &str) -> Result<u64, String> {
    parse_size(text).map_err(|cause| format!("{cause} (write it as 512KiB, 64MiB or 2GiB)"))
}

fn output_size(text: &str) -> Result<u64, String> {
    let is_within = |bytes: &u64| *bytes <= Limits::MAX_OUTPUT;
    Some(size(text)?).filter(is_within).ok_or_else(|| format!("it can be at most {}KiB", Limits::MAX_OUTPUT >> 10))
}

impl Arguments {
    fn settings(&self) -> Settings {
        let usual = Limits::default();
        let limits = Limits {
            time: self.time.map_or(usual.time, Duration::from_secs),
            memory: self.memory.unwrap_or(usual.memory),
            processes: self.processes.unwrap_or(usual.processes),
            disk: self.disk.unwrap_or(usual.disk),
            output: self.output.unwrap_or(usual.output),
            jobs: self.jobs.unwrap_or(usual.jobs),
            jobs_per_minute: self.rate,
        };
        Settings { limits, denied: self.deny.clone(), exposed: self.expose.clone() }
    }

    fn url(&self, listening: SocketAddr) -> String {
        let own = if listening.ip().is_unspecified() { Ipv4Addr::LOCALHOST.into() } else { listening.ip() };
        let host = self.names.first().cloned().unwrap_or_else(|| own.to_string());
        let host = if host.contains(':') { format!("[{host}]") } else { host };
        format!("https://{host}:{}", listening.port())
    }
}

fn block(gate: &Gate, url: &str) -> String {
    let files = &gate.directory;
    let mut settings = vec![
        ("url", quote(url)),
        ("key", quote(&gate.public_key())),
        ("ca-file", quote(&files.authority_file())),
        ("token-file", quote(&files.token_file())),
    ];
    let timeout = gate.settings.limits.time.as_secs() + CLIENT_MARGIN;
    settings.extend((timeout > CLIENT_TIMEOUT).then(|| ("timeout", format_duration(timeout))));
    let lines = settings.iter().map(|(name, value)| format!("  {name:<10} {value}\n"));
    format!("gate local {{\n{}}}\n", String::from_iter(lines))
}

pub fn serve(arguments: &Arguments, format: Format) -> anyhow::Result<Outcome> {
    let gate = Gate::open(Directory::open(&arguments.dir)?, arguments.settings())?;
    let server = Server::bind(gate, arguments.listen, &arguments.names, output::note)?;
    let (gate, listening) = (server.gate(), server.address()?);
    let (url, file) = (arguments.url(listening), gate.directory.block_file());
    let block = block(gate, &url);
    gate.directory.write_block(&block)?;
    match format {
        Format::Json => {
            output::print_json(&serde_json::json!({"url": url, "key": gate.public_key(), "block_file": file}))?
        }
        Format::Human => output::print(&terminal::block(&format!(
            "The gate is listening on {listening}. Add this block to your policy, and run `lane-guard compile`.\n\
             It is also in {file}.\n\n{block}\nThen try: airlock run -- 'echo hello'\n"
        )))?,
    }
    if listening.ip().is_unspecified() && arguments.names.is_empty() {
        output::note("for clients on other machines, give the name or address that they will use with --name");
    }
    match server.serve()? {}
}
