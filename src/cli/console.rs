//! Results go to stdout or a file; progress, warnings and errors go to stderr.

use std::io::{self, BufWriter, IsTerminal, Write};
use std::path::Path;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use anstyle::{AnsiColor, Style};
use indicatif::{ProgressBar, ProgressStyle};

use crate::error::{Error, Result};
use crate::files::write_whole;
use crate::observer::Observer;
use crate::report::text::printable;

/// Work that ends sooner than this shows no progress bar.
const PATIENCE: Duration = Duration::from_millis(300);

pub struct Console {
    quiet: bool,
    started: Instant,
    bar: Mutex<Option<ProgressBar>>,
}

impl Console {
    pub fn new(quiet: bool) -> Self {
        Self { quiet, started: Instant::now(), bar: Mutex::new(None) }
    }

    /// Writes a result to `path`, whole or not at all, or to stdout if there is none or it is `-`.
    pub fn output(
        &self,
        path: Option<&Path>,
        fill: impl FnOnce(&mut dyn Write) -> io::Result<()>,
    ) -> Result<()> {
        self.clear_bar();
        if let Some(path) = path.filter(|path| *path != Path::new("-")) {
            return write_whole(path, fill);
        }
        let mut out = BufWriter::with_capacity(1 << 16, io::stdout().lock());
        match fill(&mut out).and_then(|()| out.flush()) {
            // A reader such as `head` has all that it wants.
            Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
                Err(Error::io(Path::new("stdout"), error))
            }
            _ => Ok(()),
        }
    }

    /// Whether a result written to `path` should be coloured.
    pub fn colours(&self, path: Option<&Path>) -> bool {
        path.is_none()
            && anstream::AutoStream::choice(&io::stdout()) != anstream::ColorChoice::Never
    }

    /// Tells the user something on stderr, unless they asked for quiet.
    pub fn note(&self, message: &str) {
        if !self.quiet {
            self.say("", Style::new(), message);
        }
    }

    pub fn error(&self, error: &Error) {
        self.say("error: ", AnsiColor::Red.on_default().bold(), &error.to_string());
    }

    fn say(&self, label: &str, style: Style, message: &str) {
        self.clear_bar();
        let lines: Vec<_> = message.lines().map(printable).collect();
        // With stderr gone there is nobody left to tell.
        let _ = writeln!(anstream::stderr(), "{style}{label}{style:#}{}", lines.join("\n"));
    }

    fn clear_bar(&self) {
        if let Some(bar) = self.bar.lock().ok().and_then(|mut bar| bar.take()) {
            bar.finish_and_clear();
        }
    }
}

impl Observer for Console {
    fn progress(&self, task: &str, done: u64, total: u64) {
        if done >= total {
            return self.clear_bar();
        }
        if self.quiet || self.started.elapsed() < PATIENCE || !io::stderr().is_terminal() {
            return;
        }
        let Ok(mut bar) = self.bar.lock() else { return };
        let bar = bar.get_or_insert_with(|| {
            let style = ProgressStyle::with_template("{msg} {wide_bar} {percent:>3}%")
                .expect("a valid template");
            ProgressBar::new(total).with_style(style)
        });
        bar.set_message(printable(task).into_owned());
        bar.set_length(total);
        bar.set_position(done);
    }

    fn warn(&self, message: &str) {
        if !self.quiet {
            self.say("warning: ", AnsiColor::Yellow.on_default().bold(), message);
        }
    }
}
