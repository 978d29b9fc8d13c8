//! A text encoding of numbers that takes half the room of JSON. `script/packing.js` reads it.
//!
//! A number is its 5-bit groups, low first. The last is one of the first 32 digits, and the others
//! are among the second 32. An option is 0 or its value plus 1, a list starts with its length, and
//! a record is its fields in order.

use serde::Serializer;

const DIGITS: &[u8; 64] = b"0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ-_";

pub trait Pack {
    fn pack(&self, out: &mut String);
}

/// For `#[serde(serialize_with)]`.
pub fn packed<S: Serializer>(value: &impl Pack, serializer: S) -> Result<S::Ok, S::Error> {
    let mut text = String::new();
    value.pack(&mut text);
    serializer.serialize_str(&text)
}

impl Pack for u64 {
    fn pack(&self, out: &mut String) {
        let mut rest = *self;
        while rest >= 32 {
            out.push(DIGITS[32 + rest as usize % 32].into());
            rest /= 32;
        }
        out.push(DIGITS[rest as usize].into());
    }
}

impl Pack for u32 {
    fn pack(&self, out: &mut String) {
        u64::from(*self).pack(out);
    }
}

/// The sign is the lowest bit.
impl Pack for i64 {
    fn pack(&self, out: &mut String) {
        (self.unsigned_abs() << 1 | u64::from(*self < 0)).pack(out);
    }
}

impl<T: Pack> Pack for Vec<T> {
    fn pack(&self, out: &mut String) {
        (self.len() as u64).pack(out);
        self.iter().for_each(|item| item.pack(out));
    }
}

/// Packs typed indices, and options of them.
macro_rules! pack_indices {
    ($($index:ty),+) => {$(
        impl Pack for $index {
            fn pack(&self, out: &mut String) {
                self.0.pack(out);
            }
        }

        impl Pack for Option<$index> {
            fn pack(&self, out: &mut String) {
                self.map_or(0, |index| u64::from(index.0) + 1).pack(out);
            }
        }
    )+};
}

/// Declares records that are packed field by field.
macro_rules! records {
    ($($(#[$outer:meta])* $name:ident { $($(#[$inner:meta])* $field:ident: $kind:ty,)+ })+) => {$(
        $(#[$outer])*
        pub struct $name {
            $($(#[$inner])* pub $field: $kind,)+
        }

        impl Pack for $name {
            fn pack(&self, out: &mut String) {
                $(self.$field.pack(out);)+
            }
        }
    )+};
}

pub(super) use {pack_indices, records};
