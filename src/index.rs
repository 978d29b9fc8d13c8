//! Typed indices into flat vectors.

/// Declares a `u32` index. With `into T`, it indexes `[T]` and `Vec<T>` directly.
macro_rules! index {
    ($(#[$doc:meta])* $name:ident $(into $($item:ty),+)?) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[derive(serde::Serialize, serde::Deserialize)]
        #[serde(transparent)]
        pub struct $name(pub u32);

        impl From<usize> for $name {
            fn from(position: usize) -> Self {
                Self(position as u32)
            }
        }

        impl From<$name> for usize {
            fn from(index: $name) -> Self {
                index.0 as usize
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                self.0.fmt(f)
            }
        }

        $($(
            $crate::index::index!(@indexes $name, [$item], $item);
            $crate::index::index!(@indexes $name, Vec<$item>, $item);
        )+)?
    };
    (@indexes $name:ident, $container:ty, $item:ty) => {
        impl std::ops::Index<$name> for $container {
            type Output = $item;

            fn index(&self, index: $name) -> &$item {
                &self[index.0 as usize]
            }
        }

        impl std::ops::IndexMut<$name> for $container {
            fn index_mut(&mut self, index: $name) -> &mut $item {
                &mut self[index.0 as usize]
            }
        }
    };
}

pub(crate) use index;
