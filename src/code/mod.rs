//! CODE, whatever its kind, as a hashed [`Program`](crate::program::Program).

mod binary;
mod input;
mod load;
pub mod table;

pub use binary::{Binary, image};
pub use input::{Input, Ir};
pub use load::{LoadOptions, default_scheme, load, load_inputs, open_all, parse_all};
