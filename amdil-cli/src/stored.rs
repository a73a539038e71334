//! The scalars of kernels, as the command line spells them and NumPy keeps them.

use std::fmt::Debug;
use std::str::FromStr;

use amdil_runtime::{bf16, f8e4m3, f8e5m2, f16};
use npyz::{AutoSerialize, Deserialize};

pub trait Stored: amdil_runtime::Scalar + FromStr + Debug {
    /// The type that NumPy keeps it as.
    type Npy: Deserialize + AutoSerialize;

    /// NumPy's name for that type.
    const NUMPY_NAME: &str;

    fn from_npy(value: Self::Npy) -> Self;
    fn to_npy(self) -> Self::Npy;

    fn is_infinite(self) -> bool {
        false
    }
}

/// For the types that NumPy has too. Any `$more` goes into the `impl`.
macro_rules! stored_as_it_is {
    ($ty:ty, $numpy_name:literal $(, $more:item)?) => {
        impl Stored for $ty {
            type Npy = $ty;

            const NUMPY_NAME: &str = $numpy_name;

            fn from_npy(value: $ty) -> $ty {
                value
            }

            fn to_npy(self) -> $ty {
                self
            }

            $($more)?
        }
    };
}

macro_rules! stored_float {
    ($ty:ty, $numpy_name:literal) => {
        stored_as_it_is! {
            $ty, $numpy_name,
            fn is_infinite(self) -> bool {
                <$ty>::is_infinite(self)
            }
        }
    };
}

stored_as_it_is!(u8, "uint8");
stored_as_it_is!(i8, "int8");
stored_as_it_is!(u16, "uint16");
stored_as_it_is!(i16, "int16");
stored_as_it_is!(u32, "uint32");
stored_as_it_is!(i32, "int32");
stored_as_it_is!(u64, "uint64");
stored_as_it_is!(i64, "int64");
stored_as_it_is!(bool, "bool");
stored_float!(f16, "float16");
stored_float!(f32, "float32");
stored_float!(f64, "float64");

/// NumPy has no `bf16`, so its bits stand for it.
impl Stored for bf16 {
    type Npy = u16;

    const NUMPY_NAME: &str = "uint16";

    fn from_npy(bits: u16) -> bf16 {
        bf16::from_bits(bits)
    }

    fn to_npy(self) -> u16 {
        self.to_bits()
    }

    fn is_infinite(self) -> bool {
        bf16::is_infinite(self)
    }
}

/// NumPy has none of these either, so they are kept as their bits.
macro_rules! stored_quarter {
    ($ty:ty) => {
        impl Stored for $ty {
            type Npy = u8;

            const NUMPY_NAME: &str = "uint8";

            fn from_npy(bits: u8) -> $ty {
                <$ty>::from_bits(bits)
            }

            fn to_npy(self) -> u8 {
                self.to_bits()
            }
        }
    };
}

stored_quarter!(f8e4m3);
stored_quarter!(f8e5m2);
