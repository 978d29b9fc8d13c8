//! How often each instruction ran, given ranges of them.

pub struct Coverage {
    /// How many ranges hold each instruction.
    pub runs: Vec<u64>,
    /// How many of those go on to the next one.
    pub passes: Vec<u64>,
}

impl Coverage {
    /// Each range is its first and last position, and its count.
    pub fn new(instructions: usize, ranges: impl IntoIterator<Item = (usize, usize, u64)>) -> Self {
        // The counts that begin at each position, and those that end there.
        let mut changes = vec![(0u128, 0u128); instructions];
        for (first, last, count) in ranges {
            changes[first].0 += u128::from(count);
            changes[last].1 += u128::from(count);
        }
        let mut open = 0;
        let saturate = |count: u128| u64::try_from(count).unwrap_or(u64::MAX);
        let (runs, passes) = (changes.into_iter())
            .map(|(begin, end)| {
                let runs = open + begin;
                open = runs - end;
                (saturate(runs), saturate(open))
            })
            .unzip();
        Self { runs, passes }
    }
}
