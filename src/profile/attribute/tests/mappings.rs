//! Finding the binary among a recording's files, and its code in each process.

use std::os::unix::fs::{MetadataExt, symlink};

use super::*;

const SCRIPT: &str = "--show-mmap-events --show-task-events -F comm,pid,tid,ip,brstack";

fn one_run(app: &App, mapping: &Mapping) -> Builder {
    let bias = mapping.start - app.code.start;
    Builder::usual().map(PID, mapping).sample(PID, &app.stack(bias)).clone()
}

fn named(app: &App, path: impl AsRef<Path>) -> Mapping {
    let path = path.as_ref().to_str().unwrap().to_owned();
    Mapping { path, identity: Identity::Inode(1, 1), ..app.mapping(BIAS) }
}

#[test]
fn every_layout_of_both_linkers_is_understood() {
    let layouts = [
        ("-no-pie", 0),
        ("-pie", BIAS),
        ("-shared", 0x7f12_3456_0000),
        ("-pie -Wl,-z,max-page-size=65536,-z,separate-code", BIAS),
        ("-pie -Wl,-z,max-page-size=65536,-z,noseparate-code", BIAS),
        ("-no-pie -Wl,--section-start=.text=0x7654340", 0),
    ];
    for linker in ["lld", "bfd"] {
        for (flags, bias) in layouts {
            let app = App::link(&format!("-fuse-ld={linker} {flags}"));
            app.read(one_run(&app, &app.mapping(bias)).file()).is_runs(1, (linker, flags));
        }
    }
}

#[test]
fn only_executable_mappings_count_and_they_may_come_in_pieces() {
    let app = App::link("-fuse-ld=bfd -pie -Wl,-z,separate-code");
    let code = app.mapping(BIAS);
    let whole = Mapping { start: BIAS, size: 0x10000, offset: 0, ..code.clone() };
    let cut = app.main + 0x20 - app.code.start;
    let (start, offset) = (code.start + cut, code.offset + cut);
    let mut builder = Builder::usual();
    builder.map(PID, &Mapping { size: cut, ..code.clone() });
    builder.map(PID, &Mapping { start, offset, ..code.clone() });
    builder.map_with(PID, &Mapping { offset: 0x3000, ..whole.clone() }, libc::PROT_READ);
    let data = builder.sample(PID, &app.stack(BIAS)).file();
    app.read(perf_script(&data, SCRIPT)).is_runs(1, "text");
    app.read(data).is_runs(1, "pieces");
    // The kernel maps the whole image with the first segment's permissions, then trims it.
    let data = Builder::usual().map(PID, &whole).sample(PID, &app.stack(BIAS)).file();
    app.read(data).is_runs(1, "the whole image");
}

#[test]
fn a_build_id_of_any_size_finds_the_binary_under_any_name() {
    let long = format!("0x{}", "a1".repeat(32));
    for style in ["fast", "md5", "0x12345600", &long] {
        let app = App::link(&format!("-fuse-ld=lld -pie -Wl,--build-id={style}"));
        let renamed = Mapping { path: "/gone/renamed".into(), ..app.mapping(BIAS) };
        app.read(one_run(&app, &renamed).file()).is_runs(1, style);
        for is_sized in [false, true] {
            let mut builder = one_run(&app, &named(&app, "/gone/renamed"));
            builder.build_ids.push(("/gone/renamed".into(), app.build_id(), is_sized));
            app.read(builder.file()).is_runs(1, (style, is_sized));
            app.read(builder.pipe()).is_runs(1, (style, is_sized));
        }
    }
}

#[test]
fn without_a_build_id_names_links_copies_and_inodes_find_it() {
    let mut app = pie();
    let [link, copy] = ["link", "copy"].map(|name| app.folder.path().join(name));
    symlink(&app.path, &link).unwrap();
    fs::copy(&app.path, &copy).unwrap();
    let file = fs::metadata(&app.path).unwrap();
    let moved = Identity::Inode(file.dev(), file.ino());
    for mapping in [
        named(&app, &app.path),
        named(&app, "/another/host/my app"),
        named(&app, "/another/host/my app (deleted)"),
        named(&app, &link),
        named(&app, &copy),
        Mapping { identity: moved, ..named(&app, "/before/the/move") },
    ] {
        app.read(one_run(&app, &mapping).file()).is_runs(1, mapping);
    }
    app.binary = Binary::open(&link, None, &()).unwrap();
    app.read(one_run(&app, &named(&app, "/another/host/my app")).file()).is_runs(1, "by a link");
}

#[test]
fn mapped_as_finds_the_rest() {
    let app = pie();
    let data = one_run(&app, &named(&app, "/srv/bin/server")).file();
    app.read(&data).fails("most are in /srv/bin/server", "--mapped-as");
    for name in ["/srv/bin/server", "bin/server", "server", "./server"] {
        app.read_with(&[&data], &[name], &Filter::default()).is_runs(1, name);
    }
    app.read_with(&[&data], &["ver"], &Filter::default()).fails("no sample", "--mapped-as");
}

#[test]
fn a_namesake_gives_way_to_the_binary_itself() {
    let app = pie();
    let mut builder = one_run(&app, &named(&app, "/other/my app"));
    builder.map(71, &named(&app, &app.path)).sample(71, &app.stack(BIAS));
    let outcome = app.read(builder.file());
    outcome.is_runs(1, "namesake");
    assert_eq!(outcome.fates(), [(Fate::Used, 1), (elsewhere("/other/my app"), 1)]);
}

/// Process 70 runs once, and its thread "worker" twice. Its child 80 runs four times and then
/// becomes another program. Process 90 runs eight times at another address.
fn family(app: &App) -> Vec<u8> {
    const OTHER_BIAS: u64 = BIAS + 0x7000;
    let mut builder = app.started(Builder::usual());
    builder.fork(PID, PID, 71).comm(PID, 71, "worker").fork(PID, 80, 80);
    builder.exec(90, "a very long nam").map(90, &app.mapping(OTHER_BIAS));
    for (task, bias, runs) in
        [((70, 70), BIAS, 1), ((90, 90), OTHER_BIAS, 8), ((70, 71), BIAS, 2), ((80, 80), BIAS, 4)]
    {
        for _ in 0..runs {
            builder.sample_of(0, task, OUT, &app.stack(bias));
        }
    }
    builder.exec(80, "sh").map(80, &named(app, "/bin/shell"));
    builder.sample_of(0, (80, 80), app.main + BIAS, &app.stack(BIAS));
    builder.exec(80, "nothing").sample(80, &app.stack(BIAS)).file()
}

#[test]
fn each_process_keeps_its_mappings_across_fork_exec_and_aslr() {
    let app = pie();
    for (form, data) in
        [("data", family(&app)), ("text", perf_script(&family(&app), SCRIPT).into())]
    {
        let outcome = app.read(data);
        outcome.is_runs(15, form);
        let fates = [(Fate::Used, 15), (elsewhere("/bin/shell"), 1), (Fate::Unmapped, 1)];
        assert_eq!(outcome.fates(), fates, "{form}");
    }
}

#[test]
fn pid_and_comm_filter() {
    let app = pie();
    for data in [family(&app), perf_script(&family(&app), SCRIPT).into()] {
        let read = |pids: &[u32], comms: &[&str]| {
            let comms = comms.iter().map(|&comm| comm.to_owned()).collect();
            app.read_with(&[&data], &[], &Filter { pids: pids.to_vec(), comms })
        };
        read(&[70], &[]).is_runs(3, "a process with its threads");
        read(&[80, 90], &[]).is_runs(12, "two processes");
        read(&[], &["worker"]).is_runs(2, "a thread's name");
        read(&[], &["my app"]).is_runs(7, "a process's name");
        read(&[], &["a very long name indeed"]).is_runs(8, "a name that the kernel cut");
        read(&[80], &["my app"]).is_runs(4, "both");
        assert_eq!(read(&[70], &[]).fates(), [(Fate::Used, 3), (Fate::Filtered, 14)]);
        read(&[1], &[]).fails("--pid or --comm left them out", "perf script -F comm,pid");
    }
}

#[test]
fn one_pass_gives_each_binary_what_it_would_get_alone() {
    const LIBRARY_BIAS: u64 = 0x7f12_3456_0000;
    let (app, library) = (pie(), App::link("-fuse-ld=bfd -shared -Wl,--build-id"));
    let mut builder = app.recording();
    builder.map(PID, &Mapping { path: "/lib/libx.so".into(), ..library.mapping(LIBRARY_BIAS) });
    builder.sample(PID, &[library.stack(LIBRARY_BIAS), app.stack(BIAS)].concat());
    let path = app.folder.path().join("both");
    fs::write(&path, builder.file()).unwrap();
    let requests = [&app, &library].map(|app| Request { binary: &app.binary, mapped_as: vec![] });
    let both = attribute_each(&requests, &[path], &Filter::default(), &()).unwrap();
    for (app, runs, together) in [(&app, 2, &both[0]), (&library, 1, &both[1])] {
        let alone = app.read(builder.file());
        assert_eq!(counts(alone.profile()), times(runs));
        assert_eq!(alone.profile(), &together.profile);
    }
}
