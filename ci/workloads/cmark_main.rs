//! Renders generated Markdown as HTML with pulldown-cmark. The argument is the number of rounds.

use pulldown_cmark::{Options, Parser, html};

const WORDS: [&str; 16] = [
    "the", "profile", "follows", "every", "block", "into", "next", "build", "and", "café", "a<b",
    "R&D", "&amp;", "\"quoted\"", "snake_case", "3.14",
];

struct Writer {
    state: u64,
    text: String,
}

impl Writer {
    fn below(&mut self, limit: usize) -> usize {
        self.state = self.state.wrapping_mul(6364136223846793005).wrapping_add(1);
        (self.state >> 33) as usize % limit
    }

    fn line(&mut self, start: &str, end: &str) {
        self.text += start;
        for _ in 0..3 + self.below(9) {
            let [before, after] = match self.below(40) {
                0 | 1 => ["*", "* "],
                2 => ["**", "** "],
                3 | 4 => ["`", "` "],
                5 => ["[", "](guide.html \"title\") "],
                6 => ["~~", "~~ "],
                7 => ["<b>", "</b> "],
                8 => ["[", "][ref] "],
                _ => ["", " "],
            };
            let word = WORDS[self.below(WORDS.len())];
            self.text.extend([before, word, after]);
        }
        self.text += end;
    }

    fn block(&mut self) {
        let [before, start, end, after] = match self.below(12) {
            0 => ["", "## ", "\n", ""],
            1 => ["", "- ", "\n", ""],
            2 => ["1. outer\n", "   - [x] ", "\n", ""],
            3 => ["", "> ", "\n", ""],
            4 => ["```c\n", "", "\n", "```\n"],
            5 => ["| a | b |\n|-|-:|\n", "| ", "| 1 |\n", ""],
            _ => ["", "", "\n", ""],
        };
        self.text += before;
        for _ in 0..1 + self.below(5) {
            self.line(start, end);
        }
        self.text.extend([after, "\n"]);
    }
}

fn main() {
    let rounds: u32 = std::env::args().nth(1).and_then(|text| text.parse().ok()).unwrap_or(1);
    let mut writer = Writer { state: 1, text: "[ref]: index.html\n\n".into() };
    (0..2000).for_each(|_| writer.block());
    let options =
        Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH | Options::ENABLE_TASKLISTS;
    let mut page = String::new();
    for _ in 0..10 * rounds {
        page.clear();
        html::push_html(&mut page, Parser::new_ext(&writer.text, options));
    }
    println!("{}", page.len());
}
