//! Makes an application's text harmless, and measures and cuts it in terminal columns.

use std::fmt::Write;

use unicode_width::UnicodeWidthChar;

/// More marks than any script stacks on one letter. With a limit, a width bounds a length.
const MAX_COMBINING: usize = 8;

/// Spells out every character that could move the cursor, reorder or hide text, or break XML.
pub fn escape(text: &str) -> String {
    let mut safe = String::with_capacity(text.len());
    let mut combining = 0;
    for c in text.chars() {
        combining = if char_width(c) == 0 { combining + 1 } else { 0 };
        if !is_hidden(c) && combining <= MAX_COMBINING {
            safe.push(c);
            continue;
        }
        combining = 0;
        let _ = match c {
            '\n' | '\r' | '\t' => write!(safe, "{}", c.escape_default()),
            '\0'..='\x7f' => write!(safe, "\\x{:02x}", u32::from(c)),
            _ => write!(safe, "{}", c.escape_unicode()),
        };
    }
    safe
}

fn is_hidden(c: char) -> bool {
    c.is_control()
        || matches!(c,
            '\u{ad}' | '\u{61c}' | '\u{200b}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}'
            | '\u{2060}'..='\u{206f}' | '\u{feff}' | '\u{fff9}'..='\u{fffb}' | '\u{fffe}'
            | '\u{ffff}' | '\u{e0000}'..='\u{e007f}')
}

/// The lines of a program's output, less its colours and with tabs as spaces: there they are
/// decoration, and spelling them out would bury the words.
pub fn output_lines(text: &str) -> Vec<String> {
    text.trim_end().lines().map(|line| without_colours(line).replace('\t', "    ")).collect()
}

fn without_colours(line: &str) -> String {
    let mut pieces = line.split("\x1b[");
    let mut plain = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let rest = piece.trim_start_matches(|c: char| c.is_ascii_digit() || c == ';' || c == ':');
        match rest.strip_prefix(['m', 'K']) {
            Some(rest) => plain.push_str(rest),
            None => plain.extend(["\x1b[", piece]),
        }
    }
    plain
}

fn char_width(c: char) -> usize {
    c.width().unwrap_or(0)
}

pub fn width(text: &str) -> usize {
    text.chars().map(char_width).sum()
}

/// The longest beginning that fits in `columns`.
pub fn head(text: &str, columns: usize) -> &str {
    let mut used = 0;
    let overflow = text.char_indices().find(|&(_, c)| {
        used += char_width(c);
        used > columns
    });
    overflow.map_or(text, |(at, _)| &text[..at])
}

/// The longest end that fits in `columns`.
pub fn tail(text: &str, columns: usize) -> &str {
    let mut used = 0;
    let overflow = text.char_indices().rfind(|&(_, c)| {
        used += char_width(c);
        used > columns
    });
    overflow.map_or(text, |(at, c)| &text[at + c.len_utf8()..])
}

/// Breaks escaped text into pieces of at most `columns`, at a space where there is one nearby.
pub fn wrap(text: &str, columns: usize) -> impl Iterator<Item = &str> {
    let mut rest = Some(text);
    std::iter::from_fn(move || {
        let text = rest.take()?;
        // Two columns hold any character, so every piece makes progress.
        let mut piece = head(text, columns.max(2));
        if piece.len() < text.len() {
            if let Some(space) = piece.rfind(' ').filter(|&at| at > piece.len() / 2) {
                piece = &piece[..=space];
            }
            rest = Some(&text[piece.len()..]);
        }
        Some(piece.trim_end())
    })
}
