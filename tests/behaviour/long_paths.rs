//! No length of path overflows the stack.

use crate::engines::on_each_engine;
use crate::support::import_chain;

#[test]
fn a_path_of_a_million_entries_is_walked_on_a_small_stack() {
    on_each_engine(|store| {
        let session = import_chain(store, 1_000_000);
        let walk = move || session.path_to_root(Some(&"1000000".into())).unwrap().len();
        assert_eq!(
            std::thread::Builder::new().stack_size(256 << 10).spawn(walk).unwrap().join().unwrap(),
            1_000_000
        );
    });
}
