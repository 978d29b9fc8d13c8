//! Address ranges that may overlap, as those of folded functions do.

use std::ops::Range;

use crate::program::Address;

struct Interval<T> {
    range: Range<Address>,
    /// The furthest end of this and all earlier intervals.
    reach: Address,
    value: T,
}

pub struct Intervals<T>(Vec<Interval<T>>);

impl<T> Intervals<T> {
    /// Those that hold `address`, the latest to start first.
    pub fn holding(&self, address: Address) -> impl Iterator<Item = (&Range<Address>, &T)> {
        let started = self.0.partition_point(|interval| interval.range.start <= address);
        let earlier = self.0[..started].iter().rev();
        earlier
            .take_while(move |interval| interval.reach > address)
            .filter(move |interval| interval.range.end > address)
            .map(|interval| (&interval.range, &interval.value))
    }

    pub fn ranges(&self) -> impl Iterator<Item = Range<Address>> {
        self.0.iter().map(|interval| interval.range.clone())
    }
}

impl<T> Default for Intervals<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<T> FromIterator<(Range<Address>, T)> for Intervals<T> {
    fn from_iter<I: IntoIterator<Item = (Range<Address>, T)>>(items: I) -> Self {
        let interval =
            |(range, value): (Range<Address>, T)| Interval { reach: range.end, range, value };
        let mut intervals: Vec<_> = items.into_iter().map(interval).collect();
        intervals.sort_by_key(|interval| interval.range.start);
        let mut reach = Address(0);
        for interval in &mut intervals {
            reach = reach.max(interval.range.end);
            interval.reach = reach;
        }
        Self(intervals)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn finds_what_a_scan_finds(
            ends in prop::collection::vec((0..40u64, 0..40u64), 0..20),
            address in 0..40u64,
        ) {
            let ranges = ends.iter().map(|&(start, end)| Address(start)..Address(end));
            let intervals: Intervals<usize> = ranges.zip(0..).collect();
            let mut found: Vec<_> = intervals.holding(Address(address)).map(|(_, &i)| i).collect();
            found.sort_unstable();
            let scanned = (0..ends.len()).filter(|&i| (ends[i].0..ends[i].1).contains(&address));
            prop_assert_eq!(found, scanned.collect::<Vec<_>>());
        }
    }
}
