//! Iterators and closures, for deep inline stacks.

fn main() {
    let mut lengths: Vec<_> = std::env::args().map(|word| word.chars().count()).collect();
    lengths.retain(|length| length % 2 == 1);
    println!("{}", lengths.iter().sum::<usize>());
}
