//! The `blockmark` command.

fn main() -> std::process::ExitCode {
    blockmark::run_command_line()
}
