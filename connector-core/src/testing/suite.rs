//! What the conformance suites share.

use crate::Json;

/// Every record that a suite makes has an id that starts so, by which it is found in any format.
const MARK: &str = "conformance-";
const DIGITS: usize = 5;

pub(super) fn id(number: usize) -> String {
    format!("{MARK}{number:0DIGITS$}")
}

pub(super) fn record(id: &str) -> Json {
    Json::from_valid(format!(r#"{{"id":"{id}"}}"#))
}

/// The numbers of the records that are in these bytes.
pub(super) fn numbers_in(bytes: &[u8]) -> impl Iterator<Item = usize> {
    let digits = memchr::memmem::find_iter(bytes, MARK).filter_map(|at| bytes.get(at + MARK.len()..)?.get(..DIGITS));
    digits.filter_map(|digits| str::from_utf8(digits).ok()?.parse().ok())
}

/// Runs one case on a runtime of its own, with what `set_up` gives.
pub fn run<T>(set_up: impl Future<Output = T>, case: impl AsyncFnOnce(T)) {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().expect("a runtime starts");
    runtime.block_on(async { case(set_up.await).await });
}

/// Defines a test for each case of a module. The input is any attributes for them, and then the future to set up.
#[doc(hidden)]
#[macro_export]
macro_rules! conformance_suite {
    (@case $module:ident $case:ident [$($attribute:tt)*] $set_up:expr) => {
        #[test]
        $($attribute)*
        fn $case() {
            $crate::testing::suite::run($set_up, $crate::testing::$module::$case);
        }
    };
    ($module:ident $cases:tt [$($seen:tt)*] #[$attribute:meta] $($rest:tt)*) => {
        $crate::conformance_suite!($module $cases [$($seen)* #[$attribute]] $($rest)*);
    };
    ($module:ident [$($case:ident)*] $attributes:tt $set_up:expr $(,)?) => {
        $($crate::conformance_suite!(@case $module $case $attributes $set_up);)*
    };
}
