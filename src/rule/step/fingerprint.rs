//! A hash that is the same in every release and on every machine, so that it can be stored.
//!
//! A value is a row of parts. Each part is hashed with XXH3-64, whose seed is the hash of the part before, or 0.
//!
//! | Value | Parts |
//! |---|---|
//! | Text, bytes, a path | Its bytes |
//! | A whole number, a `bool` | Eight bytes, little-endian |
//! | A time | Its Unix seconds, then its nanoseconds |
//! | A tuple | Those of each field |
//! | A list, an `Option` | Its length, then those of each item |

use std::borrow::Cow;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::Time;

pub fn fingerprint(value: impl Parts) -> u64 {
    value.hash_after(0)
}

/// A value whose bytes are specified, unlike those of `std::hash::Hash`.
pub trait Parts {
    /// The hash of its last part, given that of the part before its first.
    fn hash_after(&self, seed: u64) -> u64;
}

/// Hashes each type as the expression does.
macro_rules! parts {
    ($($($type:ty),+ => |$value:ident| $same:expr;)+) => {$($(
        impl Parts for $type {
            fn hash_after(&self, seed: u64) -> u64 {
                let $value = self;
                $same.hash_after(seed)
            }
        }
    )+)+};
}

parts! {
    str, String => |text| text.as_bytes();
    Path, PathBuf => |path| path.as_os_str().as_encoded_bytes();
    u64 => |number| number.to_le_bytes().as_slice();
    bool, u32, usize, i64 => |number| *number as u64;
    Time => |time| (time.timestamp(), time.timestamp_subsec_nanos());
    SystemTime => |time| Time::from(*time);
}

impl Parts for [u8] {
    fn hash_after(&self, seed: u64) -> u64 {
        xxh3_64_with_seed(self, seed)
    }
}

impl<T: Parts> Parts for [T] {
    fn hash_after(&self, seed: u64) -> u64 {
        self.iter().fold(self.len().hash_after(seed), |seed, item| item.hash_after(seed))
    }
}

impl<T: Parts, const N: usize> Parts for [T; N] {
    fn hash_after(&self, seed: u64) -> u64 {
        self.as_slice().hash_after(seed)
    }
}

impl<T: Parts> Parts for Vec<T> {
    fn hash_after(&self, seed: u64) -> u64 {
        self.as_slice().hash_after(seed)
    }
}

impl<T: Parts> Parts for Option<T> {
    fn hash_after(&self, seed: u64) -> u64 {
        self.as_slice().hash_after(seed)
    }
}

impl<T: Parts + ?Sized> Parts for &T {
    fn hash_after(&self, seed: u64) -> u64 {
        (**self).hash_after(seed)
    }
}

impl<T: Parts + ToOwned + ?Sized> Parts for Cow<'_, T> {
    fn hash_after(&self, seed: u64) -> u64 {
        (**self).hash_after(seed)
    }
}

macro_rules! tuple {
    ($($type:ident $field:tt),+) => {
        impl<$($type: Parts),+> Parts for ($($type,)+) {
            fn hash_after(&self, seed: u64) -> u64 {
                $(let seed = self.$field.hash_after(seed);)+
                seed
            }
        }
    };
}

tuple!(A 0, B 1);
tuple!(A 0, B 1, C 2);
tuple!(A 0, B 1, C 2, D 3);
tuple!(A 0, B 1, C 2, D 3, E 4);
tuple!(A 0, B 1, C 2, D 3, E 4, F 5);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_values_are_those_of_the_specification() {
        // The test vector that xxHash publishes for no bytes.
        assert_eq!(fingerprint(""), 0x2d06_8005_38d3_94c2);
        let parts: [&[u8]; 5] = [
            b"id",
            &[1, 0, 0, 0, 0, 0, 0, 0],
            &[2, 1, 0, 0, 0, 0, 0, 0],
            &[7, 0, 0, 0, 0, 0, 0, 0],
            &[0; 8],
        ];
        let expected = parts.iter().fold(0, |seed, part| xxh3_64_with_seed(part, seed));
        let time = Time::from_timestamp(258, 7).unwrap();
        assert_eq!(fingerprint(("id", Some(time), None::<u32>)), expected);
        assert_ne!(fingerprint(("ab", "c")), fingerprint(("a", "bc")));
    }
}
