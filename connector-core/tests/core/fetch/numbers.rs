//! Where numbered pages begin and end.

use axum::response::Response;
use serde_json::{Value, json};

use super::listing::{Listing, by_page};
use super::rig::*;

fn unstated() -> Value {
    json!({ "kind": "page", "param": "page" })
}

/// The page of two at this index.
fn nth(rows: &[Value], index: usize) -> Response {
    ok(json!(rows.chunks(2).nth(index).unwrap_or_default()))
}

#[tokio::test]
async fn the_first_page_is_found_whatever_the_source_makes_of_page_zero() {
    type Pager = fn(&[Value], Option<usize>) -> Response;
    let from_zero: Pager = |rows, page| nth(rows, page.unwrap_or(0));
    let clamps: Pager = |rows, page| nth(rows, page.unwrap_or(1).saturating_sub(1));
    let gives_nothing: Pager = |rows, page| nth(rows, page.unwrap_or(1).wrapping_sub(1));
    let gives_the_last: Pager =
        |rows, page| nth(rows, page.unwrap_or(1).checked_sub(1).unwrap_or((rows.len() - 1) / 2));
    let crashes: Pager =
        |rows, page| page.unwrap_or(1).checked_sub(1).map_or_else(|| reply(500, ""), |it| nth(rows, it));
    let insists: Pager =
        |rows, page| page.unwrap_or(0).checked_sub(1).map_or_else(|| reply(400, ""), |it| nth(rows, it));
    for (which, pager) in [from_zero, clamps, gives_nothing, gives_the_last, crashes, insists].into_iter().enumerate() {
        for ascending in [false, true] {
            let rig = Rig::new().await;
            let people = Listing::hourly(7);
            let source = rig.source(move |asked, _| pager(&people.matching(asked), number(asked, "page"))).await;
            rig.read(&source, json!({ "paging": unstated(), "cursor": by_time(json!({ "ascending": ascending })) }))
                .await;
            rig.complete().await;
            assert_eq!(rig.delivered_set().await, "ABCDEFG", "{which} {ascending}");
        }
    }
}

#[tokio::test]
async fn a_passing_failure_of_page_zero_is_no_refusal() {
    for status in [404, 500] {
        let rig = Rig::new().await;
        let people = Listing::hourly(5);
        let answer = move |asked: &Asked| nth(&people.matching(asked), number(asked, "page").unwrap_or(0));
        let source = rig
            .source(move |asked, count| if matches!(count, 1 | 3) { reply(status, "") } else { answer(asked) })
            .await;
        rig.read(&source, json!({ "paging": unstated() })).await;
        assert!(rig.failure().await.contains("`paging.first`"));
        rig.complete().await;
        assert_eq!(rig.delivered_set().await, "ABCDE");
    }
}

#[tokio::test]
async fn a_passing_failure_while_a_source_has_one_page_does_not_cost_it_page_zero_later() {
    for (status, failing) in [(404, [3, 3]), (500, [1, 3])] {
        let rig = Rig::new().await;
        let people = Listing::hourly(2);
        let served = people.clone();
        let source = rig
            .source(move |asked, count| {
                let rows = served.matching(asked);
                let page = number(asked, "page").unwrap_or(0).min((rows.len() - 1) / 2);
                if failing.contains(&count) { reply(status, "") } else { nth(&rows, page) }
            })
            .await;
        rig.read(&source, json!({ "paging": unstated() })).await;
        rig.fetch().await;
        ["X", "Y", "Z"].into_iter().for_each(|id| people.put(id, "00:30:00"));
        rig.complete().await;
        assert_eq!(rig.delivered_set().await, "ABXYZ", "{status}");
    }
}

#[tokio::test]
async fn a_source_that_refuses_page_zero_is_asked_for_it_in_one_run_only() {
    let rig = Rig::new().await;
    let people = Listing::hourly(1);
    let source = rig
        .source(move |asked, _| if number(asked, "page") == Some(0) { reply(400, "") } else { ok(people.page(asked)) })
        .await;
    rig.read(&source, json!({ "paging": with(unstated(), json!({ "size_param": "limit" })) })).await;
    for _ in 0..2 {
        rig.complete().await;
        assert_eq!(sent(&source, "page").iter().filter(|page| *page == "0").count(), 2);
    }
}

#[tokio::test]
async fn a_404_is_the_end_only_past_the_last_page() {
    type Hiccup = fn(usize, usize) -> bool;
    let once_in_the_middle: Hiccup = |_, count| count == 2;
    let once_on_the_last: Hiccup = |_, count| count == 4;
    let for_a_while: Hiccup = |_, count| (2..=3).contains(&count);
    let for_good: Hiccup = |page, _| page == 2;
    for (hiccup, is_whole) in
        [(once_in_the_middle, true), (once_on_the_last, true), (for_a_while, false), (for_good, false)]
    {
        let rig = Rig::new().await;
        let people = Listing::hourly(5);
        let source = rig
            .source(move |asked, count| match people.page(asked) {
                rows if rows == json!([]) || hiccup(number(asked, "page").unwrap(), count) => reply(404, ""),
                rows => ok(rows),
            })
            .await;
        rig.read(&source, json!({ "paging": by_page(2) })).await;
        if is_whole {
            rig.complete().await;
            assert_eq!(rig.delivered_set().await, "ABCDE");
        } else {
            assert!(rig.failure().await.contains("404"));
        }
    }
}

#[tokio::test]
async fn a_deletion_that_makes_a_passing_404_true_hides_no_row() {
    let rig = Rig::new().await;
    let people = Listing::hourly(3);
    let source = rig
        .source(move |asked, count| {
            if count == 4 {
                people.remove("A");
            }
            Some(people.page(asked)).filter(|rows| *rows != json!([]) && count != 2).map_or_else(|| reply(404, ""), ok)
        })
        .await;
    rig.read(&source, json!({ "paging": by_page(2) })).await;
    rig.complete().await;
    assert_eq!(rig.delivered_set().await, "ABC");
}

#[tokio::test]
async fn a_deletion_and_then_an_insertion_hide_no_row_between_two_pages() {
    let rig = Rig::new().await;
    let people = Listing::hourly(9);
    let source = rig
        .source(move |asked, count| {
            match count {
                2 => people.remove("A"),
                3 => people.put("A", "00:30:00"),
                _ => {}
            }
            ok(people.page(asked))
        })
        .await;
    rig.read(&source, json!({ "paging": by_page(3) })).await;
    rig.complete().await;
    assert_eq!(rig.delivered_set().await, "ABCDEFGHI");
}

#[tokio::test]
async fn a_source_that_gives_its_last_page_for_any_wrong_number_is_read_whole() {
    for paging in [unstated(), with(unstated(), json!({ "more_path": "has_next" }))] {
        let rig = Rig::new().await;
        let source = rig
            .source(|asked, _| {
                let page = number(asked, "page").filter(|page| (1..=3).contains(page)).unwrap_or(3);
                ok(json!({ "rows": [{ "id": page * 2 - 1 }, { "id": page * 2 }], "has_next": page < 3 }))
            })
            .await;
        rig.read(&source, json!({ "records_path": "rows", "paging": paging })).await;
        rig.complete().await;
        assert_eq!(rig.delivered_set().await, "123456");
    }
}
