# One ODK Central form, read into two registers: the households, and the people in them.
pipelines:
  - slug: households
    platform: odk-central
    transport: { kind: odk_central, url: "https://source.example", project: 1, form: household }
    authentication: { kind: session, username: viewer@example.org, password: { env: ODK_PASSWORD } }
    # The id by which the registry knows it, so that rejecting a second entry of a household leaves the first.
    id_path: $.hh_id
    mapping:
      kind: template
      template:
        household_id: { $path: $.hh_id, required: true }
        head: $.head_name
        village: $.address.village
        assets: { $path: $.assets, split: " " }
        status: active
    # What the registry gets when a submission that it has is rejected or deleted.
    withdrawal:
      mapping: { kind: template, template: { household_id: $.hh_id, status: inactive } }
    sender: coop-1
    register: Household
    delivery:
      kind: openg2p
      url: https://registry.example
      data_model: HOUSEHOLD_V1
      layout: single

  - slug: members
    transport: { kind: follow, pipeline: households }
    each: { path: $.members, parent_as: household }
    # A member's own __id is only its place in the list, and passes to the next member when one is removed.
    id_path: $.national_id
    mapping:
      kind: template
      template:
        national_id: $.national_id
        name: $.name
        age: $.age
        household_id: $.household.hh_id
        status: active
    withdrawal:
      mapping: { kind: template, template: { national_id: $.national_id, status: inactive } }
    sender: coop-1
    register: Individual
    delivery:
      kind: openg2p
      url: https://registry.example
      data_model: INDIVIDUAL_V1
      layout: single
