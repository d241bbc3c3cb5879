version: 1
policy: ../names.yaml
cases:
  - name: the model gets placeholders for people and places, in both languages
    request: 请告诉刘建军，Nadia Okafor is in Lisbon.
    replies: I told [PERSON_*].
    expect:
      upstream: {contains: ["[PERSON_*]", "[LOCATION_*]"], excludes: [刘建军, Nadia, Okafor, Lisbon]}
      client: {text: I told 刘建军.}
