//! Links, tokens and the parameters that carry them.

use serde_json::{Value, json};

use super::cases::by_token;
use super::listing::{Listing, by_page};
use super::rig::*;

#[tokio::test]
async fn a_link_or_token_that_only_counts_loses_no_row_to_a_deletion() {
    let link = json!({ "kind": "next_url", "path": "next" });
    let token = json!({ "kind": "token", "path": "next", "param": "offset" });
    // Each is the paging, the pointer, and whether its number counts pages.
    let styles = [
        (&link, "/people?limit=3&offset={}", false),
        (&link, "/people?page%5Boffset%5D={}", false),
        (&link, "/people?at={}", false),
        (&link, "/people?signed=x{}&start={}", false),
        (&link, "/people?p={}", true),
        (&link, "/people/page/{}", true),
        (&json!({ "kind": "link_header" }), "/people?page={}", true),
        (&token, "{}", false),
    ];
    for (paging, pointer, counts_pages) in styles {
        let rig = Rig::new().await;
        let people = Listing::hourly(10);
        let is_in_header = paging["kind"] == "link_header";
        let source = rig
            .source(move |asked, _| {
                let given = asked.uri.to_string().rsplit(['=', '/']).next().unwrap().parse::<usize>().ok();
                let start = given.map_or(0, |given| if counts_pages { given * 3 - 3 } else { given });
                let all = people.matching(asked);
                let next = if counts_pages { start / 3 + 2 } else { start + 3 };
                let next = (start + 3 < all.len()).then(|| pointer.replace("{}", &next.to_string()));
                let rows = json!(Vec::from_iter(all.iter().skip(start).take(3)));
                // The first row goes once its page has been given, and two more further on.
                ["A", "B", "C"][..if start < 5 { 1 } else { 3 }].iter().for_each(|id| people.remove(id));
                match next {
                    _ if !is_in_header => ok(json!({ "rows": rows, "next": next })),
                    Some(next) => with_header(ok(rows), "link", &format!("<{next}>; rel=next")),
                    None => ok(rows),
                }
            })
            .await;
        rig.read(&source, json!({ "records_path": (!is_in_header).then_some("rows"), "paging": paging })).await;
        rig.complete().await;
        assert_eq!(rig.delivered_set().await, "ABCDEFGHIJ", "{pointer}");
    }
}

#[tokio::test]
async fn offset_links_overlap_and_other_links_are_asked_for_once() {
    for (name, prefix, expected) in [("offset", "", ["-", "2", "4"]), ("cursor", "c", ["-", "c3", "c6"])] {
        let rig = Rig::new().await;
        let source = rig
            .source(move |asked, _| {
                let start = param(asked, name).map_or(0, |given| given.trim_start_matches('c').parse().unwrap());
                let rows = Value::from_iter((start..7).take(3).map(|id| json!({ "id": id })));
                ok(json!({ "rows": rows, "next": (start < 4).then(|| format!("?limit=3&{name}={prefix}{}", start + 3)) }))
            })
            .await;
        rig.read(&source, json!({ "records_path": "rows", "paging": { "kind": "next_url", "path": "next" } })).await;
        assert_eq!(rig.complete().await.records, 7);
        assert_eq!(sent(&source, name), expected);
    }
}

#[tokio::test]
async fn a_link_header_is_read_by_its_grammar() {
    let headers = [
        r#"</people?at=x>; title="a; rel=next, <b>"; rel="prev", </people?f[a]=1,2;3&at=b>; rel="last NEXT""#,
        r#"</people?at=x>; rel=prev; rel=next,</people?f[a]=1,2;3&at=b>;rel=next;"#,
        r#"</people?f[a]=1,2;3&at=b>; type=application/json; title="é"; rel = "next""#,
        r#"</people?at=x>; rel="next"; results="false", </people?f[a]=1,2;3&at=b>; rel='next'"#,
    ];
    for header in headers {
        let rig = Rig::new().await;
        let source = rig
            .source(move |asked, _| match asked.uri.query() {
                None => with_header(ok(r#"[{"id":"A"}]"#), "link", header),
                Some(query) => ok(json!([{ "id": query }])),
            })
            .await;
        rig.read(&source, json!({ "paging": { "kind": "link_header" } })).await;
        rig.complete().await;
        assert_eq!(rig.delivered_ids().await, "A f[a]=1,2;3&at=b");
    }
    let rig = Rig::new().await;
    let source = rig.source(|_, _| with_header(ok(r#"[{"id":"A"}]"#), "link", "/people?at=b; rel=next")).await;
    rig.read(&source, json!({ "paging": { "kind": "link_header" } })).await;
    assert!(rig.failure().await.contains("RFC 8288"));
}

#[tokio::test]
async fn a_relative_link_is_relative_to_where_a_redirect_led() {
    let rig = Rig::new().await;
    let answer = |asked: &Asked, host: &str| match asked.uri.path() {
        "/people" => with_header(reply(302, ""), "location", &format!("{host}/v2/list")),
        "/v2/list" => with_header(ok(r#"[{"id":"A"}]"#), "link", "<more>; rel=next"),
        path => ok(json!([{ "id": format!("{path}:{:?}", asked.header("x-team")) }])),
    };
    let other = rig.source(move |asked, _| answer(asked, "")).await;
    for (host, expected) in [(String::new(), r#"A /v2/more:Some("7")"#), (other.url.clone(), "/v2/more:None")] {
        let source = rig.source(move |asked, _| answer(asked, &host)).await;
        rig.read(&source, json!({ "paging": { "kind": "link_header" }, "headers": { "X-Team": 7 } })).await;
        rig.complete().await;
        assert_eq!(rig.delivered_ids().await, expected);
    }
}

#[tokio::test]
async fn a_number_goes_back_into_a_body_as_a_number() {
    const LONG: &str = "123456789012345678901234";
    let rig = Rig::new().await;
    let pages = [format!(r#""next":{LONG}"#), r#""next":"007""#.into(), r#""mark":41"#.into(), r#""mark":41"#.into()];
    let source = rig.source(move |_, nth| ok(format!(r#"{{"rows":[{{"id":{nth}}}],{}}}"#, pages[nth - 1]))).await;
    let cursor = json!({ "kind": "opaque", "path": "mark", "param": "from" });
    let transport = json!({ "method": "POST", "params_in": "body", "records_path": "rows", "paging": by_token() });
    rig.read(&source, with(transport, json!({ "cursor": cursor }))).await;
    rig.complete().await;
    rig.complete().await;
    let bodies = Vec::from_iter(source.asked("/people").into_iter().map(|asked| asked.body));
    assert_eq!(bodies, ["{}", &format!(r#"{{"token":{LONG}}}"#), r#"{"token":"007"}"#, r#"{"from":41}"#]);
}

#[tokio::test]
async fn no_parameter_replaces_a_fixed_one() {
    let rig = Rig::new().await;
    let source = Peer::accepting().await;
    let in_body = |body| json!({ "method": "POST", "params_in": "body", "body": body });
    let nested = json!({ "cursor": by_time(json!({ "param": "filter.since" })) });
    let clashes = [
        (json!({ "url": source.at("/people?since=a"), "cursor": by_time(json!({})) }), "cursor.param"),
        (json!({ "query": { "since": "a" }, "cursor": by_time(json!({})) }), "cursor.param"),
        (with(in_body(json!({ "filter": { "since": 1 } })), nested.clone()), "cursor.param"),
        (with(in_body(json!({ "filter": "approved" })), nested.clone()), "cursor.param"),
        (json!({ "query": { "token": { "secret": "a" } }, "paging": by_token() }), "paging.param"),
        (json!({ "query": { "limit": 5 }, "paging": by_page(2) }), "paging.size_param"),
        (json!({ "url": source.at("/people?filter=a"), "query": { "filter": "b" } }), "query"),
    ];
    for (transport, key) in clashes {
        assert_eq!(rig.refused(rest(&source, transport)).await, format!("transport.{key}"));
    }
    rig.read(&source, with(in_body(json!({ "filter": { "since": null, "district": 1 } })), nested)).await;
}

#[tokio::test]
async fn a_link_that_counts_down_a_limit_and_rows_that_differ_on_every_request_lose_nothing() {
    for counts_down in [true, false] {
        let rig = Rig::new().await;
        let source = rig
            .source(move |asked, nth| {
                let skip = number(asked, "$skip").unwrap_or(0);
                let top = number(asked, "$top").unwrap();
                let rows = (skip..9).take(top.min(3)).map(|id| json!({ "id": id, "photo": format!("?signed={nth}") }));
                let left = if counts_down { top.saturating_sub(3) } else { top };
                let next = (left > 0 && skip + 3 < 9).then(|| format!("?$top={left}&$skip={}", skip + 3));
                ok(json!({ "rows": Value::from_iter(rows), "next": next }))
            })
            .await;
        let paging = json!({ "kind": "next_url", "path": "next" });
        rig.read(&source, json!({ "query": { "$top": 9 }, "records_path": "rows", "paging": paging })).await;
        rig.complete().await;
        assert_eq!(rig.delivered_set().await, "012345678");
    }
}
