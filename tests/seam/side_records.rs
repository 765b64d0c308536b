//! What a session has beside its entries: deltas and items.

use super::family::user;
use super::subjects::on_each_engine;
use crate::base::{ErrorKind, Result};
use crate::engine::*;
use crate::model::{Delta, DeltaBatch, DeltaKind, Item, ItemChange, ItemQuery, ItemRange, Transition};

#[test]
fn deltas_are_stored_only_for_an_open_run_at_its_edition_and_go_with_a_change_that_clears_them() {
    on_each_engine(|subject| {
        let [a, _] = subject.family();
        let mut session = subject.store.session(&a.id).unwrap();
        session.journal().record(&[Transition::StartRun { run_id: "run".into() }]).unwrap();
        let opened = subject.engine.open(&a.id, WaitPolicy::Full).unwrap().unwrap();
        let (tag, delta) = (opened.record.tag(), |text: &str| Delta {
            kind: DeltaKind::Text,
            index: 0,
            text: text.into(),
            tool_name: None,
        });
        let batch = |run: &str, edition, first, text| DeltaBatch {
            key: a.key,
            run_id: run.into(),
            edition,
            first,
            deltas: vec![delta(text)],
        };
        let batches = [
            batch("run", 0, 0, "one"),
            batch("run", 0, 1, "two"),
            batch("other", 0, 2, "no"),
            batch("run", 7, 3, "no"),
        ];
        (0..2).for_each(|_| subject.engine.add_deltas(&batches).unwrap());
        let news = |wanted: &[(SessionTag, u32)]| -> Vec<_> {
            let all = subject.engine.news(wanted, true).unwrap().into_iter();
            all.map(|news| news.map(|news| (news.count, news.is_cut_off, news.deltas))).collect()
        };
        let reborn = SessionTag { created: tag.created + 1, ..tag };
        assert_eq!(news(&[(reborn, 0), (tag, 1)]), [None, Some((3, false, vec![(1, delta("two"))]))]);

        drop(session);
        opened
            .access
            .write(WaitPolicy::Full, Commit::Synced, &mut |_| {
                Ok(Change { clears_deltas: true, ..Change::default() })
            })
            .unwrap();
        assert_eq!(news(&[(tag, 0)]), [Some((3, true, Vec::new()))]);
        let runs = subject.engine.runs(&[(a.key, "other".into()), (a.key, "run".into())]).unwrap();
        assert_eq!(runs.iter().map(Option::is_some).collect::<Vec<_>>(), [false, true]);
    });
}

#[test]
fn items_are_found_by_key_and_in_order_and_removals_come_first() {
    on_each_engine(|subject| {
        let [own, other] = subject
            .family()
            .map(|session| subject.engine.open(&session.id, WaitPolicy::Full).unwrap().unwrap().access);
        let range = |first, last| ItemRange { bucket: "a".into(), first, last };
        let write = |removals, keys: &[(&str, i64)]| {
            let item =
                |&(bucket, number): &(&str, i64)| Item { bucket: bucket.into(), number, value: user(bucket) };
            let items = ItemChange { removals, puts: keys.iter().map(item).collect() };
            let mut change = |_: &mut dyn Snapshot| {
                Ok(Change { items: Some(std::borrow::Cow::Borrowed(&items)), ..Change::default() })
            };
            own.write(WaitPolicy::Full, Commit::Synced, &mut change).unwrap();
        };
        let found = |access: &dyn SessionAccess, query: ItemQuery| -> Result<String> {
            let mut items = Vec::new();
            access.read(WaitPolicy::Full, Reach::Seen, &mut |snapshot| {
                snapshot.items(&query).map(|all| items = all)
            })?;
            assert!(items.iter().all(|item| item.value == user(&item.bucket)));
            Ok(items
                .iter()
                .map(|item| format!("{}{}", item.bucket, item.number))
                .collect::<Vec<_>>()
                .join(" "))
        };
        write(vec![], &[("a", 10), ("a", 2), ("a", 3), ("a", 4), ("B", 1), ("a b", 1)]);
        write(vec![range(2, 4)], &[("a", 3), ("a", 1)]);
        let within = |is_descending| ItemQuery::Within { range: range(1, 10), is_descending, limit: 2 };
        let keys = vec![("a".into(), 10), ("a".into(), 2), ("B".into(), 1)];
        let queries = [ItemQuery::page_after(None), within(false), within(true), ItemQuery::At { keys }];
        let answers = queries.map(|query| found(&*own, query).unwrap());
        assert_eq!(answers, ["B1 a1 a3 a10 a b1", "a1 a3", "a10 a3", "a10 B1"]);
        assert_eq!(found(&*other, ItemQuery::page_after(None)).unwrap(), "");
        subject.damage(["items"; 2], "value = 'nonsense' WHERE number = 3");
        assert_eq!(found(&*own, within(true)).unwrap_err().kind(), ErrorKind::Corrupt);
    });
}
