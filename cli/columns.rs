//! Rows of text with their columns aligned.

use std::borrow::Cow;

use unicode_width::UnicodeWidthStr;

use crate::terminal;

/// A wider cell sticks out, so that it does not push every other row to the right.
const MAX_WIDTH: usize = 80;
const GAP: usize = 2;

/// The width of each column on a terminal. They only grow, so rows that come later line up as far as they can.
pub struct Columns<const N: usize>(pub [usize; N]);

impl<const N: usize> Columns<N> {
    /// Safe for a terminal. A column that is empty in all rows takes no room.
    pub fn text(&mut self, rows: &[[String; N]]) -> String {
        let rows: Vec<[Cow<str>; N]> = rows.iter().map(|row| row.each_ref().map(|cell| terminal::line(cell))).collect();
        // Nothing has to line up behind a row's last cell.
        let last = |row: &[Cow<str>]| row.iter().rposition(|cell| !cell.is_empty()).unwrap_or(0);
        for row in &rows {
            for (width, cell) in self.0.iter_mut().zip(&row[..last(row)]) {
                *width = (*width).max(Some(cell.width()).filter(|own| *own <= MAX_WIDTH).unwrap_or(1));
            }
        }
        let mut text = String::new();
        for row in &rows {
            for (width, cell) in self.0.iter().zip(&row[..last(row)]).filter(|(width, _)| **width > 0) {
                text += cell;
                text.extend(std::iter::repeat_n(' ', width.saturating_sub(cell.width()) + GAP));
            }
            text.extend([&row[last(row)], "\n"]);
        }
        text
    }
}

pub fn aligned<const N: usize>(rows: &[[String; N]]) -> String {
    Columns([0; N]).text(rows)
}
