//! Reads an exact recording from its description in docs/record.md.

use std::collections::BTreeMap;
use std::path::Path;

use object::{Object, ObjectSection, ObjectSymbol};

/// A module's position and a file offset.
type Location = (u64, u64);

pub struct Recording {
    paths: Vec<Vec<u8>>,
    pub branches: Vec<(Location, Location, u64)>,
    pub ranges: Vec<(Location, Location, u64)>,
    pub starts: Vec<(Location, u64)>,
    pub stops: Vec<(Location, u64)>,
}

impl Recording {
    /// Also requires that flow balances at every location.
    pub fn open(path: &Path) -> Self {
        let bytes = std::fs::read(path).unwrap();
        assert_eq!(&bytes[..12], b"BMEXACT\0\x01\0\0\0");
        let (modules, branches, ranges, starts, stops): (Vec<(_, Vec<u8>)>, _, _, _, _) =
            postcard::from_bytes(&bytes[16..]).unwrap();
        let paths = modules.into_iter().map(|(path, _)| path).collect();
        let recording = Self { paths, branches, ranges, starts, stops };
        let mut excess = BTreeMap::<_, i64>::new();
        let mut add = |side, at, count| *excess.entry((side, at)).or_default() += count;
        for &(from, to, count) in &recording.branches {
            add("out", from, count as i64);
            add("in", to, count as i64);
        }
        for &(start, end, count) in &recording.ranges {
            add("in", start, -(count as i64));
            add("out", end, -(count as i64));
        }
        recording.starts.iter().for_each(|&(at, count)| add("in", at, count as i64));
        recording.stops.iter().for_each(|&(at, count)| add("out", at, count as i64));
        excess.retain(|_, excess| *excess != 0);
        assert_eq!(excess, BTreeMap::new());
        recording
    }

    pub fn extent(&self, binary: &Path, function: &str) -> std::ops::Range<Location> {
        let path = binary.canonicalize().unwrap();
        let module = self.paths.iter().position(|p| p == path.as_os_str().as_encoded_bytes());
        let bytes = std::fs::read(binary).unwrap();
        let file = object::File::parse(&*bytes).unwrap();
        let symbol = file.symbol_by_name(function).unwrap();
        let section = file.section_by_index(symbol.section_index().unwrap()).unwrap();
        let offset = symbol.address() - section.address() + section.file_range().unwrap().0;
        let module = module.unwrap() as u64;
        (module, offset)..(module, offset + symbol.size())
    }

    /// The branches to a function's first instruction.
    pub fn calls(&self, binary: &Path, function: &str) -> u64 {
        let entry = self.extent(binary, function).start;
        self.branches.iter().filter(|branch| branch.1 == entry).map(|branch| branch.2).sum()
    }

    pub fn deliveries(&self, binary: &Path, function: &str) -> u64 {
        let entry = self.extent(binary, function).start;
        self.starts.iter().filter(|start| start.0 == entry).map(|start| start.1).sum()
    }
}
