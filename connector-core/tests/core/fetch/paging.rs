//! The ways through a `rest` source.

use connector_core::ErrorKind;
use connector_core::engine::RunOutcome;
use serde_json::{Value, json};

use super::cases::by_token;
use super::listing::{Listing, by_offset, by_page, yesterday};
use super::rig::*;

/// Three pages of one row, each of which leads on in every way.
async fn chain(rig: &Rig, link: fn(usize) -> String) -> Peer {
    rig.source(move |asked, _| {
        let page = number(asked, "token").unwrap_or(1);
        let next = (page < 3).then_some(page + 1);
        let response = ok(json!({ "rows": [{ "id": page }], "next": next, "link": next.map(link) }));
        let forward =
            next.map(|next| format!(r#", <{}>; title="on"; rel="next last""#, link(next))).unwrap_or_default();
        with_header(response, "link", &format!(r#"</people?a=1,2>; rel="first"{forward}"#))
    })
    .await
}

#[tokio::test]
async fn every_way_of_pointing_at_the_next_page_is_followed() {
    for paging in [json!({ "kind": "next_url", "path": "$.link" }), json!({ "kind": "link_header" }), by_token()] {
        let rig = Rig::new().await;
        let source = chain(&rig, |page| format!("?token={page}")).await;
        rig.read(&source, json!({ "records_path": "rows", "paging": paging })).await;
        assert_eq!(rig.complete().await.pages, 3);
        assert_eq!(rig.delivered_ids().await, "1 2 3");
    }
}

#[tokio::test]
async fn a_link_to_an_inner_host_is_followed_at_the_source_itself() {
    let rig = Rig::new().await;
    let source = chain(&rig, |page| format!("http://inner.invalid:8080/people?token={page}")).await;
    rig.read(&source, json!({ "records_path": "rows", "paging": { "kind": "next_url", "path": "link" } })).await;
    rig.complete().await;
    assert_eq!(rig.delivered_ids().await, "1 2 3");
}

#[tokio::test]
async fn rows_that_are_deleted_between_pages_hide_no_others() {
    for paging in [by_offset(3), by_page(3)] {
        let rig = Rig::new().await;
        let people = Listing::hourly(12);
        let source = rig
            .source(move |asked, nth| {
                if nth == 4 {
                    ["A", "B", "C"].iter().for_each(|id| people.remove(id));
                }
                ok(people.page(asked))
            })
            .await;
        rig.read(&source, json!({ "paging": paging })).await;
        rig.complete().await;
        let mut ids: Vec<char> = rig.delivered_ids().await.replace(' ', "").chars().collect();
        ids.sort_unstable();
        assert_eq!(String::from_iter(ids), "ABCDEFGHIJKL", "{paging}");
    }
}

#[tokio::test]
async fn a_row_that_an_edit_moves_does_not_mark_the_place_where_it_was() {
    for paging in [by_offset(3), by_page(3)] {
        let rig = Rig::new().await;
        let people = Listing::hourly(6);
        let source = rig
            .source(move |asked, nth| {
                if nth == 2 {
                    ["A", "B"].iter().for_each(|id| people.remove(id));
                    people.put("C", "05:30:00");
                }
                ok(people.page(asked))
            })
            .await;
        rig.read(&source, json!({ "paging": paging })).await;
        rig.complete().await;
        assert_eq!(rig.delivered_set().await, "ABCDEF", "{paging}");
    }
}

#[tokio::test]
async fn an_ascending_source_is_asked_again_from_the_last_value_and_paged_within_a_tie() {
    let rig = Rig::new().await;
    let people = Listing::hourly(2);
    ["C", "D", "E", "F"].iter().for_each(|id| people.put(id, "03:00:00"));
    people.put("G", "04:00:00");
    let source = people.serve(&rig).await;
    rig.read(&source, json!({ "paging": by_offset(3), "cursor": by_time(json!({ "ascending": true })) })).await;
    rig.complete().await;
    assert_eq!(rig.delivered_ids().await, "A B C D E F G");
    assert_eq!(sent(&source, "since")[..3], ["-".to_owned(), yesterday("03:00:00"), yesterday("03:00:00")]);
    assert_eq!(sent(&source, "offset")[..3], ["0", "0", "2"]);
}

#[tokio::test]
async fn a_source_that_is_wrongly_called_ascending_moves_no_position() {
    let rig = Rig::new().await;
    let newest_first = json!([{ "id": "B", "at": yesterday("02:00:00") }, { "id": "A", "at": yesterday("01:00:00") }]);
    let source = rig.source(move |_, _| ok(&newest_first)).await;
    rig.read(&source, json!({ "cursor": by_time(json!({ "ascending": true })) })).await;
    assert!(rig.failure().await.contains("remove `ascending`"));
}

#[tokio::test]
async fn paging_that_repeats_itself_stops_with_a_reason() {
    let pagings = [json!({ "kind": "next_url", "path": "link" }), by_token(), by_offset(2), by_page(2)];
    for paging in pagings {
        let rig = Rig::new().await;
        let page =
            |nth| json!({ "rows": [{ "id": 1 }, { "id": 2 }], "next": nth % 3, "link": format!("?p={}", nth % 3) });
        let source = rig.source(move |_, nth| ok(page(nth))).await;
        rig.read(&source, json!({ "records_path": "rows", "paging": paging })).await;
        assert!(rig.failure().await.contains("the paging repeats itself"), "{paging}");
        assert_eq!(rig.delivered_ids().await, "1 2");
    }
}

#[tokio::test]
async fn a_post_carries_the_cursor_and_the_paging_in_its_body() {
    let rig = Rig::new().await;
    let source =
        rig.source(|_, nth| ok(json!({ "rows": [{ "id": nth + 6 }], "next": (nth == 1).then_some("t\"2") }))).await;
    let cursor = json!({ "kind": "sequence", "path": "id", "param": "filter.from", "start": 7, "overlap": 1 });
    let transport = json!({
        "method": "POST", "params_in": "body", "body": { "filter": { "district": "north" } },
        "records_path": "rows", "cursor": cursor, "paging": by_token(),
    });
    rig.read(&source, transport).await;
    rig.complete().await;
    rig.complete().await;
    rig.complete().await;
    let bodies: Vec<Value> = source.asked("/people").iter().map(|it| serde_json::from_str(&it.body).unwrap()).collect();
    let from = |from| json!({ "filter": { "district": "north", "from": from } });
    assert_eq!(bodies, [from(7), with(from(7), json!({ "token": "t\"2" })), from(7), from(8)]);
}

#[tokio::test]
async fn an_opaque_cursor_is_a_token_or_a_whole_link() {
    for cursor in [json!({ "path": "mark", "param": "delta" }), json!({ "path": "$['@odata.deltaLink']" })] {
        let rig = Rig::new().await;
        let page = |nth| json!({ "rows": [{ "id": nth }], "mark": format!("m{nth}"), "@odata.deltaLink": format!("?delta=m{nth}") });
        let source = rig.source(move |_, nth| ok(page(nth))).await;
        rig.read(&source, json!({ "records_path": "rows", "cursor": with(cursor, json!({ "kind": "opaque" })) })).await;
        for _ in 0..3 {
            rig.complete().await;
        }
        assert_eq!(sent(&source, "delta"), ["-", "m1", "m2"]);
    }
}

#[tokio::test]
async fn a_time_just_ahead_moves_the_position_no_further_than_the_clock_of_the_source() {
    let rig = Rig::new().await;
    let page = json!([{ "id": "A", "at": "2027-01-15T06:02:00Z" }]);
    let source = rig.source(move |_, _| with_header(ok(&page), "date", "Fri, 15 Jan 2027 06:00:00 GMT")).await;
    rig.read(&source, json!({ "cursor": by_time(json!({})) })).await;
    assert_eq!(rig.complete().await.position_after.unwrap(), "2027-01-15T06:00:00Z");
}

#[tokio::test]
async fn a_run_at_its_page_limit_is_continued_with_its_first_window() {
    let rig = Rig::new().await;
    let people = Listing::hourly(5);
    let source = people.serve(&rig).await;
    let cursor = by_time(json!({ "start": "2027-01-01" }));
    rig.read(&source, json!({ "paging": by_offset(3), "cursor": cursor, "max_pages": 2 })).await;
    let first = rig.fetch().await;
    assert_eq!((first.outcome, first.pages, &first.position_after), (RunOutcome::Partial, 2, &None));
    let second = rig.complete().await;
    assert_eq!((second.window, second.position_after), (first.window, Some(yesterday("05:00:00"))));
    assert_eq!(sent(&source, "offset"), ["0", "2", "4", "5"]);
}

#[tokio::test]
async fn a_continuation_that_the_source_refuses_starts_its_window_again() {
    let rig = Rig::new().await;
    let source = rig
        .source(|asked, nth| match param(asked, "token").as_deref() {
            None => ok(json!({ "rows": [{ "id": "A" }], "next": format!("made-{nth}") })),
            Some("made-1") => reply(410, ""),
            Some(_) => ok(json!({ "rows": [{ "id": "B" }] })),
        })
        .await;
    rig.read(&source, json!({ "records_path": "rows", "paging": by_token(), "max_pages": 1 })).await;
    assert_eq!([rig.fetch().await.outcome, rig.fetch().await.outcome], [RunOutcome::Partial; 2]);
    rig.complete().await;
    assert_eq!(sent(&source, "token"), ["-", "made-1", "-", "made-3"]);
    assert_eq!(rig.delivered_ids().await, "A B");
}

#[tokio::test]
async fn a_source_may_answer_with_a_table() {
    let rig = Rig::new().await;
    let source = rig.source(|_, _| with_header(ok("id,size\n007,3\n"), "content-type", "text/csv")).await;
    rig.read(&source, json!({})).await;
    rig.complete().await;
    assert_eq!(rig.delivered().await, [json!({ "id": "007", "size": "3" })]);
}

#[tokio::test]
async fn wrong_settings_are_refused_by_their_key() {
    let rig = Rig::new().await;
    let source = Peer::accepting().await;
    let wrong = [
        (json!({ "cursor": by_time(json!({ "zone": "Africa/Nairob" })) }), "cursor.zone"),
        (json!({ "cursor": by_time(json!({ "write_format": "YYYY-MM-DD" })) }), "cursor.write_format"),
        (json!({ "cursor": by_time(json!({ "template": "ge" })) }), "cursor.template"),
        (json!({ "cursor": by_time(json!({ "start": "soon" })) }), "cursor.start"),
        (json!({ "cursor": by_time(json!({ "kind": "sequence" })) }), "cursor.overlap"),
        (json!({ "paging": by_page(0) }), "paging.size"),
        (json!({ "body": {} }), "method"),
        (json!({ "headers": { "Authorization": "Bearer x" } }), "headers.Authorization"),
    ];
    for (transport, key) in wrong {
        let error = rig.connector.apply(spec(rest(&source, transport))).await.unwrap_err();
        assert_eq!((error.kind(), &error.problems()[0].key), (ErrorKind::Settings, &format!("transport.{key}")));
    }
}
