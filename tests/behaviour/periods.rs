//! A period that ends before it starts is a mistake, and not an empty answer.

use std::ops::ControlFlow::Continue;

use pi_session_sqlite::{ErrorKind, SearchOptions, SessionSearchOptions, UsageOptions};

use crate::engines::on_each_engine;

#[test]
fn a_reversed_period_is_refused_with_both_ends() {
    on_each_engine(|store| {
        let (since, until) = (Some(86_400_000), Some(0));
        let days = |first: &str, last: &str| {
            let options = UsageOptions {
                first_day: Some(first.into()),
                last_day: Some(last.into()),
                ..Default::default()
            };
            store.usage(&options, &mut |_| Continue(()))
        };
        let (entries, sessions) = (
            SearchOptions { since, until, ..Default::default() },
            SessionSearchOptions { since, until, ..Default::default() },
        );
        for error in [
            store
                .usage(&UsageOptions { since, until, ..Default::default() }, &mut |_| Continue(()))
                .unwrap_err(),
            days("1970-01-02", "1970-01-01").unwrap_err(),
            store.search("tea", &entries, &mut |_| Continue(())).unwrap_err(),
            store.search_sessions("tea", &sessions, &mut |_| Continue(())).unwrap_err(),
        ] {
            assert_eq!(error.kind(), ErrorKind::InvalidArgument);
            assert!(
                ["1970-01-02", "1970-01-01"].iter().all(|end| error.to_string().contains(end)),
                "{error}"
            );
        }
        assert!(days("1970-01-01", "1970-01-01").is_ok());
    });
}
