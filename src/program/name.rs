//! Symbol names.

use std::borrow::Cow;
use std::sync::Arc;

/// A symbol, section or file name, cheap to share.
pub type Name = Arc<str>;

/// A C++ or Rust symbol as its author wrote it. For people only: never a key.
pub fn demangle(symbol: &str) -> Cow<'_, str> {
    if let Ok(name) = rustc_demangle::try_demangle(symbol) {
        return format!("{name:#}").into();
    }
    // Without the prefix, a C name such as `f` would read as a mangled type.
    let cpp =
        symbol.starts_with("_Z").then(|| cpp_demangle::Symbol::new(symbol).ok()?.demangle().ok());
    cpp.flatten().map_or(symbol.into(), Cow::Owned)
}

#[cfg(test)]
mod tests {
    use super::demangle;

    #[test]
    fn demangles_cpp_and_rust_but_not_c() {
        assert_eq!(demangle("_ZN3foo3barEi"), "foo::bar(int)");
        assert_eq!(demangle("_ZN4core3fmt5write17h0123456789abcdefE"), "core::fmt::write");
        assert_eq!(demangle("f"), "f");
    }
}
