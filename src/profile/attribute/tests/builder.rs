//! Writes perf.data as perf_event_open(2) and perf's own description of the file have it.

// Bits of `sample_type`.
pub const IP: u64 = 1 << 0;
pub const TID: u64 = 1 << 1;
pub const TIME: u64 = 1 << 2;
pub const ADDR: u64 = 1 << 3;
pub const READ: u64 = 1 << 4;
pub const CALLCHAIN: u64 = 1 << 5;
pub const ID: u64 = 1 << 6;
pub const CPU: u64 = 1 << 7;
pub const PERIOD: u64 = 1 << 8;
pub const STREAM_ID: u64 = 1 << 9;
pub const RAW: u64 = 1 << 10;
pub const BRANCH_STACK: u64 = 1 << 11;
pub const WEIGHT: u64 = 1 << 14;
pub const IDENTIFIER: u64 = 1 << 16;
pub const USUAL: u64 = IP | TID | TIME | PERIOD | BRANCH_STACK;

// Bits of `read_format`.
pub const TIMES: u64 = 3;
pub const READ_ID: u64 = 1 << 2;
pub const GROUP: u64 = 1 << 3;
pub const READ_LOST: u64 = 1 << 4;

// Bits of `branch_sample_type`.
pub const ANY: u64 = 1 << 3;
pub const ANY_CALL: u64 = 1 << 4;
pub const HW_INDEX: u64 = 1 << 17;
pub const COUNTERS: u64 = 1 << 19;

// An entry's flags.
pub const MISPREDICTED: u64 = 1;
pub const PREDICTED: u64 = 2;
pub const NOT_TAKEN: u64 = 1 << 33;

pub const COMPRESSED: u32 = 81;
pub const COMPRESSED2: u32 = 83;

/// Source, target and flags.
pub type Entry = [u64; 3];

#[derive(Clone, Copy, Debug)]
pub struct Event {
    pub sample_type: u64,
    pub read_format: u64,
    pub branch_type: u64,
}

pub fn event(sample_type: u64) -> Event {
    let branch_type = if sample_type & BRANCH_STACK != 0 { ANY } else { 0 };
    Event { sample_type, read_format: 0, branch_type }
}

#[derive(Clone, Debug, Default)]
pub struct Mapping {
    pub start: u64,
    pub size: u64,
    pub offset: u64,
    pub path: String,
    pub identity: Identity,
}

#[derive(Clone, Debug, Default)]
pub enum Identity {
    /// The first kind of record has none.
    #[default]
    None,
    Inode(u64, u64),
    BuildId(Vec<u8>),
}

#[derive(Clone)]
pub struct Builder {
    pub events: Vec<Event>,
    pub attribute_size: usize,
    /// The header's table: a path, its build ID, and whether the ID's size is stated.
    pub build_ids: Vec<(String, Vec<u8>, bool)>,
    /// Of the last record.
    pub time: u64,
    /// How many samples each event has had.
    values: [u64; 4],
    records: Vec<u8>,
    is_compressed: bool,
}

fn words(values: &[u64]) -> Vec<u8> {
    values.iter().flat_map(|value| value.to_le_bytes()).collect()
}

fn pair(low: u32, high: u32) -> u64 {
    u64::from(low) | u64::from(high) << 32
}

fn padded(bytes: &[u8], size: usize) -> Vec<u8> {
    bytes.iter().copied().chain(std::iter::repeat(0)).take(size).collect()
}

fn string(text: &str) -> Vec<u8> {
    padded(text.as_bytes(), (text.len() + 1).next_multiple_of(8))
}

fn record(kind: u32, misc: u16, body: &[u8]) -> Vec<u8> {
    let size = u16::try_from(body.len() + 8).unwrap();
    [&kind.to_le_bytes()[..], &misc.to_le_bytes(), &size.to_le_bytes(), body].concat()
}

const USER: u16 = 2;

fn id_of(event: usize) -> u64 {
    100 + event as u64
}

impl Builder {
    pub fn new(events: &[Event]) -> Self {
        let (events, build_ids, records) = (events.to_vec(), Vec::new(), Vec::new());
        Self {
            events,
            attribute_size: 128,
            build_ids,
            time: 0,
            values: [0; 4],
            records,
            is_compressed: false,
        }
    }

    pub fn usual() -> Self {
        Self::new(&[event(USUAL)])
    }

    /// Those of `fields` that an event has.
    fn present(&self, event: usize, fields: &[(u64, u64)]) -> Vec<u8> {
        let has = |(bit, _): &&(u64, u64)| self.events[event].sample_type & bit != 0;
        fields.iter().filter(has).flat_map(|(_, value)| value.to_le_bytes()).collect()
    }

    fn sideband(&mut self, kind: u32, misc: u16, task: u64, parts: &[&[u8]]) -> &mut Self {
        self.time += 1000;
        let (time, id) = (self.time, id_of(0));
        let trailer =
            [(TID, task), (TIME, time), (ID, id), (STREAM_ID, id), (CPU, 1), (IDENTIFIER, id)];
        let body = [parts.concat(), self.present(0, &trailer)].concat();
        self.records.extend(record(kind, USER | misc, &body));
        self
    }

    pub fn map(&mut self, pid: u32, mapping: &Mapping) -> &mut Self {
        self.map_with(pid, mapping, libc::PROT_READ | libc::PROT_EXEC)
    }

    pub fn map_with(&mut self, pid: u32, mapping: &Mapping, protection: i32) -> &mut Self {
        let (task, path) = (pair(pid, pid), string(&mapping.path));
        let place = words(&[task, mapping.start, mapping.size, mapping.offset]);
        let (misc, identity) = match &mapping.identity {
            Identity::None => return self.sideband(1, 0, task, &[&place, &path]),
            &Identity::Inode(device, inode) => {
                (0, words(&[pair(libc::major(device), libc::minor(device)), inode, 0]))
            }
            Identity::BuildId(id) => {
                (1 << 14, [vec![id.len().min(20) as u8, 0, 0, 0], padded(id, 20)].concat())
            }
        };
        let access = words(&[pair(protection as u32, libc::MAP_PRIVATE as u32)]);
        self.sideband(10, misc, task, &[&place, &identity, &access, &path])
    }

    pub fn comm(&mut self, pid: u32, tid: u32, name: &str) -> &mut Self {
        self.sideband(3, 0, pair(pid, tid), &[&words(&[pair(pid, tid)]), &string(name)])
    }

    pub fn exec(&mut self, pid: u32, name: &str) -> &mut Self {
        self.sideband(3, 1 << 13, pair(pid, pid), &[&words(&[pair(pid, pid)]), &string(name)])
    }

    pub fn fork(&mut self, parent: u32, pid: u32, tid: u32) -> &mut Self {
        let body = words(&[pair(pid, parent), pair(tid, parent), self.time + 1000]);
        self.sideband(7, 0, pair(parent, parent), &[&body])
    }

    pub fn lost(&mut self, count: u64) -> &mut Self {
        self.sideband(2, 0, 0, &[&words(&[id_of(0), count])])
    }

    pub fn raw(&mut self, kind: u32, body: &[u8]) -> &mut Self {
        self.records.extend(record(kind, USER, body));
        self
    }

    /// A sample of the first event, whose IP is the newest entry's target.
    pub fn sample(&mut self, pid: u32, stack: &[Entry]) -> &mut Self {
        self.sample_of(0, (pid, pid), stack[0][1], stack)
    }

    pub fn sample_of(
        &mut self,
        event: usize,
        (pid, tid): (u32, u32),
        ip: u64,
        stack: &[Entry],
    ) -> &mut Self {
        self.time += 1000;
        self.values[event] += 1;
        let (Event { sample_type, read_format, branch_type }, id) =
            (self.events[event], id_of(event));
        let first = [(IDENTIFIER, id), (IP, ip), (TID, pair(pid, tid)), (TIME, self.time)];
        let second = [(ADDR, 0xadd), (ID, id), (STREAM_ID, id), (CPU, 1), (PERIOD, 1009)];
        let mut body = self.present(event, &[&first[..], &second].concat());
        let mut put = |wanted: u64, values: &[u64]| {
            body.extend(words(if wanted != 0 { values } else { &[] }));
        };
        if sample_type & READ != 0 {
            let is_group = read_format & GROUP != 0;
            let members = if is_group { 0..self.events.len() } else { event..event + 1 };
            put(1, &[if is_group { members.len() as u64 } else { self.values[event] }]);
            put(read_format & TIMES, &[5, 5]);
            for member in members {
                // perf repeats the sample for each member whose value has grown.
                put(read_format & GROUP, &[self.values[member]]);
                put(read_format & READ_ID, &[id_of(member)]);
                put(read_format & READ_LOST, &[0]);
            }
        }
        const CONTEXT_USER: u64 = -512i64 as u64;
        put(sample_type & CALLCHAIN, &[3, CONTEXT_USER, ip, 0x1234]);
        put(sample_type & RAW, &[pair(12, 7), 7]);
        put(sample_type & BRANCH_STACK, &[stack.len() as u64]);
        put(branch_type & HW_INDEX, &[31]);
        put(sample_type & BRANCH_STACK, stack.as_flattened());
        put(branch_type & COUNTERS, &vec![9; stack.len()]);
        put(sample_type & WEIGHT, &[77]);
        self.raw(9, &body)
    }

    /// Makes one zstd stream of the records so far, cut so that they straddle the pieces.
    pub fn compress(&mut self, kind: u32, piece: usize) -> &mut Self {
        let stream = zstd::encode_all(&*std::mem::take(&mut self.records), 1).unwrap();
        for piece in stream.chunks(piece) {
            let sized =
                [words(&[piece.len() as u64]), padded(piece, piece.len().next_multiple_of(8))];
            self.raw(kind, &if kind == COMPRESSED { piece.to_vec() } else { sized.concat() });
        }
        self.is_compressed = true;
        self
    }

    fn attribute(&self, event: usize) -> Vec<u8> {
        const SAMPLE_ID_ALL: u64 = 1 << 18;
        let Event { sample_type, read_format, branch_type } = self.events[event];
        let head = [pair(0, self.attribute_size as u32), event as u64, 1009];
        let rest = [sample_type, read_format, SAMPLE_ID_ALL, 0, 0, 0, branch_type];
        padded(&words(&[&head[..], &rest].concat()), self.attribute_size)
    }

    fn build_id_records(&self, kind: u32) -> Vec<u8> {
        let one = |(path, id, is_sized): &(String, Vec<u8>, bool)| {
            let size = vec![id.len().min(20) as u8 * u8::from(*is_sized), 0, 0, 0];
            let body = [vec![0xff; 4], padded(id, 20), size, padded(path.as_bytes(), 260)];
            record(kind, USER | u16::from(*is_sized) << 15, &body.concat())
        };
        self.build_ids.iter().flat_map(one).collect()
    }

    /// The version, method, level, ratio and buffer size.
    fn compression() -> Vec<u8> {
        words(&[pair(0, 1), pair(1, 2), 1 << 20])
    }

    pub fn file(&self) -> Vec<u8> {
        let (count, each) = (self.events.len() as u64, self.attribute_size as u64 + 16);
        let (ids, attributes) = (104, 104 + 8 * count);
        let (data, size) = (attributes + count * each, self.records.len() as u64);
        let mut features = vec![(2, self.build_id_records(0))];
        features.extend(self.is_compressed.then(|| (27, Self::compression())));
        let bits = features.iter().map(|(bit, _)| 1 << bit).sum();
        let mut file = b"PERFILE2".to_vec();
        file.extend(words(&[104, each, attributes, count * each, data, size, 0, 0, bits, 0, 0, 0]));
        file.extend((0..self.events.len()).flat_map(|event| id_of(event).to_le_bytes()));
        for event in 0..self.events.len() {
            file.extend([self.attribute(event), words(&[ids + 8 * event as u64, 8])].concat());
        }
        file.extend(&self.records);
        let mut offset = data + size + 16 * features.len() as u64;
        for (_, content) in &features {
            file.extend(words(&[offset, content.len() as u64]));
            offset += content.len() as u64;
        }
        file.extend(features.into_iter().flat_map(|(_, content)| content));
        file
    }

    pub fn pipe(&self) -> Vec<u8> {
        let mut pipe = [&b"PERFILE2"[..], &words(&[16])].concat();
        for event in 0..self.events.len() {
            pipe.extend(record(64, 0, &[self.attribute(event), words(&[id_of(event)])].concat()));
        }
        if self.is_compressed {
            pipe.extend(record(80, 0, &[words(&[27]), Self::compression()].concat()));
        }
        [pipe, self.records.clone(), self.build_id_records(67)].concat()
    }
}
