# KoboToolbox: each submission is pushed at once, and a fetch catches what the push lost.
# Written from Kobo's source and documentation. It has never been run against a real Kobo.
pipelines:
  - slug: kobo-households
    platform: kobotoolbox
    transport:
      kind: rest
      url: https://source.example/api/v2/assets/aHousehold/data/
      query: { format: json, limit: 1000, sort: '{"_submission_time":1,"_id":1}' }
      records_path: results
      cursor:
        kind: time
        path: $._submission_time
        param: query
        template: '{"_submission_time":{"$gte":"{cursor}"}}'
        ascending: true
      paging: { kind: next_url, path: $.next }
      # An edit moves no time in Kobo, and is never pushed.
      reread_every: 1d
      # In Kobo, add a REST Service that posts to /webhook/by-slug/kobo-households with this login.
      verify: { kind: basic, username: kobo, password: { env: KOBO_PUSH_PASSWORD } }
    authentication: { kind: static_token, prefix: Token, token: { env: KOBO_TOKEN } }
    id_path: $._id
    # Kobo's own notes on a submission, which can differ between its push and the list.
    ignore_paths: [$._attachments, $._notes, $._status, $._supplementalDetails, $._tags, $._validation_status]
    mapping:
      kind: template
      template:
        household_id: { $path: $._id, as: string }
        head: "$['head/name']"
        size: { $path: "$['head/size']", as: integer }
    sender: coop-1
    register: Household
    delivery:
      kind: openg2p
      url: https://registry.example
      data_model: HOUSEHOLD_V1
      layout: single
