//! No length of path overflows the stack.
#![allow(clippy::unwrap_used)]

pub mod support;

use support::{import_chain, open};

#[test]
fn a_path_of_a_million_entries_is_walked_on_a_small_stack() {
    let session = import_chain(&open(":memory:"), 1_000_000);
    let walk = move || session.path_to_root(Some(&"1000000".into())).unwrap().len();
    assert_eq!(
        std::thread::Builder::new().stack_size(256 << 10).spawn(walk).unwrap().join().unwrap(),
        1_000_000
    );
}
