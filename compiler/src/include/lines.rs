//! Reads and adds `include` lines, without the files that they name.

use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use lane_guard_grammar::{TokenKind, parse, quote, tokens};
use lane_guard_table::{Include, Pattern};

use crate::lower::{Lowering, lower_anywhere};
use crate::sets::covers;
use crate::{Code, Context, Finding, Source, escape, with_statement};

/// The text with a line that includes this file, whose directory is resolved, unless one does so already.
pub fn with_include(source: &Source, file: &str, prefix: Option<&str>) -> String {
    let (tree, _) = parse(source.text());
    let wanted = Pattern::literal(Path::new(file).as_os_str().as_bytes());
    let finds_it = |path: &str| {
        let rule = lower_anywhere(path, source, &Context::here());
        rule.is_ok_and(|rule| {
            rule.patterns.iter().any(|pattern| {
                let has_room = pattern.has_any_depth() || pattern.0.len() == wanted.0.len();
                has_room && covers(pattern, &wanted)
            })
        })
    };
    let mut lines = tree.includes.iter().filter(|line| prefix.is_none() || line.prefix.as_deref() == prefix);
    if lines.any(|line| line.paths.iter().any(|path| finds_it(path))) {
        return source.text().into();
    }
    let named = prefix.map(|prefix| format!(" as {prefix}")).unwrap_or_default();
    with_statement(source.text(), &format!("include {}{named}", quote(&escape(file))))
}

/// The lines of a file that may have no others.
pub fn only_includes(source: &Source) -> Result<Vec<Include>, Vec<Finding>> {
    let (tree, errors) = parse(source.text());
    let context = Context::here();
    let Lowering { mut findings, includes, .. } =
        Lowering::of(source, &context, &tree, errors.into_iter().map(Finding::from).collect());
    let mut is_first = true;
    for token in tokens(source.text()).filter(|token| token.kind != TokenKind::Comment) {
        if is_first && token.kind == TokenKind::Atom && token.written != "include" && !token.written.starts_with('"') {
            let help = "put it in a file of its own, and add that with `lane-guard include`";
            findings
                .push(Finding::new(Code::BadInclude, token.span, "this file holds only `include` lines").help(help));
            break;
        }
        is_first = token.kind == TokenKind::LineBreak || token.written == ";";
    }
    // A table knows the lines of its own policy and of included files, and this is neither.
    let unnumbered = includes.into_iter().map(|mut written| {
        written.include.files.line.number = 0;
        written.include
    });
    if findings.is_empty() { Ok(unnumbered.collect()) } else { Err(findings) }
}
