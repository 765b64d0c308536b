//! A scope, through the Rust API.

use pi_session_sqlite::{
    DeleteOptions, ErrorKind, ForkOptions, ListOptions, MetadataFilter, NewSession, PruneOptions, Scope,
    SessionStorage, Store,
};

use crate::engines::on_each_engine;
use crate::support::said;

/// The scope of a user, with one chat that has the user's name for an id.
fn with_chat(store: &Store, user: &str) -> Scope {
    let scope = store.scope(&MetadataFilter::parse(&format!(r#"{{"user":"{user}"}}"#)).unwrap()).unwrap();
    let chat = NewSession { cwd: "/a".into(), id: Some(user.into()), ..NewSession::default() };
    scope.create(&chat).unwrap().append_entry(&said(0, "Hello")).unwrap();
    scope
}

fn listed(scope: &Scope) -> Vec<String> {
    let summaries = scope.list(&ListOptions::default()).unwrap();
    summaries.iter().map(|summary| summary.metadata.id.to_string()).collect()
}

#[test]
fn a_scope_reaches_its_own_sessions_and_their_forks_only() {
    on_each_engine(|store| {
        let (ada, bob) = (with_chat(store, "ada"), with_chat(store, "bob"));
        let fork = ForkOptions { id: Some("fork".into()), ..ForkOptions::default() };
        assert_eq!(ada.session(&"bob".into()).unwrap_err().kind(), ErrorKind::NotFound);
        assert_eq!(ada.fork(&"bob".into(), &fork).unwrap_err().kind(), ErrorKind::NotFound);
        assert_eq!(
            ada.delete(&"bob".into(), &DeleteOptions::default()).unwrap_err().kind(),
            ErrorKind::NotFound
        );

        ada.fork(&"ada".into(), &fork).unwrap();
        assert_eq!(listed(&ada), ["fork", "ada"]);
        assert_eq!(ada.prune(&PruneOptions::default()).unwrap().len(), 2);
        assert_eq!(listed(&ada), [""; 0]);
        assert_eq!(listed(&bob), ["bob"]);
    });
}
