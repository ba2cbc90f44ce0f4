//! Lays a policy out. Only white space and needless `;` change, so comments and meaning cannot.

use unicode_width::UnicodeWidthStr;

use crate::{SyntaxError, Token, TokenKind, line_ending, parse, tokens};

const INDENT: usize = 2;
/// A cell wider than this does not push its neighbours' columns out.
const MAX_ALIGNED_WIDTH: usize = 32;

/// One line of output. Neighbours of one shape have their cells aligned.
#[derive(Default)]
struct Row<'a> {
    indent: usize,
    shape: Shape,
    cells: Vec<String>,
    comment: Option<&'a str>,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Shape {
    #[default]
    Plain,
    Lane,
    Expectation,
    Property,
}

/// The policy in its standard layout, with the line endings that it has.
pub fn format(source: &str) -> Result<String, Vec<SyntaxError>> {
    let (_, errors) = parse(source);
    if !errors.is_empty() {
        return Err(errors);
    }
    let mut output = String::with_capacity(source.len());
    let ending = line_ending(source);
    for run in rows(&lines(source)).chunk_by(|above, below| (above.shape, above.indent) == (below.shape, below.indent))
    {
        for line in align(run) {
            output.extend([&line, ending]);
        }
    }
    Ok(output)
}

/// The tokens of each output line. A block that spans lines gets its braces at line ends, and one statement a line.
fn lines(source: &str) -> Vec<Vec<Token<'_>>> {
    let all: Vec<Token> = tokens(source).collect();
    let mut lines: Vec<Vec<Token>> = Vec::new();
    for written in all.split(|token| token.kind == TokenKind::LineBreak) {
        let first_of_line = lines.len();
        let mut line: Vec<Token> = Vec::new();
        let (mut is_inline, mut must_break) = (false, false);
        for (at, token) in written.iter().enumerate() {
            let next = written.get(at + 1).map(|next| next.written);
            if token.written == ";" {
                must_break |= !is_inline;
                if !is_inline || matches!(next, Some(";" | "}")) || line.last().is_some_and(|last| last.written == "{")
                {
                    continue;
                }
            }
            must_break |= token.written == "}" && !is_inline;
            if std::mem::take(&mut must_break) && token.kind != TokenKind::Comment && !line.is_empty() {
                lines.push(std::mem::take(&mut line));
            }
            if token.written == "{" {
                is_inline = written[at..].iter().any(|later| later.written == "}");
                must_break = !is_inline;
                if line.is_empty() {
                    line = take_head(&mut lines);
                }
            }
            is_inline &= token.written != "}";
            line.push(*token);
        }
        if !line.is_empty() || lines.len() == first_of_line {
            lines.push(line);
        }
    }
    lines
}

/// The line that a lone `{` belongs on, unless a comment is in the way.
fn take_head<'a>(lines: &mut Vec<Vec<Token<'a>>>) -> Vec<Token<'a>> {
    while lines.pop_if(|line| line.is_empty()).is_some() {}
    lines.pop_if(|line| line.iter().all(|token| token.kind != TokenKind::Comment)).unwrap_or_default()
}

fn rows<'a>(lines: &[Vec<Token<'a>>]) -> Vec<Row<'a>> {
    let mut rows: Vec<Row> = Vec::new();
    let (mut in_block, mut is_continued) = (false, false);
    let (mut may_have_gap, mut has_gap) = (false, false);
    for line in lines {
        let Some(last) = line.last() else {
            has_gap = may_have_gap;
            continue;
        };
        let comment = (last.kind == TokenKind::Comment).then(|| last.written.trim_end());
        let words: Vec<&str> = line[..line.len() - usize::from(comment.is_some())].iter().map(|t| t.written).collect();
        let closes = words.first() == Some(&"}");
        if std::mem::take(&mut has_gap) && !closes {
            rows.push(Row::default());
        }
        in_block &= !closes;
        let (shape, breaks): (Shape, &[usize]) = match words[..] {
            _ if is_continued => (Shape::Plain, &[]),
            [] if in_block => (Shape::Property, &[]),
            [_, ..] if in_block => (Shape::Property, &[1]),
            ["lane", ..] => (Shape::Lane, &[2]),
            ["expect", "allow" | "deny" | "ask", ..] => (Shape::Expectation, &[2, 3]),
            _ => (Shape::Plain, &[]),
        };
        let indent = INDENT * (usize::from(in_block) + usize::from(is_continued));
        rows.push(Row { indent, shape, cells: cells(&words, breaks), comment });
        if let Some(last_word) = words.last() {
            is_continued = matches!(*last_word, "," | "|");
            in_block = *last_word == "{" || in_block && *last_word != "}";
        }
        may_have_gap = words.last() != Some(&"{");
    }
    rows
}

/// The words with their spacing, cut before each of the positions in `breaks`.
fn cells(words: &[&str], breaks: &[usize]) -> Vec<String> {
    let mut cells: Vec<String> = Vec::new();
    for (at, word) in words.iter().enumerate() {
        match cells.last_mut().filter(|_| !breaks.contains(&at)) {
            None => cells.push((*word).into()),
            Some(cell) => {
                let is_tight = matches!((words[at - 1], *word), (_, "," | ";" | "|") | ("|", _) | ("{", "}"));
                cell.extend([if is_tight { "" } else { " " }, word]);
            }
        }
    }
    cells
}

fn align(run: &[Row]) -> Vec<String> {
    let column = |at: usize| {
        let padded = run.iter().filter(|row| at + 1 < row.cells.len()).map(|row| row.cells[at].width());
        padded.filter(|width| *width <= MAX_ALIGNED_WIDTH).max().unwrap_or(0)
    };
    let columns = [column(0), column(1)];
    let line = |row: &Row| {
        let mut line = " ".repeat(row.indent);
        for (at, cell) in row.cells.iter().enumerate() {
            line.push_str(cell);
            if at + 1 < row.cells.len() {
                line.push_str(&" ".repeat(columns[at].saturating_sub(cell.width()) + 1));
            }
        }
        if let Some(comment) = row.comment {
            line.extend([if row.cells.is_empty() { "" } else { "  " }, comment]);
        }
        line
    };
    run.iter().map(line).collect()
}
