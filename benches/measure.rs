//! Times whole processes.

use std::fs::File;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use crate::tools;

/// One process to time, and what shows that it did its work.
#[derive(Clone)]
pub struct Run {
    pub words: Vec<String>,
    /// Its home and working directory.
    pub directory: PathBuf,
    pub variables: Vec<(String, String)>,
    pub input: Option<PathBuf>,
    pub status: i32,
    /// Text that standard output must hold, and how many times at least.
    pub proof: (&'static str, usize),
}

impl Run {
    pub fn reading(self, input: PathBuf) -> Run {
        Run { input: Some(input), ..self }
    }

    pub fn printing(self, text: &'static str, times: usize) -> Run {
        Run { proof: (text, times), ..self }
    }

    fn command(&self) -> Command {
        let mut command = Command::new(&self.words[0]);
        command.args(&self.words[1..]).current_dir(&self.directory);
        command.env_clear().env("HOME", &self.directory).env("PATH", "/usr/local/bin:/usr/bin:/bin");
        command.envs(self.variables.iter().cloned());
        command.stdin(self.input.as_ref().map_or_else(Stdio::null, |input| File::open(input).unwrap().into()));
        command
    }

    /// Runs it once, so that a failure is never timed as a quick success. Gives its stdout and stderr.
    pub fn prove(&self) -> (String, String) {
        let output = self.command().output().unwrap();
        let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
        let is_done = output.status.code() == Some(self.status) && stdout.matches(self.proof.0).count() >= self.proof.1;
        let call = self.input.as_ref().map(|input| std::fs::read_to_string(input).unwrap()).unwrap_or_default();
        assert!(
            is_done,
            "{:.300} < {call:.300}: {}\n{stdout:.900}\n{stderr:.900}",
            self.words.join(" "),
            output.status
        );
        (stdout, stderr)
    }

    pub fn time(&self) -> Duration {
        let mut command = self.command();
        command.stdout(Stdio::null()).stderr(Stdio::null());
        let start = Instant::now();
        let status = command.status().unwrap();
        let elapsed = start.elapsed();
        assert_eq!(status.code(), Some(self.status), "{}", self.words[0]);
        elapsed
    }

    /// In megabytes. GNU time does the measuring because a child's peak starts at its parent's, and it is small.
    pub fn peak_memory(&self) -> f64 {
        let time = [tools::packaged("time", "time").display().to_string(), "--format=%M".to_owned()];
        let (_, stderr) = Run { words: [&time[..], &self.words].concat(), ..self.clone() }.prove();
        stderr.lines().last().unwrap().parse::<f64>().unwrap() * 1024.0 / 1e6
    }
}

pub fn median(mut samples: Vec<Duration>) -> Duration {
    samples.sort();
    samples[samples.len() / 2]
}

/// Each contender's median over its runs. They take turns, so that a busy moment falls on all alike.
pub fn race<const N: usize>(contenders: [&[Run]; N]) -> [Duration; N] {
    const ROUNDS: std::ops::Range<usize> = 3..400;
    const BUDGET: Duration = Duration::from_millis(1500);
    contenders.iter().copied().flatten().for_each(|run| drop(run.prove()));
    let (start, mut samples) = (Instant::now(), [const { Vec::new() }; N]);
    for round in (0..ROUNDS.end).take_while(|round| *round < ROUNDS.start || start.elapsed() < BUDGET) {
        for (runs, samples) in contenders.iter().zip(&mut samples) {
            samples.push(runs[round % runs.len()].time());
        }
    }
    samples.map(median)
}

pub fn alone(run: &Run) -> Duration {
    race([std::slice::from_ref(run)])[0]
}
