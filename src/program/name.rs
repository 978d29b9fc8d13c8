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

/// Whether rustc mangled this symbol.
pub fn is_rust(symbol: &str) -> bool {
    symbol.starts_with("_R") || without_rust_hash(symbol).is_some()
}

/// A symbol without what compilers add and change from build to build: suffixes such as
/// `.llvm.123`, `.isra.0` and `.__uniq.45`, and Rust's symbol hash.
pub fn base_name(symbol: &str) -> Cow<'_, str> {
    if let Some(path) = without_rust_hash(symbol) {
        return path.into();
    }
    if symbol.starts_with("_R") {
        return demangle(symbol);
    }
    symbol.split('.').next().filter(|stem| !stem.is_empty()).unwrap_or(symbol).into()
}

/// What precedes the `17h<16 hex digits>E` that ends a legacy Rust symbol.
fn without_rust_hash(symbol: &str) -> Option<&str> {
    let (path, rest) = symbol.starts_with("_ZN").then(|| symbol.rsplit_once("17h"))??;
    let (digits, end) = rest.split_at_checked(16)?;
    (end.starts_with('E') && digits.bytes().all(|digit| digit.is_ascii_hexdigit())).then_some(path)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn base_names_drop_suffixes_and_rust_hashes() {
        assert_eq!(base_name("parse.isra.0.llvm.77"), "parse");
        assert_eq!(base_name("_ZN3a..b1c17h0123456789abcdefE.llvm.1"), "_ZN3a..b1c");
        assert_eq!(base_name("_RNvCs1234_5crate4main"), "crate::main");
        assert_eq!(base_name(".omp_outlined."), ".omp_outlined.");
    }

    #[test]
    fn demangles_cpp_and_rust_but_not_c() {
        assert_eq!(demangle("_ZN3foo3barEi"), "foo::bar(int)");
        assert_eq!(demangle("_ZN4core3fmt5write17h0123456789abcdefE"), "core::fmt::write");
        assert_eq!(demangle("f"), "f");
    }
}
