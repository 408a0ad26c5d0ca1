//! What is, and is not, the end of a `rest` source.

use connector_core::engine::RunOutcome;
use serde_json::{Value, json};

use super::cases::by_token;
use super::listing::{Listing, by_offset, by_page};
use super::rig::*;

/// The error, if any, of one run on a source that gives only this reply.
async fn error_of(
    status: u16,
    header: Option<(&'static str, &'static str)>,
    page: Value,
    more: Value,
) -> Option<String> {
    let rig = Rig::new().await;
    let answer = move || header.iter().fold(reply(status, &page), |it, (name, value)| with_header(it, name, value));
    let source = rig.source(move |_, _| answer()).await;
    rig.read(&source, with(json!({ "records_path": "$.rows[*]" }), more)).await;
    rig.fetch().await.error
}

fn page(beside: Value) -> Value {
    with(json!({ "rows": [{ "id": "A", "next": "/B", "errors": ["late"], "total": 900 }] }), beside)
}

#[track_caller]
fn assert_names(error: Option<String>, parts: &[&str]) {
    assert!(error.as_ref().is_some_and(|error| parts.iter().all(|part| error.contains(part))), "{parts:?}: {error:?}");
}

#[tokio::test]
async fn a_page_that_plainly_has_more_fails_until_the_paging_finds_it() {
    let signs = [
        (json!({ "next": "/people?page=2" }), "`$.next`"),
        (json!({ "@odata.nextLink": "/people?s=2" }), "`$['@odata.nextLink']`"),
        (json!({ "_links": { "next": { "href": "/2" } } }), "`$._links.next`"),
        (json!({ "link": [{ "relation": "next", "url": "/2" }] }), "`$.link`"),
        (json!({ "response_metadata": { "next_cursor": "dTp" } }), "next_cursor"),
        (json!({ "pageInfo": { "hasNextPage": true } }), "hasNextPage"),
        (json!({ "meta": { "total_pages": 3 } }), "total_pages"),
        (json!({ "offset": "itrX/recY" }), "`$.offset`"),
        (json!({ "users": { "Amina": { "next": "/2" } } }), "`$.users.*.next`"),
        (json!({ "last": false }), "`$.last`"),
        (json!({ "meta": { "total_count": 40 } }), "a total of 40"),
    ];
    for (beside, sign) in signs {
        for paging in
            [Value::Null, json!({ "kind": "next_url", "path": "$.elsewhere" }), json!({ "kind": "link_header" })]
        {
            assert_names(
                error_of(200, None, page(beside.clone()), json!({ "paging": paging })).await,
                &[sign, "`paging`"],
            );
        }
    }
    let headers = [
        (200, ("link", "</2>; rel=next"), "`Link`"),
        (200, ("x-total-count", "40"), "a total of 40"),
        (206, ("content-range", "items 0-0/2"), "`Content-Range`"),
        (206, ("content-range", "0-0/*"), "206"),
    ];
    for (status, header, sign) in headers {
        let error = error_of(status, Some(header), json!([{ "id": "A" }]), json!({ "records_path": null })).await;
        assert_names(error, &[sign, "`paging`"]);
    }
}

#[tokio::test]
async fn a_last_page_is_the_end_however_it_says_so() {
    let endings = [
        json!({}),
        json!({ "next": null, "previous": "/1", "count": 1 }),
        json!({ "next": "", "has_more": false, "total_pages": 1, "errors": [], "error": null, "success": true }),
        json!({ "links": { "next": { "href": null } }, "error": { "code": 0, "message": "" }, "total": 3 }),
        json!({ "nextSyncToken": "x", "next_update": "soon", "payments": { "total": 90_000, "errors": 4 } }),
        json!({ "rows": [], "status": "rejected", "total": 0 }),
        json!({ "rows": null, "total": 0, "meta": { "tag": [{ "code": "x" }] } }),
        json!({ "rows": null, "count": 0, "link": [{ "relation": "self", "url": "/1" }] }),
    ];
    for beside in endings {
        for paging in [Value::Null, json!({ "kind": "next_url", "path": "$.next" })] {
            assert_eq!(error_of(200, None, page(beside.clone()), json!({ "paging": paging })).await, None, "{beside}");
        }
    }
    assert_eq!(error_of(206, Some(("content-range", "0-0/1")), page(json!({})), json!({})).await, None);
}

#[tokio::test]
async fn a_page_that_is_not_whole_fails_and_stores_nothing() {
    let pages = [
        (json!({ "error": "quota" }), "`$.error`"),
        (json!({ "errors": [{ "message": "Amina is locked" }] }), "`$.errors`"),
        (json!({ "detail": "Request was throttled." }), "a message"),
        (json!({ "error_description": "expired" }), "`$.error_description`"),
        (page(json!({ "_shards": { "failed": 2 } })), "`$._shards`"),
        (json!({ "status": "FAILED" }), "`$.status`"),
        (json!({ "resourceType": "OperationOutcome", "issue": [{ "severity": "error" }] }), "`$.issue`"),
        (json!({ "rows": [], "success": false }), "`$.success`"),
        (page(json!({ "errors": [{ "message": "timed out", "path": ["rows", 1] }] })), "`$.errors`"),
        (page(json!({ "timed_out": true })), "`$.timed_out`"),
        (json!({ "results": [{ "id": "A" }] }), "`records_path` finds nothing, but `$.results`"),
    ];
    for (page, sign) in pages {
        let error = error_of(200, None, page, json!({})).await;
        assert!(!format!("{error:?}").contains("Amina"));
        assert_names(error, &[sign, "`ignore_signs`"]);
    }
    assert_names(error_of(202, None, json!({ "rows": [] }), json!({})).await, &["202", "not ready"]);
    let cut = Some(("content-range", "bytes 0-9/20"));
    assert_names(error_of(206, cut, page(json!({})), json!({ "paging": by_page(1) })).await, &["`Content-Range`"]);
}

#[tokio::test]
async fn a_count_of_pages_is_met_by_the_last_of_them() {
    let rig = Rig::new().await;
    let source = rig
        .source(|asked, _| match param(asked, "at") {
            None => ok(page(json!({ "totalPages": 2, "next": "?at=b" }))),
            Some(_) => ok(json!({ "totalPages": 2, "rows": [{ "id": "B" }] })),
        })
        .await;
    rig.read(&source, json!({ "records_path": "rows", "paging": { "kind": "next_url", "path": "next" } })).await;
    assert_eq!(rig.complete().await.records, 2);
    assert_eq!(error_of(200, None, json!({ "message": "No more results." }), json!({})).await, None);
}

#[tokio::test]
async fn a_sign_that_misleads_can_be_ignored() {
    let misleading = page(json!({ "total": 500, "errors": ["old"], "next": "/later" }));
    let ignored = json!({ "ignore_signs": ["$.total", "errors", "$.next", "Link"] });
    assert_eq!(error_of(200, Some(("link", "</2>; rel=next")), misleading, ignored).await, None);
}

#[tokio::test]
async fn a_link_or_token_of_the_wrong_type_fails() {
    let link = json!({ "kind": "next_url", "path": "next" });
    let wrong =
        [(&link, json!({ "href": "/2" })), (&link, json!(2)), (&link, json!(true)), (&by_token(), json!(["a"]))];
    for (paging, next) in wrong {
        let error = error_of(200, None, page(json!({ "next": next })), json!({ "paging": paging })).await;
        assert_names(error, &["`paging.path`"]);
    }
    let cursor = json!({ "cursor": { "kind": "opaque", "path": "mark", "param": "from" } });
    assert_names(error_of(200, None, page(json!({ "mark": { "at": 1 } })), cursor).await, &["`cursor.path`"]);
}

#[tokio::test]
async fn a_flag_decides_the_end_of_a_source_that_keeps_its_token() {
    let paging = json!({ "paging": with(by_token(), json!({ "more_path": "further" })) });
    assert_eq!(error_of(200, None, page(json!({ "next": "t", "further": false })), paging.clone()).await, None);
    for beside in [json!({ "next": null, "further": true }), json!({ "next": "t", "further": {} })] {
        assert_names(error_of(200, None, page(beside), paging.clone()).await, &["`paging.more_path`"]);
    }
}

#[tokio::test]
async fn an_object_is_one_record_only_under_the_path_of_its_root() {
    let object = json!({ "id": 1, "data": { "households": [{ "id": "A" }], "tags": ["x"] }, "H7": { "notes": [] } });
    for more in [json!({}), json!({ "cursor": by_time(json!({})) })] {
        let error = error_of(200, None, object.clone(), with(more, json!({ "records_path": null }))).await;
        assert_names(error, &["`$.data.households`", "`$.*.notes`", "`records_path`"]);
    }
    assert_names(error_of(200, None, json!({ "id": 1 }), json!({ "records_path": null })).await, &["no list"]);
    assert_eq!(error_of(200, None, json!({ "id": 1, "next": "/2" }), json!({ "records_path": "$" })).await, None);
}

#[tokio::test]
async fn a_search_that_is_capped_fails_unless_it_can_be_asked_again_from_its_last_value() {
    for (paging, ascending) in [(by_offset(3), false), (by_page(3), false), (by_page(3), true), (Value::Null, true)] {
        let rig = Rig::new().await;
        let people = Listing::hourly(12);
        let source = rig
            .source(move |asked, _| {
                let all = people.matching(asked);
                ok(json!({ "total": all.len(), "rows": Listing::cut(&all[..all.len().min(6)], asked) }))
            })
            .await;
        let cursor = by_time(json!({ "ascending": ascending }));
        rig.read(&source, json!({ "records_path": "rows", "paging": paging, "cursor": cursor })).await;
        if ascending {
            rig.complete().await;
            assert_eq!(rig.delivered_set().await, "ABCDEFGHIJKL");
        } else {
            assert!(rig.failure().await.contains("a total of 12 records, and gave 6"), "{paging}");
        }
    }
}

#[tokio::test]
async fn a_page_that_our_own_filter_empties_is_not_the_end() {
    for paging in [by_offset(2), by_page(2)] {
        let rig = Rig::new().await;
        let people = Listing::hourly(9);
        let source = rig.source(move |asked, _| ok(json!({ "total": 9, "rows": people.page(asked) }))).await;
        rig.read(&source, json!({ "records_path": "$.rows[?@.id == 'A' || @.id == 'I']", "paging": paging })).await;
        rig.complete().await;
        assert_eq!(rig.delivered_ids().await, "A I");
    }
}

#[tokio::test]
async fn a_source_that_repeats_its_last_page_completes() {
    let link = json!({ "kind": "next_url", "path": "link" });
    for paging in [by_page(2), by_offset(2), by_token(), link] {
        let rig = Rig::new().await;
        let source = rig
            .source(|asked, _| {
                let start = number(asked, "page").map(|page| page * 2 - 2).or(number(asked, "offset"));
                let start = start.or(number(asked, "token")).unwrap_or(0).min(4);
                let rows = json!([{ "id": start }, { "id": start + 1 }]);
                let next = (start + 2).min(4);
                ok(json!({ "rows": rows, "next": next, "link": format!("?token={next}") }))
            })
            .await;
        rig.read(&source, json!({ "records_path": "rows", "paging": paging })).await;
        assert_eq!(rig.fetch().await.outcome, RunOutcome::Complete, "{paging}");
        assert_eq!(rig.delivered_set().await, "012345");
    }
}

#[tokio::test]
async fn a_first_page_that_repeats_is_the_end_only_if_it_is_short() {
    let rig = Rig::new().await;
    let people = Listing::hourly(5);
    let source = rig
        .source(move |asked, _| {
            let all = people.matching(asked);
            let pages = Vec::from_iter(all.chunks(2));
            ok(json!(pages[(number(asked, "page").unwrap_or(1) - 1).min(pages.len() - 1)]))
        })
        .await;
    let cursor = by_time(json!({}));
    rig.read(&source, json!({ "paging": with(by_page(2), json!({ "param": "p" })), "cursor": cursor })).await;
    for _ in 0..2 {
        assert!(rig.failure().await.contains("keeps giving its first page"));
    }
    rig.read(&source, json!({ "paging": by_page(2), "cursor": cursor })).await;
    assert_eq!([rig.complete().await.records, rig.complete().await.records], [3, 0]);
}

#[tokio::test]
async fn an_empty_page_well_before_the_stated_last_is_not_the_end() {
    for (stated, is_whole) in [(2, true), (4, false)] {
        let rig = Rig::new().await;
        let people = Listing::hourly(4);
        let source = rig.source(move |asked, _| ok(json!({ "rows": people.page(asked), "total_pages": stated }))).await;
        rig.read(&source, json!({ "records_path": "rows", "paging": by_page(2) })).await;
        assert_eq!(rig.fetch().await.error.map(|it| it.contains("total_pages")), (!is_whole).then_some(true));
    }
}

#[tokio::test]
async fn offsets_may_end_with_a_404() {
    let rig = Rig::new().await;
    let people = Listing::hourly(5);
    let page = move |asked: &Asked| Some(people.page(asked)).filter(|rows| *rows != json!([]));
    let source = rig.source(move |asked, _| page(asked).map_or_else(|| reply(404, ""), ok)).await;
    rig.read(&source, json!({ "paging": by_offset(3) })).await;
    rig.complete().await;
    assert_eq!(rig.delivered_set().await, "ABCDE");
}

#[tokio::test]
async fn a_last_page_that_repeats_with_a_field_that_always_differs_names_ignore_paths() {
    let rig = Rig::new().await;
    let row = |asked: &Asked, nth| json!({ "id": number(asked, "page").unwrap().min(3), "signed": nth });
    let source = rig.source(move |asked, nth| ok(json!([row(asked, nth)]))).await;
    rig.read(&source, json!({ "paging": by_page(1), "max_pages": 50 })).await;
    assert_names(rig.fetch().await.error, &["same ids", "`ignore_paths`"]);
}

#[tokio::test]
async fn pages_of_versions_of_one_id_are_read_to_their_end() {
    let rig = Rig::new().await;
    let versions = Vec::from_iter((0..12).map(|size| json!({ "id": "A", "size": size })));
    let source = rig.source(move |asked, _| ok(Listing::cut(&versions, asked))).await;
    rig.read(&source, json!({ "paging": by_page(2) })).await;
    assert_eq!(rig.complete().await.records, 12);
}

#[tokio::test]
async fn a_last_page_that_changes_while_it_repeats_is_no_circle() {
    for changes_at in 1..16 {
        let rig = Rig::new().await;
        let people = Listing::hourly(7);
        let source = rig
            .source(move |asked, nth| {
                if nth == changes_at {
                    people.put("H", "08:00:00");
                }
                ok(json!(people.matching(asked).chunks(3).nth(number(asked, "page").unwrap().clamp(1, 3) - 1)))
            })
            .await;
        rig.read(&source, json!({ "paging": { "kind": "page", "param": "page" } })).await;
        assert_eq!(rig.fetch().await.error, None, "{changes_at}");
    }
}

#[tokio::test]
async fn a_page_that_comes_again_because_insertions_push_it_along_is_not_the_end() {
    let rig = Rig::new().await;
    let source = rig
        .source(|asked, nth| {
            let newest = 3 + nth.min(3) * 2;
            let rows = (0..=newest).rev().skip(number(asked, "page").unwrap() * 2 - 2).take(2);
            ok(Value::from_iter(rows.map(|id| json!({ "id": id }))))
        })
        .await;
    rig.read(&source, json!({ "paging": by_page(2) })).await;
    assert_eq!(rig.fetch().await.outcome, RunOutcome::Complete);
    assert_eq!(rig.delivered_set().await, "012345");
}

#[tokio::test]
async fn a_first_page_that_repeats_is_not_the_end_when_an_insertion_changes_it() {
    for paging in [by_page(2), by_offset(2), by_token()] {
        for changes_at in 1..9 {
            let rig = Rig::new().await;
            let page = move |newest: usize| json!({ "rows": [{ "id": newest }, { "id": newest - 1 }], "next": "B" });
            let source = rig.source(move |_, nth| ok(page(8 + usize::from(nth >= changes_at)))).await;
            rig.read(&source, json!({ "records_path": "rows", "paging": paging })).await;
            assert_names(rig.fetch().await.error, &["the paging repeats itself"]);
        }
    }
}

#[tokio::test]
async fn a_token_for_the_next_run_is_followed_at_once_while_the_source_has_more() {
    let rig = Rig::new().await;
    let source = rig
        .source(|asked, _| {
            let at = number(asked, "after").unwrap_or(0);
            ok(json!({ "rows": [{ "id": at }], "next": at + 1, "has_more": at < 2 }))
        })
        .await;
    let cursor = json!({ "kind": "opaque", "path": "next", "param": "after" });
    rig.read(&source, json!({ "records_path": "rows", "cursor": cursor })).await;
    assert_eq!(rig.complete().await.position_after.unwrap(), "3");
    assert_eq!(rig.delivered_ids().await, "0 1 2");
}

#[tokio::test]
async fn a_smaller_size_does_not_make_a_repeated_first_page_short() {
    let rig = Rig::new().await;
    let people = Listing::hourly(9);
    let source = people.serve(&rig).await;
    for size in [3, 2] {
        rig.read(&source, json!({ "paging": with(by_page(size), json!({ "param": "p" })) })).await;
        assert!(rig.failure().await.contains("keeps giving its first page"));
    }
}
