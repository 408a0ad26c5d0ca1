//! Several formats, and `as: datetime`.

use serde_json::{Value, json};

use super::{at_v, field, refused};

#[track_caller]
fn gives(options: &Value, good: &[(&str, &str)], bad: &[(&str, &str)]) {
    let convert = |text: &str| field(at_v(options), &json!(text).to_string());
    for (text, expected) in good {
        assert_eq!(convert(text), Ok(json!(expected).to_string()), "{text}");
    }
    for (text, cause) in bad {
        let reason = convert(text).expect_err(text);
        assert!(reason.contains(cause) && !reason.contains(text), "{text}: {reason}");
    }
}

#[test]
fn each_format_is_tried_and_two_that_disagree_fail_the_record() {
    gives(
        &json!({ "as": "date", "format": ["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y"] }),
        &[("1990-04-03", "1990-04-03"), ("23/04/1990", "1990-04-23"), ("04/04/1990", "1990-04-04")],
        &[("03/04/1990", "one date as `%d/%m/%Y` and another as `%m/%d/%Y`"), ("3 April", "`%Y-%m-%d` or `%d/%m/%Y`")],
    );
    gives(
        &json!({ "as": "datetime", "zone": "UTC", "format": ["%d/%m/%Y %H:%M", "%m/%d/%Y %H:%M", "%+", "%s"] }),
        &[
            ("23/04/1990 07:05", "1990-04-23T07:05:00Z"),
            ("2026-03-01T01:00:00+03:00", "2026-02-28T22:00:00Z"),
            ("1772359200", "2026-03-01T10:00:00Z"),
        ],
        &[("03/04/1990 07:05", "is one time as"), ("1772359200000", "is not a time in the format")],
    );
}

#[test]
fn a_time_with_an_offset_needs_no_zone_and_one_without_does() {
    let no_time = "is not a date with a time";
    gives(
        &json!({ "as": "datetime" }),
        &[
            ("2026-03-01T10:00:00.000+03:00", "2026-03-01T07:00:00Z"),
            ("2026-03-01 10:00:00.25Z", "2026-03-01T10:00:00.250Z"),
            ("2026-03-01 10:00:00+03", "2026-03-01T07:00:00Z"),
            ("2026-03-01T23:30-0530", "2026-03-02T05:00:00Z"),
        ],
        &[
            ("2026-03-01T10:00:00", "set `zone`"),
            ("2026-03-01", no_time),
            ("26-03-01T10:00Z", no_time),
            ("2026-02-30T10:00Z", no_time),
            ("2026-03-01T10:00:60Z", no_time),
            ("9999-12-31T23:00-05:00", "outside the years"),
        ],
    );
    assert_eq!(field(at_v(&json!({ "as": "datetime" })), r#""""#).unwrap(), "null");
}

#[test]
fn a_zone_places_a_wall_time_unless_its_clocks_skipped_or_repeated_it() {
    gives(
        &json!({ "as": "datetime", "zone": "Europe/Paris" }),
        &[
            ("2026-01-15T10:00", "2026-01-15T09:00:00Z"),
            ("2026-07-15 10:00:00", "2026-07-15T08:00:00Z"),
            ("2026-10-25T02:30:00+01:00", "2026-10-25T01:30:00Z"),
        ],
        &[("2026-03-29T02:30:00", "skipped"), ("2026-10-25T02:30:00", "showed twice")],
    );
}

#[test]
fn a_format_that_says_utc_is_not_placed_in_the_zone() {
    let formats = ["%FT%T.000Z", "%F %T UTC", "%d/%m/%Y %R%#z", "%b %d %R (GMT) %Y"];
    let same =
        ["2026-03-01T10:00:00.000Z", "2026-03-01 10:00:00 UTC", "01/03/2026 12:00+02", "Mar 01 10:00 (GMT) 2026"];
    let options = json!({ "as": "datetime", "zone": "Africa/Nairobi", "format": formats });
    gives(&options, &same.map(|text| (text, "2026-03-01T10:00:00Z")), &[]);
}

#[test]
fn wrong_formats_and_zones_are_refused_when_they_are_saved() {
    let timed = |format: &str| json!({ "as": "datetime", "format": format });
    refused(&[
        (json!({ "as": "date", "format": [] }), "format", "one format or several"),
        (json!({ "as": "date", "format": ["%Y-%m-%d", "%d/%m/%y"] }), "format", "two-digit year"),
        (json!({ "as": "date", "zone": "UTC" }), "zone", "add `as: datetime`"),
        (json!({ "as": "datetime", "zone": "Africa/Nairobbi" }), "zone", "the nearest is Africa/Nairobi"),
        (timed("%d/%m/%Y %H:%M"), "zone", "has no offset"),
        (json!({ "as": "datetime", "zone": "nairobi" }), "zone", "the nearest is Africa/Nairobi"),
        (json!({ "as": "datetime", "zone": "EAT" }), "zone", "by its city"),
        (json!({ "as": "datetime", "zone": "GMT+3" }), "zone", "by its city"),
        (timed("%F %T.%f%z"), "format", "write %.f"),
        (timed("%F %T+00:00"), "format", "write %z"),
        (timed("%d/%m/%Y"), "format", "an hour and a minute"),
        (timed("%d/%m/%Y %I:%M%z"), "format", "an hour and a minute"),
        (timed("%b %d %T +0000 %Y"), "format", "offset as plain text"),
        (timed("%d/%m/%Y %H:%M %Z"), "format", "short name"),
    ]);
}
