//! Cuts text into statements, which end at `;`, and backslash commands, which end with their line.

use datafusion::sql::sqlparser::dialect::GenericDialect;
use datafusion::sql::sqlparser::tokenizer::{Location, Token, Tokenizer};

#[derive(Debug, PartialEq, Eq)]
pub struct Piece<'a> {
    pub text: &'a str,
    /// Where it starts, from 1.
    pub line: u64,
    /// Whether its end was seen.
    pub is_complete: bool,
}

/// Turns the tokenizer's lines and columns, asked for in order, into offsets.
struct Cursor<'a> {
    rest: std::str::Chars<'a>,
    at: Location,
    length: usize,
}

impl Cursor<'_> {
    fn offset(&mut self, of: Location) -> usize {
        while self.at < of {
            match self.rest.next() {
                Some('\n') => self.at = Location::new(self.at.line + 1, 1),
                Some(_) => self.at.column += 1,
                None => break,
            }
        }
        self.length - self.rest.as_str().len()
    }
}

pub fn pieces(text: &str) -> Vec<Piece<'_>> {
    let mut tokens = Vec::new();
    // From an open quote or comment on, the text is one unfinished piece. The parser says what is wrong.
    let is_cut_short =
        Tokenizer::new(&GenericDialect, text).tokenize_with_location_into_buf(&mut tokens).is_err();
    let mut cursor = Cursor { rest: text.chars(), at: Location::new(1, 1), length: text.len() };
    let (mut pieces, mut open, mut command_line) = (Vec::new(), None, 0);
    for token in &tokens {
        let (offset, line) = (cursor.offset(token.span.start), token.span.start.line);
        match (&token.token, open) {
            _ if line == command_line => {}
            (Token::Whitespace(_), _) | (Token::SemiColon, None) => {}
            (Token::SemiColon, Some((start, line))) => {
                pieces.push(Piece { text: &text[start..offset], line, is_complete: true });
                open = None;
            }
            (Token::Backslash, None) => {
                let command = text[offset..].lines().next().unwrap_or_default();
                pieces.push(Piece {
                    text: command.trim_end().trim_end_matches(';'),
                    line,
                    is_complete: true,
                });
                command_line = line;
            }
            (_, None) => open = Some((offset, line)),
            (_, Some(_)) => {}
        }
    }
    let end = tokens.last().map_or(Location::new(1, 1), |token| token.span.end);
    if let Some((start, line)) = open.or_else(|| is_cut_short.then(|| (cursor.offset(end), end.line))) {
        pieces.push(Piece { text: &text[start..], line, is_complete: false });
    }
    pieces
}

#[cfg(test)]
mod tests {
    use super::pieces;

    fn cut(text: &str) -> Vec<(u64, &str, bool)> {
        pieces(text).into_iter().map(|piece| (piece.line, piece.text, piece.is_complete)).collect()
    }

    #[test]
    fn semicolons_in_quotes_and_comments_end_nothing() {
        assert_eq!(
            cut("-- a;\r\nselect 'é;' as \"b;\" /* ; */;;\r\n\\d kev;\r\nselect\n2 -- c;"),
            [(2, "select 'é;' as \"b;\" /* ; */", true), (3, "\\d kev", true), (4, "select\n2 -- c;", false)]
        );
    }

    #[test]
    fn any_text_is_cut_into_pieces_in_order() {
        use rand::prelude::*;
        let words = [
            "a", "é", "1", " ", "\n", "\r", "\t", ";", "\\", "'", "\"", "`", "--", "/*", "*/", "/*!", "$$",
            "e'",
        ];
        let mut random = StdRng::seed_from_u64(1);
        for _ in 0..20_000 {
            let text: String = (0..12).map(|_| *words.choose(&mut random).unwrap()).collect();
            let pieces = pieces(&text);
            assert!(pieces.is_sorted_by_key(|piece| piece.line), "{text:?}");
            assert!(pieces.iter().rev().skip(1).all(|piece| piece.is_complete), "{text:?}");
        }
    }

    #[test]
    fn an_open_quote_is_never_dropped() {
        assert_eq!(cut("select 1;\n'a;"), [(1, "select 1", true), (2, "'a;", false)]);
        assert_eq!(cut("select 'a;"), [(1, "select 'a;", false)]);
        assert_eq!(cut(" -- only this\n"), []);
    }
}
