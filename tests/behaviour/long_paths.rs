//! No length of path overflows the stack.

use crate::engines::on_each_engine;
use crate::support::import_chain;

#[test]
fn a_long_path_is_walked_on_a_small_stack() {
    // Even the shorter path leaves less than six bytes of stack for each entry.
    let length = if std::env::var("STRESS").is_ok_and(|run| run == "full") { 1_000_000 } else { 50_000 };
    on_each_engine(|store| {
        let session = import_chain(store, length);
        let walk = move || session.path_to_root(Some(&length.to_string().as_str().into())).unwrap().len();
        let walked = std::thread::Builder::new().stack_size(256 << 10).spawn(walk).unwrap().join().unwrap();
        assert_eq!(walked as u64, u64::from(length));
    });
}
