//! Laws that hold for the recordings of any program.

use proptest::prelude::*;
use proptest::test_runner::TestRunner;

use super::*;
use crate::profile::merge;
use crate::program::{BlockIndex, Exit};
use crate::record::{Guest, Job, Qemu, Sampling};

fn lua() -> PathBuf {
    Path::new(run(Command::new(checkout("ci/corpus")).arg("lua-5.4.7")).trim()).join("program")
}

/// Tables, strings, closures and errors.
const SCRIPT: &str = "local t = {}
for i = 1, 3000 do t[i] = ('%d'):format(i * 7919 % 1009):rep(2); pcall(error, t[i]) end
table.sort(t, function(a, b) return a > b end)
assert(#table.concat(t):gsub('1', '') > 0)";

fn record(folder: &Path, program: &Path, sampling: Option<Sampling>) -> PathBuf {
    let script = folder.join("script.lua");
    fs::write(&script, SCRIPT).unwrap();
    let job =
        Job { command: vec![program.into(), script.into()], output: folder.join("recording") };
    let guest = Guest::find(&job.command).unwrap();
    let sysroot = (!guest.is_native()).then(|| "/usr/aarch64-linux-gnu".into());
    let qemu = Qemu::find(guest, None, sysroot).unwrap();
    let outcome = sampling.map_or_else(|| qemu.count(&job, &()), |how| qemu.sample(&job, how, &()));
    assert!(outcome.unwrap().status.success());
    job.output
}

/// Requires that flow balances at each block that makes no call. Returns the functions with a
/// block where it does not, and how often landing pads ran.
fn unbalanced(program: &Path) -> (Vec<String>, u64) {
    let folder = tempfile::tempdir().unwrap();
    let binary = Binary::open(program, None, &()).unwrap();
    let (request, recording) =
        (Request { binary: &binary, mapped_as: Vec::new() }, record(folder.path(), program, None));
    let all = attribute_each(&[request], &[recording], &Filter::default(), &()).unwrap();
    assert_eq!(all[0].recordings[0].checked.flawed, BTreeMap::new());
    let (mut names, mut landings) = (Vec::new(), 0);
    for (function, Record { counts, .. }) in all[0].profile.functions() {
        let mut flows = vec![(0, 0); function.blocks.len()];
        flows[0].0 = counts.entry();
        for (from, to, count) in counts.edges() {
            flows[usize::from(to)].0 += count;
            flows[usize::from(from)].1 += count;
        }
        for (index, (block, (inflow, outflow))) in function.blocks.iter().zip(flows).enumerate() {
            let (index, place) =
                (BlockIndex::from(index), (&function.name, block.address, program));
            let runs = counts.block(index);
            if block.landing_pad {
                landings += runs - inflow;
            } else {
                assert_eq!(inflow, runs, "into {place:?}");
            }
            let is_tail =
                |offset| block.calls.iter().any(|call| call.tail && call.offset == offset);
            let tail_calls =
                counts.calls().filter(|call| call.block == index && is_tail(call.offset));
            let outflow = outflow + tail_calls.map(|call| call.count).sum::<u64>();
            if outflow != runs && !matches!(block.exit, Exit::Return | Exit::Unreachable) {
                assert!(block.calls.iter().any(|call| !call.tail), "out of {place:?}");
                names.push(function.name.to_string());
            }
        }
    }
    names.sort();
    names.dedup();
    (names, landings)
}

fn compile(folder: &TempDir, command: &str, source: &str) -> PathBuf {
    let (program, (compiler, flags)) =
        (folder.path().join("program"), command.split_once(' ').unwrap());
    run(Command::new(compiler)
        .args(flags.split(' '))
        .arg(checkout(source))
        .arg("-o")
        .arg(&program));
    program
}

#[test]
fn flow_is_conserved_in_lua_but_for_the_calls_that_an_error_leaves() {
    let left = ["luaD_callnoyield", "luaD_precall", "luaD_rawrunprotected"];
    assert_eq!(unbalanced(&lua()), (left.map(String::from).to_vec(), 0));
}

#[test]
fn flow_is_conserved_in_c_from_either_compiler_for_either_processor() {
    let folder = tempfile::tempdir().unwrap();
    for command in [
        "gcc -O2",
        "aarch64-linux-gnu-gcc -O2",
        "clang-22 -O2 --target=aarch64-linux-gnu -fuse-ld=lld -fbasic-block-address-map",
        "clang-22 -Os -fbasic-block-sections=all",
    ] {
        let program = compile(&folder, command, "llvm-tests/export/Inputs/machine.c");
        assert_eq!(unbalanced(&program), (Vec::new(), 0), "{command}");
    }
}

#[test]
fn flow_is_conserved_in_cpp_but_for_the_calls_that_throw() {
    let folder = tempfile::tempdir().unwrap();
    for command in ["clang++-22 -O1 -fbasic-block-address-map", "g++ -O2"] {
        let (names, landings) = unbalanced(&compile(&folder, command, "tests/hash/exceptions.cpp"));
        let may_throw =
            |name: &String| name == "main" || name.contains("make") || name.contains("Polygon");
        assert!(names.iter().all(may_throw), "{command}: {names:?}");
        // 16 kinds are out of range, and each exception lands at least in main.
        assert!(landings >= 16, "{command}: {landings}");
    }
}

#[test]
fn the_profiles_of_a_recordings_parts_add_up_to_that_of_the_whole() {
    let (folder, program) = (tempfile::tempdir().unwrap(), lua());
    let binary = Binary::open(&program, None, &()).unwrap();
    let data =
        record(folder.path(), &program, Some(Sampling { period: 20_011, depth: 16, seed: 1 }));
    let text = perf_script(&fs::read(&data).unwrap(), "--show-mmap-events -F pid,ip,brstack");
    let whole = bytes(&attribute(&binary, &[data], &()).unwrap());
    let (mappings, samples): (Vec<_>, Vec<_>) =
        text.split_inclusive('\n').partition(|line| line.contains("PERF_RECORD"));
    assert!(samples.len() > 50);
    let test = |owners: Vec<u8>| {
        let part = |part: u8| {
            let own = samples.iter().zip(&owners).filter(|(_, owner)| **owner == part);
            let path = folder.path().join(part.to_string());
            fs::write(
                &path,
                mappings.iter().chain(own.map(|(line, _)| line)).copied().collect::<String>(),
            )
            .unwrap();
            path
        };
        let parts = [0, 1, 2].map(part);
        let profiles = parts.iter().map(|part| attribute(&binary, &[part], &()).unwrap());
        prop_assert!(bytes(&merge::add(profiles, "part", &()).unwrap()) == whole);
        prop_assert!(bytes(&attribute(&binary, &parts, &()).unwrap()) == whole);
        Ok(())
    };
    let config = ProptestConfig { max_shrink_iters: 0, ..seeded(3) };
    TestRunner::new(config).run(&prop::collection::vec(0..3u8, samples.len()), test).unwrap();
}

#[test]
fn parts_add_up_even_with_impossible_records_among_them() {
    let app = pie();
    let stack = app.stack(BIAS);
    // A part's samples: which entries of the run each has, and perhaps one that the hardware lost.
    let sample = (0..8usize, 9..=16usize, prop::option::weighted(0.3, 1..8usize));
    let parts = prop::collection::vec(prop::collection::vec(sample, 0..5), 1..5);
    let test = |parts: Vec<Vec<(usize, usize, Option<usize>)>>| {
        let mut whole = app.started(Builder::usual());
        let mut profiles = Vec::new();
        for samples in parts {
            let mut part = app.started(Builder::usual());
            for (first, end, lost) in samples.into_iter().chain([(0, 16, None)]) {
                let kept = (first..end).filter(|&at| Some(at) != lost.map(|lost| first + lost));
                let entries: Vec<_> = kept.map(|at| stack[at]).collect();
                part.sample(PID, &entries);
                whole.sample(PID, &entries);
            }
            profiles.push(app.read(part.file()).profile().clone());
        }
        let sum = merge::add(profiles, "part", &()).unwrap();
        prop_assert_eq!(bytes(&sum), bytes(app.read(whole.file()).profile()));
        Ok(())
    };
    TestRunner::new(seeded(100)).run(&parts, test).unwrap();
}
