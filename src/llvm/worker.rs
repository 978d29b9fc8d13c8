//! Runs a job inside LLVM in a child process.
//!
//! LLVM answers a fatal error by ending the process, and corrupt bitcode can crash it. Its options
//! are global too. In a child, all of that stays there and becomes an ordinary error.

use std::io::{self, BufReader, Read, Seek, Write};
use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;
use std::process::{Command, ExitStatus, Stdio};
use std::sync::OnceLock;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::error::{Error, Result};
use crate::observer::Observer;

/// As the first argument, makes `blockmark` a worker. The job's name follows.
pub const FLAG: &str = "--llvm-worker";

static PROGRAM: OnceLock<PathBuf> = OnceLock::new();

/// Work that calls into LLVM. Each kind is listed in [`serve`](super::serve).
pub trait Job: Serialize + DeserializeOwned {
    const NAME: &'static str;
    type Output: Serialize + DeserializeOwned;

    fn run(self, observer: &dyn Observer) -> Result<Self::Output>;
}

/// Makes LLVM run in child processes of this `blockmark` executable, which must be of the same
/// version. Otherwise it runs in the calling process, and a fatal error in it ends that process.
/// Only the first call has an effect.
pub fn isolate_llvm(executable: impl Into<PathBuf>) {
    PROGRAM.get_or_init(|| executable.into());
}

#[derive(Serialize, Deserialize)]
enum Message<T> {
    Progress(String, u64, u64),
    Warning(String),
    Done(Result<T>),
}

/// Runs a job in a new process, if [`isolate_llvm`] has named one.
pub fn run<J: Job>(job: J, observer: &dyn Observer) -> Result<J::Output> {
    let Some(program) = PROGRAM.get() else { return job.run(observer) };
    let converse = || {
        let mut log = tempfile::tempfile()?;
        let mut command = Command::new(program);
        command
            .args([FLAG, J::NAME])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(log.try_clone()?);
        let mut child = command.spawn()?;
        let pipes = child.stdin.take().zip(child.stdout.take());
        // A broken pipe means that the worker died, which its status explains better.
        let answer = pipes.and_then(|(mut input, output)| {
            send(&mut input, &job).and_then(|()| listen(output, observer)).ok()
        });
        let status = child.wait()?;
        let mut printed = Vec::new();
        log.rewind()?;
        log.read_to_end(&mut printed)?;
        Ok((answer, status, String::from_utf8_lossy(&printed).into_owned()))
    };
    let (answer, status, printed) = converse().map_err(|error| Error::io(program, error))?;
    let output = answer.unwrap_or_else(|| Err(crash(status, &printed)))?;
    let lines = crate::program::distinct(printed.lines().filter(|line| !line.trim().is_empty()));
    lines
        .iter()
        .for_each(|line| observer.warn(&format!("LLVM: {}", line.trim_start_matches("warning: "))));
    Ok(output)
}

fn crash(status: ExitStatus, printed: &str) -> Error {
    let stated = printed
        .lines()
        .find_map(|line| line.split_once("LLVM ERROR: ").or(line.split_once("error: ")));
    match (stated, status.signal()) {
        (Some((_, cause)), _) => {
            Error::tool(format_args!("LLVM stopped with a fatal error ({})", cause.trim())).advise(
                "check that it is whole and that LLVM 22's own tools accept it with these options",
            )
        }
        (None, Some(libc::SIGKILL)) => Error::tool("LLVM was killed, probably for lack of memory")
            .advise("use fewer threads with -j"),
        (None, _) => Error::tool(format_args!("LLVM crashed on it ({status})"))
            .advise("it is probably corrupt, so build it again"),
    }
}

fn send(out: &mut impl Write, value: &impl Serialize) -> io::Result<()> {
    let bytes = postcard::to_stdvec(value).map_err(io::Error::other)?;
    out.write_all(&(bytes.len() as u64).to_le_bytes())?;
    out.write_all(&bytes)?;
    out.flush()
}

/// The next value, and how many bytes it took.
fn receive<T: DeserializeOwned>(input: &mut impl Read) -> io::Result<(T, u64)> {
    let mut size = [0; 8];
    input.read_exact(&mut size)?;
    let mut bytes = Vec::new();
    input.take(u64::from_le_bytes(size)).read_to_end(&mut bytes)?;
    Ok((postcard::from_bytes(&bytes).map_err(io::Error::other)?, bytes.len() as u64))
}

fn listen<T: DeserializeOwned>(
    output: impl Read,
    observer: &dyn Observer,
) -> io::Result<Result<T>> {
    let mut output = BufReader::new(output);
    loop {
        match receive(&mut output)?.0 {
            Message::Progress(task, done, total) => observer.progress(&task, done, total),
            Message::Warning(message) => observer.warn(&message),
            Message::Done(result) => return Ok(result),
        }
    }
}

/// In the worker: runs the job on stdin, if it is of this kind.
pub fn answer<J: Job>(name: &str) -> Option<io::Result<()>> {
    (name == J::NAME).then(serve::<J>)
}

fn serve<J: Job>() -> io::Result<()> {
    let (job, size) = receive::<J>(&mut io::stdin().lock())?;
    // A corrupt length in bitcode can ask for any amount; real input stays far below this.
    let memory = (8 << 30) + 2048 * size;
    // SAFETY: these calls only read the structs that they are given.
    unsafe {
        libc::setrlimit(libc::RLIMIT_CORE, &libc::rlimit { rlim_cur: 0, rlim_max: 0 });
        libc::setrlimit(libc::RLIMIT_DATA, &libc::rlimit { rlim_cur: memory, rlim_max: memory });
        libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL);
    }
    let done = Message::Done(job.run(&Parent));
    send(&mut io::stdout().lock(), &done)
}

/// Passes progress and warnings up.
struct Parent;

impl Parent {
    fn tell(message: Message<()>) {
        // If the parent is gone, this process is about to follow it.
        let _ = send(&mut io::stdout().lock(), &message);
    }
}

impl Observer for Parent {
    fn progress(&self, task: &str, done: u64, total: u64) {
        Self::tell(Message::Progress(task.to_owned(), done, total));
    }

    fn warn(&self, message: &str) {
        Self::tell(Message::Warning(message.to_owned()));
    }
}
