//! CODE, whatever its kind, as a hashed [`Program`](crate::program::Program).

mod input;
mod load;
pub mod table;

pub use input::{Input, Ir, open};
pub use load::{LoadOptions, default_scheme, image, load, load_inputs, open_all, parse_all};
