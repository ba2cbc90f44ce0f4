//! Prints results as Markdown tables, a row as soon as it is measured.

use std::time::Duration;

pub fn heading(title: &str, columns: &[&str]) {
    println!("\n### {title}\n");
    row(&columns.iter().map(|column| column.to_string()).collect::<Vec<_>>());
    println!("|{}", "---|".repeat(columns.len()));
}

pub fn row(cells: &[String]) {
    let padded: Vec<String> = cells[1..].iter().map(|cell| format!("{cell:>15}")).collect();
    println!("| {:<38} | {} |", cells[0], padded.join(" | "));
}

pub fn time(time: Duration) -> String {
    match time.as_secs_f64() {
        seconds @ 1.0.. => format!("{seconds:.2} s"),
        seconds @ 0.0001.. => format!("{:.2} ms", seconds * 1e3),
        seconds => format!("{:.1} µs", seconds * 1e6),
    }
}

pub fn against(figure: String, is_met: bool) -> String {
    format!("{figure} {}", if is_met { "ok" } else { "MISSED" })
}

pub fn times_faster(ours: Duration, peer: Duration, least: f64) -> String {
    let ratio = peer.div_duration_f64(ours);
    against(format!("{ratio:.2}×"), ratio >= least)
}

pub fn times_floor(ours: Duration, floor: Duration, most: f64) -> String {
    let ratio = ours.div_duration_f64(floor);
    against(format!("{ratio:.2}×"), ratio <= most)
}

pub fn megabytes(size: f64) -> String {
    format!("{size:.1} MB")
}

/// The columns of [`growth`].
pub const GROWTH: [&str; 4] = ["what (usual size)", "usual", "ten times", "growth"];

/// A row for something with no peer, at its usual size and at ten times that.
pub fn growth(what: &str, usual: usize, measure: impl Fn(usize) -> Duration) {
    let [small, large] = [usual, usual * 10].map(measure);
    row(&[
        what.replace('#', &usual.to_string()),
        time(small),
        time(large),
        format!("{:.1}×", large.div_duration_f64(small)),
    ]);
}
