//! Makes SQLite's file locks hold against the rest of this process.
//!
//! SQLite takes POSIX locks, which belong to the process. A second copy of SQLite in it (`node:sqlite`,
//! better-sqlite3, this package installed twice) does not see them, and closing any descriptor of the file drops
//! them all. The open file description (OFD) locks of Linux and macOS belong to one descriptor, and conflict with
//! POSIX locks even within a process. So SQLite's `open`, `fcntl` and `close` are replaced with ones that use those.
//!
//! That applies to every database of this copy of SQLite, which in a Rust program includes the host's own.

mod descriptor;
mod hooks;
mod locked_file;
mod system;

pub(crate) use hooks::install;
