//! Findings as SARIF 2.1.0, with all the fields that GitHub's code scanning requires.

use lane_guard_compiler::{Code, Finding, Label};
use serde_json::{Value, json};

use super::report::{Report, full_message, shown_related, uri};

pub fn log(reports: &[Report]) -> Value {
    let results = reports.iter().flat_map(|report| report.findings.all.iter().map(|finding| result(report, finding)));
    json!({
        "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
        "version": "2.1.0",
        "runs": [{
            "tool": {"driver": {
                "name": "lane-guard",
                "version": env!("CARGO_PKG_VERSION"),
                "rules": Code::ALL.iter().map(rule).collect::<Vec<_>>(),
            }},
            "columnKind": "unicodeCodePoints",
            "results": results.collect::<Vec<_>>(),
        }],
    })
}

fn rule(code: &Code) -> Value {
    json!({
        "id": code,
        "shortDescription": message(code.summary()),
        "fullDescription": message(&format!("{} {}", code.summary(), code.consequence())),
        "help": message(code.fix()),
        "defaultConfiguration": {"level": code.severity()},
    })
}

fn result(report: &Report, finding: &Finding) -> Value {
    let physical = |label: &Label| {
        let ((line, column), (end_line, end_column)) = (report.start(label), report.end(label));
        json!({
            "artifactLocation": {"uri": uri(&report.file(label).name)},
            "region": {"startLine": line, "startColumn": column, "endLine": end_line, "endColumn": end_column},
        })
    };
    let related = |(id, label)| json!({"id": id, "physicalLocation": physical(label), "message": message(&label.text)});
    json!({
        "ruleId": finding.code,
        "ruleIndex": finding.code as usize,
        "level": finding.code.severity(),
        "message": message(&full_message(finding)),
        "locations": [{"physicalLocation": physical(&finding.label)}],
        "relatedLocations": shown_related(finding).enumerate().map(related).collect::<Vec<_>>(),
        "properties": {"witness": finding.witness},
    })
}

/// SARIF reads single braces as placeholders.
fn message(text: &str) -> Value {
    json!({"text": text.replace('{', "{{").replace('}', "}}")})
}
