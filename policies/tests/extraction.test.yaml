version: 1
policy: ../extraction.yaml
cases:
  - name: an invalid reply is asked for again, and the client never sees it
    apis: [chat, responses, messages]
    request: {messages: "Where is my parcel?", body: {metadata: {team: logistics}}}
    replies: ['{"topic": "parcels", "urgent": false}', &valid '{"topic": "delivery", "urgent": false}']
    expect:
      upstream: [{contains: for the logistics team}, {contains: '"parcels" is not one of'}]
      client: {text: *valid, excludes: parcels}

  - name: two invalid replies are a refusal
    request: Where is my parcel?
    replies: It is on its way!
    expect:
      client: {status: 403, excludes: on its way}

  - name: a repeat is answered from the cache
    request: {messages: "Where is my parcel?", repeat: 2}
    replies: *valid
    expect:
      upstream: []
      client: {text: *valid}

  - name: a long message goes to the large model
    request:
      messages: [{user: "It is still not here. ", times: 1000}]
    replies: *valid
    expect:
      upstream: {model: gpt-4o}
