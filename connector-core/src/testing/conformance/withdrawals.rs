use super::support::*;
use crate::model::{Arrival, Cause, Parents, PayloadId, Roster, State};
use crate::store::{Intake, RecordQuery};

/// One version of a parent, with each member's id and content.
fn listing(parent: i64, members: &[(&str, &str)]) -> Intake {
    let ids = members.iter().map(|(id, _)| (*id).to_owned()).collect();
    let roster = Roster { members: ids, ..Roster::new(parent, Cause::Removed.into()) };
    let mut arrivals = Vec::from_iter(members.iter().map(|(id, content)| arrival(id, content)));
    arrivals.iter_mut().for_each(|member| member.traits.parent = Some(parent));
    Intake { parents: Parents { rosters: vec![roster], ..Parents::default() }, ..intake(ONE, arrivals) }
}

pub async fn a_withdrawal_is_counted_and_marks_the_unsettled_records_of_its_id(store: Subject) {
    store.push([arrival("a", "1"), arrival("a", "2"), arrival("b", "1")]).await;
    store.move_all(&[1], to(State::Delivered)).await;
    let receipt = store.push(["a", "unknown"].map(|id| Arrival::withdrawal(id.into(), Cause::Missing.into()))).await;
    assert_eq!((receipt.records, receipt.withdrawals), (2, 1));
    assert_eq!((store.payload(2).await.receipt, store.ledger(ONE).await.payloads), (receipt, 2));
    for number in 1..=4 {
        let record = store.record(number).await;
        assert_eq!((record.withdrawn_since, record.is_withdrawal()), (number == 2, number == 4), "{number}");
    }
}

pub async fn a_member_that_its_parent_no_longer_lists_is_withdrawn_once(store: Subject) {
    store.accept(listing(7, &[("a", "1"), ("b", "1")])).await;
    store.accept(Intake { pipeline: TWO, ..listing(7, &[]) }).await;
    for new in [1, 0] {
        let receipt = store.accept(listing(7, &[("a", "1")])).await;
        assert_eq!((receipt.records, receipt.duplicates, receipt.withdrawals), (new, 1, new));
    }
    let removal = store.record(3).await;
    assert_eq!((removal.is_withdrawal(), removal.external_id.as_deref()), (true, Some("b")));
    assert_eq!((store.ledger(ONE).await.received, store.ledger(TWO).await.received), (5, 0));
}

pub async fn a_member_that_another_parent_lists_is_brought_back_as_that_one_has_it(store: Subject) {
    let receipts =
        store.write(accepting([listing(7, &[("a", "1")]), listing(8, &[("a", "2")]), listing(8, &[])])).await;
    assert_eq!((receipts[2].records, receipts[2].withdrawals), (2, 0));
    let [first, removal, restored] = [store.record(1).await, store.record(3).await, store.record(4).await];
    assert_eq!((removal.state, restored.state, restored.replay_of), (State::Superseded, State::Waiting, Some(id(1))));
    assert_eq!((restored.original, restored.traits), (first.original, first.traits));
    assert_eq!(store.accept(listing(7, &[])).await.withdrawals, 1);
    store.ledger(ONE).await;
}

pub async fn records_are_found_by_the_last_payload_that_said_them(store: Subject) {
    store.push(people(0..3)).await;
    store.push(people([1, 3])).await;
    let said_since = Some(PayloadId::new(ONE, 2));
    assert_eq!(store.page(RecordQuery { said_since, ..RecordQuery::new(in_one(), PLENTY) }).await, [2, 4]);
}
