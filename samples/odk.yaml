# One ODK Central form, read into two registers: the households, and the people in them.
pipelines:
  - slug: households
    platform: odk-central
    transport: { kind: odk_central, url: "https://source.example", project: 1, form: household }
    authentication: { kind: session, username: viewer@example.org, password: { env: ODK_PASSWORD } }
    mapping:
      kind: template
      template:
        household_id: { $path: $.hh_id, required: true }
        head: $.head_name
        village: $.address.village
        assets: { $path: $.assets, split: " " }
    sender: coop-1
    register: Household
    delivery:
      kind: openg2p
      url: https://registry.example
      data_model: HOUSEHOLD_V1
      layout: single

  - slug: members
    platform: odk-central
    transport: { kind: odk_central, url: "https://source.example", project: 1, form: household }
    authentication: { kind: session, username: viewer@example.org, password: { env: ODK_PASSWORD } }
    each: { path: $.members, parent_as: household }
    # A member's own __id is only its place in the list, and passes to the next member when one is removed.
    id_path: [$.household.__id, $.national_id]
    mapping:
      kind: template
      template:
        national_id: $.national_id
        name: $.name
        age: $.age
        household_id: $.household.hh_id
    sender: coop-1
    register: Individual
    delivery:
      kind: openg2p
      url: https://registry.example
      data_model: INDIVIDUAL_V1
      layout: single
