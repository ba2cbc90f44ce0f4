//! Reads and adds `include` lines, without the files that they name.

use lane_guard_grammar::{TokenKind, parse, quote, tokens};
use lane_guard_table::{Include, Pattern};

use crate::lower::{Lowering, lower_anywhere};
use crate::sets::covers;
use crate::{Code, Context, Finding, Source, with_statement};

/// The text with a line that includes what this glob matches, unless one does so already.
pub fn with_include(source: &Source, glob: &str, prefix: Option<&str>) -> String {
    let (tree, _) = parse(source.text());
    let context = Context::here();
    let patterns = |glob: &str| lower_anywhere(glob, source, &context).map_or(Vec::new(), |rule| rule.patterns);
    let wanted = patterns(glob);
    let finds_it = |path: &str| {
        let known = patterns(path);
        let is_found = |wanted: &Pattern| {
            let has_room = |pattern: &Pattern| pattern.has_any_depth() || pattern.0.len() == wanted.0.len();
            known.iter().any(|pattern| has_room(pattern) && covers(pattern, wanted))
        };
        !wanted.is_empty() && wanted.iter().all(is_found)
    };
    let mut lines = tree.includes.iter().filter(|line| prefix.is_none() || line.prefix.as_deref() == prefix);
    if lines.any(|line| line.paths.iter().any(|path| finds_it(path))) {
        return source.text().into();
    }
    let named = prefix.map(|prefix| format!(" as {prefix}")).unwrap_or_default();
    with_statement(source.text(), &format!("include {}{named}", quote(glob)))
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
