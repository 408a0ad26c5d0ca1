# SurveyCTO.
# Written from the source of other SurveyCTO clients. It has never been run against a real SurveyCTO.
pipelines:
  - slug: surveycto-households
    platform: surveycto
    transport:
      kind: rest
      # It has no paging, so each reply must fit the payload limit.
      url: https://source.example/api/v2/forms/data/wide/json/household
      interval: 15m
      timeout: 5m
      cursor:
        kind: time
        path: $.CompletionDate
        param: date
        read_format: "%b %d, %Y %I:%M:%S %p"
        write_format: unix
        # The parameter is required, and 0 asks for everything.
        start: 1970-01-01
      # 409 says that another request is still running, and 417 that full reads are throttled.
      passing_statuses: [409, 417]
    authentication: { kind: basic, username: api@example.org, password: { env: SURVEYCTO_PASSWORD } }
    id_path: $.KEY
    mapping:
      kind: template
      template:
        household_id: $.KEY
        size: { $path: $.size, as: integer }
    sender: coop-1
    register: Household
    delivery:
      kind: openg2p
      url: https://registry.example
      data_model: HOUSEHOLD_V1
      layout: single
