# CommCare HQ cases.
# Written from CommCare's source and documentation. It has never been run against a real CommCare.
pipelines:
  - slug: commcare-members
    platform: commcare
    transport:
      kind: rest
      url: https://source.example/a/my-project/api/case/v2/
      query: { case_type: member, limit: 1000 }
      records_path: cases
      # server_last_modified can be minutes before a case is listed, so as a cursor it would lose some.
      cursor: { kind: time, path: $.indexed_on, param: indexed_on.gte, ascending: true }
      paging: { kind: next_url, path: $.next }
    # The token is USERNAME:KEY.
    authentication: { kind: static_token, prefix: ApiKey, token: { env: COMMCARE_KEY } }
    id_path: $.case_id
    version_path: $.server_last_modified
    # Maintenance moves it with no change to the case.
    ignore_paths: [$.indexed_on]
    mapping:
      kind: template
      template:
        person_id: $.case_id
        household_id: $.indices.parent.case_id
        age: { $path: $.properties.age, as: integer }
    sender: coop-1
    register: Individual
    delivery:
      kind: openg2p
      url: https://registry.example
      data_model: INDIVIDUAL_V1
      layout: single
