openapi: 3.1.0
info:
  title: retryd
  version: "1"
  description: >-
    See, hold, mend and replay what retryd keeps; operations.md introduces it. Times are epoch milliseconds.
    An unknown parameter or member of a request is refused. Later versions may add members to answers.
servers:
  - url: http://127.0.0.1:8480
security:
  - token: []
  - {}

paths:
  /healthz:
    get:
      operationId: getHealth
      summary: Whether the process answers
      security: []
      responses:
        "200": { $ref: "#/components/responses/Text" }
        "403": { $ref: "#/components/responses/Forbidden" }
  /readyz:
    get:
      operationId: getReadiness
      summary: Whether it has joined its group, has read the state topic and can store
      security: []
      responses:
        "200": { $ref: "#/components/responses/Text" }
        "403": { $ref: "#/components/responses/Forbidden" }
        "503": { $ref: "#/components/responses/Text" }
  /metrics:
    get:
      operationId: getMetrics
      summary: Metrics in Prometheus's text format
      description: While any token is limited to some topics or groups, this needs one that is not.
      responses:
        "200": { $ref: "#/components/responses/Text" }
        "401": { $ref: "#/components/responses/Error" }
        "403": { $ref: "#/components/responses/Forbidden" }

  /api/v1/session:
    get:
      operationId: getSession
      summary: Who the caller is
      responses:
        "200":
          description: The caller
          content:
            application/json:
              schema: { $ref: "#/components/schemas/Session" }
        default: { $ref: "#/components/responses/Error" }
  /api/v1/status:
    get:
      operationId: getStatus
      summary: What waits, is overdue, is dead and is paused
      responses:
        "200":
          description: All instances together
          content:
            application/json:
              schema: { $ref: "#/components/schemas/Status" }
        default: { $ref: "#/components/responses/Error" }
  /api/v1/instances:
    get:
      operationId: listInstances
      summary: The instances and their partitions, as the broker has them
      responses:
        "200":
          description: The consumer group
          content:
            application/json:
              schema: { $ref: "#/components/schemas/Instances" }
        default: { $ref: "#/components/responses/Error" }

  /api/v1/pending:
    get:
      operationId: listPending
      summary: Waiting records, the next due first
      parameters:
        - $ref: "#/components/parameters/id"
        - $ref: "#/components/parameters/either_topic"
        - $ref: "#/components/parameters/source"
        - $ref: "#/components/parameters/target"
        - $ref: "#/components/parameters/group"
        - $ref: "#/components/parameters/key"
        - $ref: "#/components/parameters/request_id"
        - $ref: "#/components/parameters/text"
        - $ref: "#/components/parameters/error"
        - $ref: "#/components/parameters/limit"
        - $ref: "#/components/parameters/cursor"
      responses:
        "200":
          description: A page
          content:
            application/json:
              schema: { $ref: "#/components/schemas/PendingPage" }
        default: { $ref: "#/components/responses/Error" }
  /api/v1/pending/record:
    get:
      operationId: getPending
      summary: One waiting record with its payload
      parameters:
        - $ref: "#/components/parameters/id"
      responses:
        "200":
          description: The record
          content:
            application/json:
              schema: { $ref: "#/components/schemas/PendingRecord" }
        "404": { $ref: "#/components/responses/NotFound" }
        default: { $ref: "#/components/responses/Error" }
  /api/v1/pending/upcoming:
    get:
      operationId: getUpcoming
      summary: How many records fall due in each of the next 60 minutes
      responses:
        "200":
          description: The counts
          content:
            application/json:
              schema: { $ref: "#/components/schemas/Upcoming" }
        default: { $ref: "#/components/responses/Error" }
  /api/v1/pending/release:
    post:
      operationId: releasePending
      summary: Make waiting records due now
      description: >-
        A pause or a rate on the target still applies.
      requestBody:
        required: true
        content:
          application/json:
            schema: { $ref: "#/components/schemas/PendingOrder" }
      responses:
        "200":
          description: The counts
          content:
            application/json:
              schema: { $ref: "#/components/schemas/PendingOutcome" }
        default: { $ref: "#/components/responses/Error" }
  /api/v1/pending/cancel:
    post:
      operationId: cancelPending
      summary: Drop waiting records, so that no instance delivers them
      requestBody:
        required: true
        content:
          application/json:
            schema: { $ref: "#/components/schemas/PendingOrder" }
      responses:
        "200":
          description: The counts
          content:
            application/json:
              schema: { $ref: "#/components/schemas/PendingOutcome" }
        default: { $ref: "#/components/responses/Error" }

  /api/v1/outages:
    get:
      operationId: listOutages
      summary: The dependencies that records wait for, oldest first
      parameters:
        - $ref: "#/components/parameters/topic"
        - $ref: "#/components/parameters/group"
        - $ref: "#/components/parameters/limit"
        - { name: dependency, in: query, schema: { type: string } }
      responses:
        "200":
          description: All instances together
          content:
            application/json:
              schema: { $ref: "#/components/schemas/Outages" }
        default: { $ref: "#/components/responses/Error" }
  /api/v1/outages/probe:
    post:
      operationId: probeOutages
      summary: Send a probe now, from each instance that has a record waiting
      requestBody:
        content:
          application/json:
            schema: { $ref: "#/components/schemas/ProbeOrder" }
      responses:
        "200":
          description: How many were sent
          content:
            application/json:
              schema: { $ref: "#/components/schemas/Probes" }
        default: { $ref: "#/components/responses/Error" }

  /api/v1/blocked:
    get:
      operationId: listBlockedKeys
      summary: The keys that have records waiting behind them, oldest first
      parameters:
        - $ref: "#/components/parameters/topic"
        - $ref: "#/components/parameters/group"
        - $ref: "#/components/parameters/key"
        - $ref: "#/components/parameters/limit"
        - { name: id, in: query, description: "Of the record that blocks the key", schema: { type: string } }
      responses:
        "200":
          description: All instances together
          content:
            application/json:
              schema: { $ref: "#/components/schemas/BlockedKeys" }
        default: { $ref: "#/components/responses/Error" }
  /api/v1/blocked/{id}:
    get:
      operationId: getBlockedKey
      summary: One key, and a page of the records behind it in order
      parameters:
        - $ref: "#/components/parameters/blocked_id"
        - $ref: "#/components/parameters/cursor"
        - $ref: "#/components/parameters/limit"
      responses:
        "200":
          description: The key
          content:
            application/json:
              schema: { $ref: "#/components/schemas/BlockedKeyPage" }
        "404": { $ref: "#/components/responses/NotFound" }
        default: { $ref: "#/components/responses/Error" }
  /api/v1/blocked/{id}/release:
    post:
      operationId: releaseBlockedKey
      summary: Let a key go on whose blocker is `gone`
      parameters:
        - $ref: "#/components/parameters/blocked_id"
      responses:
        "200":
          description: The broker has its marker
          content:
            application/json:
              schema: { $ref: "#/components/schemas/KeyReleased" }
        "404": { $ref: "#/components/responses/NotFound" }
        "409": { $ref: "#/components/responses/NotGone" }
        default: { $ref: "#/components/responses/Error" }

  /api/v1/pauses:
    get:
      operationId: listPauses
      summary: The paused targets
      responses:
        "200":
          description: The pauses
          content:
            application/json:
              schema: { $ref: "#/components/schemas/Pauses" }
        default: { $ref: "#/components/responses/Error" }
  /api/v1/pauses/{topic}:
    put:
      operationId: pause
      summary: Hold a topic's retries on every instance
      parameters:
        - $ref: "#/components/parameters/paused_topic"
        - $ref: "#/components/parameters/paused_group"
      responses:
        "200":
          description: It is paused
          content:
            application/json:
              schema: { $ref: "#/components/schemas/PauseState" }
        "409": { $ref: "#/components/responses/TooManyPauses" }
        default: { $ref: "#/components/responses/Error" }
    delete:
      operationId: resume
      summary: End that pause
      parameters:
        - $ref: "#/components/parameters/paused_topic"
        - $ref: "#/components/parameters/paused_group"
      responses:
        "200":
          description: It is not paused
          content:
            application/json:
              schema: { $ref: "#/components/schemas/PauseState" }
        default: { $ref: "#/components/responses/Error" }

  /api/v1/rates:
    get:
      operationId: listRates
      summary: The rates that were set, and then those of the ini file
      responses:
        "200":
          description: The rates
          content:
            application/json:
              schema: { $ref: "#/components/schemas/Rates" }
        default: { $ref: "#/components/responses/Error" }
  /api/v1/rates/{topic}:
    put:
      operationId: setRate
      summary: Pace a topic's retries, on all instances together
      parameters:
        - $ref: "#/components/parameters/paused_topic"
      requestBody:
        required: true
        content:
          application/json:
            schema: { $ref: "#/components/schemas/RateOrder" }
      responses:
        "200":
          description: Its rate now
          content:
            application/json:
              schema: { $ref: "#/components/schemas/Rate" }
        "409": { $ref: "#/components/responses/TooManyPauses" }
        default: { $ref: "#/components/responses/Error" }
    delete:
      operationId: liftRate
      summary: Go back to the ini file's rate, or to none
      parameters:
        - $ref: "#/components/parameters/paused_topic"
      responses:
        "200":
          description: Its rate now
          content:
            application/json:
              schema: { $ref: "#/components/schemas/Rate" }
        default: { $ref: "#/components/responses/Error" }

  /api/v1/dead:
    get:
      operationId: listDead
      summary: Unresolved dead letters
      parameters:
        - $ref: "#/components/parameters/id"
        - $ref: "#/components/parameters/ref"
        - $ref: "#/components/parameters/topic"
        - $ref: "#/components/parameters/group"
        - $ref: "#/components/parameters/reason"
        - $ref: "#/components/parameters/cause"
        - $ref: "#/components/parameters/error"
        - $ref: "#/components/parameters/key"
        - $ref: "#/components/parameters/request_id"
        - $ref: "#/components/parameters/text"
        - $ref: "#/components/parameters/since"
        - $ref: "#/components/parameters/until"
        - $ref: "#/components/parameters/limit"
        - $ref: "#/components/parameters/cursor"
        - $ref: "#/components/parameters/order"
        - $ref: "#/components/parameters/wait"
      responses:
        "200":
          description: A page
          content:
            application/json:
              schema: { $ref: "#/components/schemas/DeadPage" }
        default: { $ref: "#/components/responses/Error" }
  /api/v1/dead/groups:
    get:
      operationId: groupDead
      summary: Dead letters counted by cause, largest group first
      parameters:
        - $ref: "#/components/parameters/id"
        - $ref: "#/components/parameters/ref"
        - $ref: "#/components/parameters/topic"
        - $ref: "#/components/parameters/group"
        - $ref: "#/components/parameters/reason"
        - $ref: "#/components/parameters/cause"
        - $ref: "#/components/parameters/error"
        - $ref: "#/components/parameters/key"
        - $ref: "#/components/parameters/request_id"
        - $ref: "#/components/parameters/text"
        - $ref: "#/components/parameters/since"
        - $ref: "#/components/parameters/until"
        - $ref: "#/components/parameters/limit"
      responses:
        "200":
          description: The groups
          content:
            application/json:
              schema: { $ref: "#/components/schemas/Groups" }
        default: { $ref: "#/components/responses/Error" }
  /api/v1/dead/record:
    get:
      operationId: getDead
      summary: One dead letter with its failures, payload and edit
      parameters:
        - $ref: "#/components/parameters/id"
        - $ref: "#/components/parameters/ref"
      responses:
        "200":
          description: The dead letter as it now stands
          content:
            application/json:
              schema: { $ref: "#/components/schemas/DeadRecord" }
        "404": { $ref: "#/components/responses/NotFound" }
        "409": { $ref: "#/components/responses/Conflict" }
        default: { $ref: "#/components/responses/Error" }
    patch:
      operationId: editDead
      summary: Change what a replay will send
      description: >-
        Builds on an earlier edit. The original is kept. Where the key or the value has a schema, text is taken as JSON and
        encoded with the same schema id, and other bytes must fit their schema. While the registry is away, text gets 503.
      parameters:
        - $ref: "#/components/parameters/id"
        - $ref: "#/components/parameters/ref"
        - $ref: "#/components/parameters/seen"
        - $ref: "#/components/parameters/raw"
      requestBody:
        required: true
        content:
          application/json:
            schema: { $ref: "#/components/schemas/EditOrder" }
      responses:
        "200":
          description: The dead letter as it now stands
          content:
            application/json:
              schema: { $ref: "#/components/schemas/DeadRecord" }
        "404": { $ref: "#/components/responses/NotFound" }
        "409": { $ref: "#/components/responses/Conflict" }
        default: { $ref: "#/components/responses/Error" }
  /api/v1/dead/edit:
    delete:
      operationId: undoEdit
      summary: Drop a dead letter's edit
      parameters:
        - $ref: "#/components/parameters/seen"
        - $ref: "#/components/parameters/id"
        - $ref: "#/components/parameters/ref"
      responses:
        "200":
          description: The dead letter as it now stands
          content:
            application/json:
              schema: { $ref: "#/components/schemas/DeadRecord" }
        "404": { $ref: "#/components/responses/NotFound" }
        "409": { $ref: "#/components/responses/Conflict" }
        default: { $ref: "#/components/responses/Error" }
  /api/v1/dead/export:
    get:
      operationId: exportDead
      summary: Dead letters as JSON Lines, oldest first
      description: >-
        If retryd cannot finish, it closes the connection without the last chunk.
      parameters:
        - $ref: "#/components/parameters/id"
        - $ref: "#/components/parameters/ref"
        - $ref: "#/components/parameters/topic"
        - $ref: "#/components/parameters/group"
        - $ref: "#/components/parameters/reason"
        - $ref: "#/components/parameters/cause"
        - $ref: "#/components/parameters/error"
        - $ref: "#/components/parameters/key"
        - $ref: "#/components/parameters/request_id"
        - $ref: "#/components/parameters/text"
        - $ref: "#/components/parameters/since"
        - $ref: "#/components/parameters/until"
        - $ref: "#/components/parameters/decoded"
      responses:
        "200":
          description: A stream, in which each line has this schema
          content:
            application/x-ndjson:
              schema: { $ref: "#/components/schemas/ExportedRecord" }
        default: { $ref: "#/components/responses/Error" }
  /api/v1/dead/import:
    post:
      operationId: importDead
      summary: Apply the changes made to lines of an export, as edits
      description: >-
        Each line succeeds or fails by itself. Sending it again changes nothing more.
      requestBody:
        required: true
        content:
          application/json:
            schema: { $ref: "#/components/schemas/ImportOrder" }
      responses:
        "200":
          description: What became of each line, in their order
          content:
            application/json:
              schema: { $ref: "#/components/schemas/ImportOutcomes" }
        default: { $ref: "#/components/responses/Error" }
  /api/v1/dead/drop-originals:
    post:
      operationId: dropOriginals
      summary: Replace edited dead letters with new ones that are as edited
      description: >-
        The old ones are resolved, so the next erasure removes them. Those without an edit are left alone.
      requestBody:
        required: true
        content:
          application/json:
            schema: { $ref: "#/components/schemas/OriginalsOrder" }
      responses:
        "200":
          description: The count
          content:
            application/json:
              schema: { $ref: "#/components/schemas/OriginalsOutcome" }
        default: { $ref: "#/components/responses/Error" }
  /api/v1/erasure:
    get:
      operationId: getErasure
      summary: How far the latest erasure is
      responses:
        "200":
          description: What is left of it
          content:
            application/json:
              schema: { $ref: "#/components/schemas/Erasure" }
        default: { $ref: "#/components/responses/Error" }
    post:
      operationId: startErasure
      summary: Remove all that has been resolved from every store and from retryd's topics
      description: >-
        Discard first what is to go. The work goes on after the answer, and through restarts.
      requestBody:
        required: false
        content:
          application/json:
            schema: { $ref: "#/components/schemas/ErasureOrder" }
      responses:
        "200":
          description: What is left of it
          content:
            application/json:
              schema: { $ref: "#/components/schemas/Erasure" }
        default: { $ref: "#/components/responses/Error" }

  /api/v1/jobs:
    get:
      operationId: listJobs
      summary: The running and latest jobs, newest first
      responses:
        "200":
          description: The jobs
          content:
            application/json:
              schema: { $ref: "#/components/schemas/Jobs" }
        default: { $ref: "#/components/responses/Error" }
    post:
      operationId: startJob
      summary: Replay or discard dead letters, or count them
      requestBody:
        required: true
        content:
          application/json:
            schema: { $ref: "#/components/schemas/JobOrder" }
      responses:
        "200":
          description: The count of a dry run
          content:
            application/json:
              schema: { $ref: "#/components/schemas/DryRun" }
        "202":
          description: The job has been saved, and runs
          content:
            application/json:
              schema: { $ref: "#/components/schemas/Job" }
        "429": { $ref: "#/components/responses/TooManyJobs" }
        default: { $ref: "#/components/responses/Error" }
  /api/v1/jobs/{id}:
    get:
      operationId: getJob
      summary: One job
      parameters:
        - $ref: "#/components/parameters/job_id"
      responses:
        "200":
          description: The job
          content:
            application/json:
              schema: { $ref: "#/components/schemas/Job" }
        "404": { $ref: "#/components/responses/NotFound" }
        default: { $ref: "#/components/responses/Error" }
  /api/v1/jobs/{id}/cancel:
    post:
      operationId: cancelJob
      summary: Stop a job; what it has done stays done
      parameters:
        - $ref: "#/components/parameters/job_id"
      responses:
        "200":
          description: The job
          content:
            application/json:
              schema: { $ref: "#/components/schemas/Job" }
        "404": { $ref: "#/components/responses/NotFound" }
        default: { $ref: "#/components/responses/Error" }

  /api/v1/demo:
    get:
      operationId: getDemo
      summary: The demo's controls; only under `retryd demo`
      responses:
        "200":
          description: The controls
          content:
            application/json:
              schema: { $ref: "#/components/schemas/Demo" }
        "404": { $ref: "#/components/responses/NotFound" }
        default: { $ref: "#/components/responses/Error" }
    patch:
      operationId: changeDemo
      summary: Change the demo's controls
      requestBody:
        required: true
        content:
          application/json:
            schema: { $ref: "#/components/schemas/DemoControls" }
      responses:
        "200":
          description: The controls
          content:
            application/json:
              schema: { $ref: "#/components/schemas/Demo" }
        "404": { $ref: "#/components/responses/NotFound" }
        default: { $ref: "#/components/responses/Error" }

components:
  securitySchemes:
    token:
      type: http
      scheme: bearer
      description: >-
        From `[http] token_file`, and needed whenever that is set. GET needs a read token, and other
        methods an admin token.

  parameters:
    blocked_id:
      name: id
      in: path
      required: true
      schema: { type: string }
    seen:
      name: seen
      in: query
      description: The `at_ms` of the edit that you saw, or 0 for none. If it has changed since, the answer is 409
      schema: { type: integer, minimum: 0 }
    id:
      name: id
      in: query
      description: Exactly this id
      schema: { type: string, maxLength: 4096 }
    ref:
      name: ref
      in: query
      description: Exactly one dead letter, where several share an id
      schema: { type: string, maxLength: 4096 }
    topic:
      name: topic
      in: query
      description: The topic that the record came from
      schema: { type: string, maxLength: 4096 }
    either_topic:
      name: topic
      in: query
      description: The topic that the record came from, or the one that it goes to
      schema: { type: string, maxLength: 4096 }
    source:
      name: source
      in: query
      description: The topic that the record came from
      schema: { type: string, maxLength: 4096 }
    target:
      name: target
      in: query
      description: The topic that the record will be delivered to
      schema: { type: string, maxLength: 4096 }
    group:
      name: group
      in: query
      description: The consumer group that failed; empty for none
      schema: { type: string, maxLength: 4096 }
    reason:
      name: reason
      in: query
      description: A Reason, in any letter case
      schema: { type: string, maxLength: 4096 }
    cause:
      name: cause
      in: query
      description: The id of a group of dead letters
      schema: { type: string, maxLength: 4096 }
    error:
      name: error
      in: query
      description: Part of the last error or its cause's title, in any letter case
      schema: { type: string, maxLength: 4096 }
    key:
      name: key
      in: query
      description: "Exactly this key. For one that is no text, `base64:` and its digits"
      schema: { type: string, maxLength: 4096 }
    request_id:
      name: request_id
      in: query
      description: Exactly this request id
      schema: { type: string, maxLength: 4096 }
    text:
      name: text
      in: query
      description: Part of the value, however its JSON is indented. For a dead letter, also of its edit and of its decoded key and value
      schema: { type: string, maxLength: 4096 }
    since:
      name: since
      in: query
      description: Died at or after this. RFC 3339, epoch milliseconds, or how long ago, such as 2h
      schema: { type: string, maxLength: 4096 }
    until:
      name: until
      in: query
      description: Died before this, written as `since` is
      schema: { type: string, maxLength: 4096 }
    cursor:
      name: cursor
      in: query
      description: The last page's `next_cursor`, with the same filter and order
      schema: { type: string }
    limit:
      name: limit
      in: query
      schema: { type: integer, minimum: 1, maximum: 1000, default: 50 }
    order:
      name: order
      in: query
      schema: { enum: [newest, oldest], default: newest }
    raw:
      name: raw
      in: query
      description: Take the key and the value as they are, whatever their schemas
      schema: { type: boolean, default: false }
    decoded:
      name: decoded
      in: query
      description: Write the key and the value that a replay would send as JSON text, where a schema reads them
      schema: { type: boolean, default: false }
    wait:
      name: wait
      in: query
      description: Answer after about this long, such as 200ms, with what has been found so far and a `next_cursor`
      schema: { type: string }
    paused_group:
      name: group
      in: query
      description: Only this consumer group's retries
      schema: { type: string, minLength: 1 }
    paused_topic:
      name: topic
      description: The topic that the records came from, or the one that they go to
      in: path
      required: true
      schema: { type: string, pattern: "^[A-Za-z0-9._-]{1,249}$" }
    job_id:
      name: id
      in: path
      required: true
      schema: { type: integer }

  responses:
    Text:
      description: Plain text
      content:
        text/plain:
          schema: { type: string }
    Error:
      description: >-
        400 a mistake in the request; 401 no token, or an unknown one; 403 a read token on a change, or
        a foreign origin or Host; 411 a body without Content-Length; 413 a body too large; 415 a body
        that is not application/json; 503 not ready, or the broker or the store failed
      content:
        application/json:
          schema: { $ref: "#/components/schemas/Error" }
    Forbidden:
      description: The request has a foreign origin or Host
      content:
        application/json:
          schema: { $ref: "#/components/schemas/Error" }
    NotFound:
      description: There is no such thing
      content:
        application/json:
          schema: { $ref: "#/components/schemas/Error" }
    Conflict:
      description: The id names several dead letters, or a job or an edit has this one just now
      content:
        application/json:
          schema: { $ref: "#/components/schemas/Error" }
    NotGone:
      description: The record that blocks the key is a dead letter, waits, or may be on its way
      content:
        application/json:
          schema: { $ref: "#/components/schemas/Error" }
    TooManyPauses:
      description: As many topics are paused, or have a rate, as can
      content:
        application/json:
          schema: { $ref: "#/components/schemas/Error" }
    TooManyJobs:
      description: Eight jobs are running
      content:
        application/json:
          schema: { $ref: "#/components/schemas/Error" }

  schemas:
    Error:
      type: object
      required: [error]
      properties:
        error: { type: string, description: "What is wrong, and what to do next" }
    Bytes:
      description: Null, text if the bytes are UTF-8, or else base64. It is `hidden` from a token that sees no payloads
      oneOf:
        - type: "null"
        - { type: object, required: [text], properties: { text: { type: string }, hidden: { const: true } } }
        - { type: object, required: [base64], properties: { base64: { type: string, contentEncoding: base64 } } }
    BytesInput:
      description: Bytes, or a plain string as text
      oneOf:
        - type: string
        - $ref: "#/components/schemas/Bytes"
    Decoded:
      description: A key or a value that names a schema. It has either `json` or `problem`
      type: object
      required: [schema_id]
      properties:
        schema_id: { type: string, description: "The id, or the GUID" }
        format: { enum: [AVRO, PROTOBUF, JSON] }
        subject: { type: string }
        version: { type: integer }
        json: { type: string, description: "JSON as text, so that no digit is lost. An edit takes it back" }
        problem: { type: string, description: "Why there are only the bytes" }
    DecodedParts:
      description: Only with `[schema_registry] url`, and not in an export
      type: object
      properties:
        key: { $ref: "#/components/schemas/Decoded" }
        value: { $ref: "#/components/schemas/Decoded" }
    Reason:
      enum: [UNSPECIFIED, EXHAUSTED, NOT_RETRYABLE, MALFORMED, REFUSED, UNDELIVERABLE]
    Partition:
      type: object
      required: [topic, partition]
      properties:
        topic: { type: string }
        partition: { type: integer, minimum: 0 }
    Scope:
      description: The partitions that the answer covers, and those that it lacks
      type: object
      required: [partitions, missing, incomplete]
      properties:
        partitions: { type: array, items: { $ref: "#/components/schemas/Partition" } }
        missing: { type: array, items: { $ref: "#/components/schemas/Partition" } }
        incomplete: { type: [string, "null"], description: "Why it lacks any" }
    Session:
      type: object
      required: [role, name, topics, groups, sees_payloads, has_tokens, is_demo, version]
      properties:
        role: { enum: [read, admin] }
        name: { type: string, description: "Whom decisions are put down to" }
        topics: { type: [string, "null"], description: "The globs that the caller is limited to, with commas between" }
        groups: { type: [string, "null"] }
        sees_payloads: { type: boolean }
        has_tokens: { type: boolean, description: "Whether the caller has signed in with one" }
        is_demo: { type: boolean }
        version: { type: string }

    Status:
      type: object
      required: [version, instance, group, started_at_ms, now_ms, ready, problems, totals, store, dead_letter_topic,
        partitions, missing, tiers, targets, pauses, lateness, by_instance]
      properties:
        version: { type: string }
        instance: { type: string, description: "The one that was asked. `version`, `started_at_ms` and `ready` are its own" }
        group: { type: string }
        started_at_ms: { type: integer }
        now_ms: { type: integer }
        ready: { type: boolean }
        problems: { type: array, items: { $ref: "#/components/schemas/Problem" } }
        totals: { $ref: "#/components/schemas/Totals" }
        store: { $ref: "#/components/schemas/Store" }
        dead_letter_topic: { type: string }
        partitions: { type: array, items: { $ref: "#/components/schemas/PartitionStatus" } }
        missing: { type: array, items: { $ref: "#/components/schemas/Partition" }, description: "Not counted" }
        by_instance: { type: array, items: { $ref: "#/components/schemas/InstanceStatus" } }
        tiers: { type: array, items: { $ref: "#/components/schemas/Tier" } }
        targets: { type: array, items: { $ref: "#/components/schemas/Target" } }
        pauses: { type: array, items: { $ref: "#/components/schemas/Pause" } }
        lateness: { $ref: "#/components/schemas/Lateness" }
    Problem:
      type: object
      required: [code, message]
      properties:
        code:
          enum: [not_ready, broker_away, store_full, store_nearly_full, overdue, paused, target_failing,
            topic_unsafe, stuck_dead_letters, dead_letters_unindexed, progress_unusable, fleet_unusable,
            partitions_missing]
        message: { type: string }
    Totals:
      type: object
      required: [waiting, overdue, unread, dead_letters, received, released, dead]
      properties:
        waiting: { type: integer, minimum: 0 }
        overdue: { type: integer, minimum: 0 }
        unread: { type: integer, minimum: 0, description: "On the retry topics, and not read yet" }
        dead_letters: { type: integer, minimum: 0, description: "Unresolved" }
        received: { type: integer, minimum: 0, description: "Since the start" }
        released: { type: integer, minimum: 0, description: "Since the start" }
        dead: { type: integer, minimum: 0, description: "Since the start" }
    Store:
      type: object
      required: [used_bytes, room_bytes]
      properties:
        used_bytes: { type: integer, minimum: 0 }
        room_bytes: { type: integer }
    InstanceStatus:
      type: object
      required: [name, started_at_ms, waiting, store]
      properties:
        name: { type: string }
        started_at_ms: { type: integer }
        waiting: { type: integer, minimum: 0 }
        store: { $ref: "#/components/schemas/Store" }
    PartitionStatus:
      allOf:
        - $ref: "#/components/schemas/Partition"
      type: object
      required: [waiting, unread]
      properties:
        waiting: { type: integer, minimum: 0 }
        unread: { type: integer, minimum: 0 }
    Tier:
      type: object
      required: [topic, waiting, received, released]
      properties:
        topic: { type: string }
        waiting: { type: integer, minimum: 0 }
        received: { type: integer, minimum: 0 }
        released: { type: integer, minimum: 0 }
    Target:
      type: object
      required: [topic, source, group, waiting, overdue, next_due_ms, received, released, dead, paused, rate_per_s, problem]
      properties:
        topic: { type: string, description: Where its records are delivered }
        source: { type: string, description: Where they came from }
        group: { type: string }
        waiting: { type: integer, minimum: 0 }
        overdue: { type: integer, minimum: 0 }
        next_due_ms: { type: [integer, "null"] }
        received: { type: integer, minimum: 0 }
        released: { type: integer, minimum: 0 }
        dead: { type: integer, minimum: 0 }
        paused: { type: boolean }
        rate_per_s: { type: [number, "null"] }
        problem: { type: [string, "null"], description: "Why the last send failed" }
    Lateness:
      description: From due time to acknowledgement, since the start
      type: object
      required: [bounds_ms, counts, sum_ms]
      properties:
        bounds_ms: { type: array, items: { type: integer } }
        counts:
          type: array
          items: { type: integer, minimum: 0 }
          description: One more than the bounds, and not cumulative
        sum_ms: { type: integer, minimum: 0 }
    Instances:
      type: object
      required: [group, items, is_rebalancing, problem]
      properties:
        group: { type: string }
        is_rebalancing: { type: boolean, description: "Then instances and partitions may be missing" }
        problem:
          type: [string, "null"]
          description: Why the broker did not list them; `items` then has this instance alone
        items: { type: array, items: { $ref: "#/components/schemas/Instance" } }
    Instance:
      type: object
      required: [id, name, client_id, host, is_self, partitions]
      properties:
        id: { type: string }
        name: { type: string }
        client_id: { type: string }
        host: { type: string }
        is_self: { type: boolean }
        partitions: { type: array, items: { $ref: "#/components/schemas/Partition" } }
    Pause:
      type: object
      required: [topic, by, at_ms]
      properties:
        topic: { type: string }
        group: { type: string, description: Absent if it holds every group }
        by: { type: string }
        at_ms: { type: integer }
    Pauses:
      type: object
      required: [items]
      properties:
        items: { type: array, items: { $ref: "#/components/schemas/Pause" } }
    PauseState:
      type: object
      required: [topic, paused]
      properties:
        topic: { type: string }
        group: { type: string }
        paused: { type: boolean }
        remaining:
          description: After a resume, the other pauses that still hold some of these retries
          type: array
          items: { $ref: "#/components/schemas/Pause" }

    Outage:
      type: object
      required: [group, dependency, state, since_ms, waiting, error, next_probe_ms, patience_ends_ms, recovered,
        recovered_per_s, eta_ms]
      properties:
        group: { type: string }
        dependency: { type: string, description: "Empty if the handler gave no name" }
        state: { enum: [down, recovering] }
        since_ms: { type: integer }
        waiting: { type: integer, minimum: 0 }
        error: { type: string, description: "The last one, cut to 300 bytes" }
        next_probe_ms: { type: [integer, "null"], description: "Null if no record could go" }
        patience_ends_ms: { type: integer, description: "When the oldest record spends attempts again" }
        recovered: { type: integer, minimum: 0, description: "Records that have got through" }
        recovered_per_s: { type: integer, minimum: 0 }
        eta_ms: { type: [integer, "null"], description: "While recovering: the time left" }
    Outages:
      allOf:
        - $ref: "#/components/schemas/Scope"
      type: object
      required: [items, has_more, now_ms]
      properties:
        items: { type: array, items: { $ref: "#/components/schemas/Outage" } }
        has_more: { type: boolean }
        now_ms: { type: integer }
    ProbeOrder:
      description: What is left out stands for all
      type: object
      additionalProperties: false
      properties:
        group: { type: string }
        dependency: { type: string }
    Probes:
      allOf:
        - $ref: "#/components/schemas/Scope"
      type: object
      required: [probes]
      properties:
        probes: { type: integer, minimum: 0 }
    Blocker:
      type: object
      required: [kind, offset]
      properties:
        kind:
          enum: [retry, outage, dead, on_its_way, gone]
          description: "`gone`: the consumer has just said that it still waits for a record that retryd does not have"
        offset: { type: integer, description: "On the source topic" }
        id: { type: string }
        error: { type: string }
        due_ms: { type: integer, description: "Of a retry" }
        dependency: { type: string, description: "Of an outage" }
        ref: { type: string, description: "Of a dead letter" }
    BlockedKey:
      type: object
      required: [id, group, topic, partition, key, since_ms, waiting, blocker]
      properties:
        id: { type: string }
        group: { type: string }
        topic: { type: string }
        partition: { type: integer }
        key: { $ref: "#/components/schemas/Bytes", description: "Cut to 256 bytes" }
        since_ms: { type: integer, description: "None of its records has been finished since" }
        waiting: { type: integer, minimum: 0, description: "The stored records behind it" }
        blocker: { $ref: "#/components/schemas/Blocker" }
    BlockedKeys:
      allOf:
        - $ref: "#/components/schemas/Scope"
      type: object
      required: [items, has_more, now_ms]
      properties:
        items: { type: array, items: { $ref: "#/components/schemas/BlockedKey" } }
        has_more: { type: boolean }
        now_ms: { type: integer }
    Follower:
      type: object
      required: [offset, id, request_id, size_bytes, is_marker]
      properties:
        offset: { type: integer }
        id: { type: string }
        request_id: { type: string }
        size_bytes: { type: integer, minimum: 0 }
        is_marker: { type: boolean, description: "It stands in for one that was cancelled" }
    BlockedKeyPage:
      allOf:
        - $ref: "#/components/schemas/BlockedKey"
      type: object
      required: [items, next_cursor]
      properties:
        items: { type: array, items: { $ref: "#/components/schemas/Follower" } }
        next_cursor: { type: [string, "null"] }
    KeyReleased:
      type: object
      required: [id, released]
      properties:
        id: { type: string }
        released: { const: true }
    RateOrder:
      type: object
      additionalProperties: false
      required: [rate]
      properties:
        rate: { type: string, description: "Such as 500/s or 20/m" }
    Rate:
      type: object
      required: [topic, rate_per_s]
      properties:
        topic: { type: string, description: "From the ini file, it can be a glob" }
        rate_per_s: { type: [number, "null"] }
        by: { type: string, description: "Absent if it is the ini file's" }
        at_ms: { type: integer }
    Rates:
      type: object
      required: [items]
      properties:
        items: { type: array, items: { $ref: "#/components/schemas/Rate" } }

    Summary:
      type: object
      required: [id, topic, target, group, attempt, replays, key, request_id, error, size_bytes]
      properties:
        id: { type: string }
        topic: { type: string, description: "Where it came from" }
        target: { type: string, description: "Where it goes" }
        group: { type: string }
        attempt: { type: integer, minimum: 0 }
        replays: { type: integer, minimum: 0 }
        key: { $ref: "#/components/schemas/Bytes", description: "Cut to 256 bytes" }
        request_id: { type: string }
        error: { type: string, description: "The last failure" }
        size_bytes: { type: integer, minimum: 0 }
    Detail:
      type: object
      required: [original, failures, remaining_ms]
      properties:
        original: { $ref: "#/components/schemas/Original" }
        failures: { type: array, items: { $ref: "#/components/schemas/Failure" } }
        remaining_ms: { type: array, items: { type: integer, minimum: 0 } }
    Original:
      type: object
      required: [topic, partition, offset, timestamp_ms, key, value, headers]
      properties:
        topic: { type: string }
        partition: { type: [integer, "null"] }
        offset: { type: [integer, "null"] }
        timestamp_ms: { type: [integer, "null"] }
        key: { $ref: "#/components/schemas/Bytes" }
        value: { $ref: "#/components/schemas/Bytes" }
        decoded: { $ref: "#/components/schemas/DecodedParts" }
        headers: { type: array, items: { $ref: "#/components/schemas/Header" } }
    Header:
      type: object
      required: [name, value]
      properties:
        name: { $ref: "#/components/schemas/Bytes" }
        value: { $ref: "#/components/schemas/Bytes" }
    Failure:
      type: object
      required: [at_ms, type, message]
      properties:
        at_ms: { type: integer }
        type: { type: string }
        message: { type: string }

    Pending:
      allOf:
        - $ref: "#/components/schemas/Summary"
      type: object
      required: [due_ms, source]
      properties:
        due_ms: { type: integer }
        source: { $ref: "#/components/schemas/Source" }
    Source:
      description: Its place on a retry topic
      allOf:
        - $ref: "#/components/schemas/Partition"
      type: object
      required: [offset]
      properties:
        offset: { type: integer, minimum: 0 }
    PendingPage:
      allOf:
        - $ref: "#/components/schemas/Scope"
      type: object
      required: [items, next_cursor, unlisted]
      properties:
        items: { type: array, items: { $ref: "#/components/schemas/Pending" } }
        next_cursor: { type: [string, "null"] }
        unlisted: { const: 0, deprecated: true }
    PendingRecord:
      allOf:
        - $ref: "#/components/schemas/Pending"
        - $ref: "#/components/schemas/Detail"
        - $ref: "#/components/schemas/Scope"
      type: object
    Upcoming:
      allOf:
        - $ref: "#/components/schemas/Scope"
      type: object
      required: [from_ms, step_ms, counts, overdue, later]
      properties:
        from_ms: { type: integer }
        step_ms: { type: integer, minimum: 0 }
        counts: { type: array, items: { type: integer, minimum: 0 } }
        overdue: { type: integer, minimum: 0 }
        later: { type: integer, minimum: 0 }
    PendingFilter:
      description: As the parameters of listPending
      type: object
      additionalProperties: false
      properties:
        id: { type: string }
        topic: { type: string }
        source: { type: string }
        target: { type: string }
        group: { type: string }
        key: { type: string }
        request_id: { type: string }
        text: { type: string }
        error: { type: string }
    PendingOrder:
      description: Needs a filter that is not empty, or else `all`
      type: object
      additionalProperties: false
      properties:
        filter: { $ref: "#/components/schemas/PendingFilter" }
        all: { type: boolean }
        dry_run: { type: boolean }
        snapshot: { $ref: "#/components/schemas/PendingSnapshot" }
    PendingSnapshot:
      description: From a dry run. With it, a change takes no record that arrived later
      type: object
      additionalProperties: { type: integer }
    PendingOutcome:
      allOf:
        - $ref: "#/components/schemas/Scope"
      type: object
      required: [matched, changed, left, paused, note, items, unlisted]
      properties:
        snapshot: { $ref: "#/components/schemas/PendingSnapshot" }
        matched: { type: integer, minimum: 0 }
        changed: { type: integer, minimum: 0 }
        left: { type: integer, minimum: 0, description: "On their way already, or counted by the snapshot and gone since" }
        paused: { type: integer, minimum: 0, description: "Of a release. Due now, but held by a pause" }
        note: { type: [string, "null"], description: "Why not all that was meant has been done" }
        items: { type: array, items: { $ref: "#/components/schemas/RecordOutcome" }, description: "The first 1,000 matched" }
        unlisted: { const: 0, deprecated: true }
    RecordOutcome:
      type: object
      required: [id, outcome]
      properties:
        id: { type: string }
        outcome: { enum: [waiting, cancelled, left, released, due, paused] }

    Dead:
      allOf:
        - $ref: "#/components/schemas/Summary"
      type: object
      required: [ref, reason, cause, died_at_ms, edited]
      properties:
        ref: { type: string, description: "Names exactly this dead letter" }
        reason: { $ref: "#/components/schemas/Reason" }
        cause: { type: string, description: "The id of its group" }
        died_at_ms: { type: integer }
        edited: { type: boolean }
        decoded_key: { type: string, description: "In a list, the start of the key's JSON, if a schema reads it" }
    DeadPage:
      type: object
      required: [items, next_cursor]
      properties:
        items: { type: array, items: { $ref: "#/components/schemas/Dead" } }
        next_cursor: { type: [string, "null"] }
        progress: { type: number, minimum: 0, maximum: 1, description: "If `wait` ran out: about how far the search is" }
        incomplete: { type: string, description: "Why it may lack the latest" }
        is_full: { const: true, description: "The store has no room for the rest" }
        unsearched:
          description: The schema registry was away, so `text` was sought only in the bytes of some dead letters
          type: object
          required: [count, problem]
          properties:
            count: { type: integer, minimum: 1 }
            problem: { type: string }
    DeadRecord:
      allOf:
        - $ref: "#/components/schemas/Dead"
        - $ref: "#/components/schemas/Detail"
      type: object
      required: [edit]
      properties:
        edit: { oneOf: [{ type: "null" }, { $ref: "#/components/schemas/Edit" }] }
    ExportedRecord:
      allOf:
        - $ref: "#/components/schemas/DeadRecord"
      type: object
      required: [wrapper]
      properties:
        wrapper: { type: string, contentEncoding: base64, description: "The RetryWrapper, byte for byte" }
    Edit:
      description: All that a replay will send
      type: object
      required: [by, at_ms, target, key, value, headers]
      properties:
        by: { type: string }
        at_ms: { type: integer }
        target: { type: string }
        key: { $ref: "#/components/schemas/Bytes" }
        value: { $ref: "#/components/schemas/Bytes" }
        decoded: { $ref: "#/components/schemas/DecodedParts" }
        headers: { type: array, items: { $ref: "#/components/schemas/Header" } }
    EditOrder:
      type: object
      additionalProperties: false
      properties:
        key: { $ref: "#/components/schemas/BytesInput" }
        value: { $ref: "#/components/schemas/BytesInput" }
        headers: { type: array, items: { $ref: "#/components/schemas/HeaderInput" }, description: "Replaces them all" }
        target: { type: string }
    HeaderInput:
      type: object
      additionalProperties: false
      required: [name, value]
      properties:
        name: { $ref: "#/components/schemas/BytesInput" }
        value: { $ref: "#/components/schemas/BytesInput" }
    ImportOrder:
      type: object
      additionalProperties: false
      required: [records]
      properties:
        records: { type: array, maxItems: 1000, description: "Each an ExportedRecord, or its `ref` and what is to change" }
        restore: { type: boolean, description: "Add those that this deployment lacks" }
        dry_run: { type: boolean }
    ImportOutcomes:
      type: object
      required: [items]
      properties:
        items: { type: array, items: { $ref: "#/components/schemas/ImportOutcome" } }
    ImportOutcome:
      type: object
      required: [outcome]
      properties:
        outcome:
          enum: [edited, restored, unchanged, resolved, missing, failed]
          description: "`resolved`: it has been replayed or discarded here. `missing`: it is not here, and `restore` would add it"
        error: { type: string, description: Why it failed }
    OriginalsOrder:
      description: Needs a filter that is not empty, or else `all`
      type: object
      additionalProperties: false
      properties:
        filter: { $ref: "#/components/schemas/DeadFilter" }
        all: { type: boolean }
        dry_run: { type: boolean }
    OriginalsOutcome:
      type: object
      required: [matched]
      properties:
        matched: { type: integer, minimum: 0, description: Those that had an edit }
    ErasureOrder:
      type: object
      additionalProperties: false
      properties:
        dry_run: { type: boolean, description: Only say whether it would be refused }
    Erasure:
      allOf:
        - $ref: "#/components/schemas/Scope"
      type: object
      required: [asked_at_ms, done, left, beyond]
      properties:
        asked_at_ms: { type: integer, minimum: 0, description: 0 if there has been none }
        done: { type: boolean, description: "Nothing is left, and every instance has answered" }
        left: { type: array, items: { $ref: "#/components/schemas/ErasurePlace" } }
        beyond: { type: array, items: { type: string }, description: What an erasure cannot reach }
    ErasurePlace:
      type: object
      required: [place, instance, problem]
      properties:
        place: { type: string, description: "`store`, a file, a topic, or TOPIC/PARTITION" }
        instance: { type: string, description: The one that looks after it }
        problem: { type: [string, "null"], description: What holds it up }
    Groups:
      type: object
      required: [total, group_count, items]
      properties:
        total: { type: integer, minimum: 0, description: "Dead letters in all groups" }
        group_count: { type: integer, minimum: 0 }
        incomplete: { type: string, description: "Why it may lack the latest" }
        is_full: { const: true, description: "The store has no room for the rest" }
        items: { type: array, items: { $ref: "#/components/schemas/Group" } }
    Group:
      type: object
      required: [id, count, topic, group, reason, error_type, error_pattern, first_seen_ms, last_seen_ms]
      properties:
        id: { type: string, description: "Use it as the `cause` filter" }
        count: { type: integer, minimum: 0 }
        topic: { type: string }
        group: { type: string }
        reason: { $ref: "#/components/schemas/Reason" }
        error_type: { type: string }
        error_pattern: { type: string, description: "With `#` for ids and numbers" }
        first_seen_ms: { type: integer }
        last_seen_ms: { type: integer }
    DeadFilter:
      description: As the parameters of listDead
      type: object
      additionalProperties: false
      properties:
        id: { type: string }
        ref: { type: string }
        topic: { type: string }
        group: { type: string }
        reason: { type: string }
        cause: { type: string }
        error: { type: string }
        key: { type: string }
        request_id: { type: string }
        text: { type: string }
        since: { type: string }
        until: { type: string }
        within_topics: { type: string, readOnly: true, description: "In a job, the limits of the token that started it" }
        within_groups: { type: string, readOnly: true }

    JobOrder:
      description: Needs a filter that is not empty, or else `all`
      type: object
      additionalProperties: false
      required: [action]
      properties:
        action: { enum: [replay, discard] }
        filter: { $ref: "#/components/schemas/DeadFilter" }
        all: { type: boolean }
        target: { type: string, description: "Replay to this topic instead" }
        rate: { type: string, description: "Such as 500/s or 20/m" }
        dry_run: { type: boolean }
        snapshot: { type: integer, minimum: 0, description: "From a dry run: the job takes what that counted" }
    About:
      description: The cause or the one dead letter that a filter names
      oneOf:
        - type: "null"
        - type: object
          required: [error, topic, group]
          properties:
            error: { type: string }
            topic: { type: string }
            group: { type: string }
            key: { $ref: "#/components/schemas/Bytes" }
    DryRun:
      type: object
      required: [matched, about, snapshot, note]
      properties:
        about: { $ref: "#/components/schemas/About" }
        matched: { type: integer, minimum: 0 }
        snapshot: { type: integer, minimum: 0, description: "Valid for a day, on every instance" }
        note: { type: [string, "null"], description: "Who has resolved the dead letter that the filter names" }
    Job:
      type: object
      required: [id, action, filter, about, target, rate_per_s, by, state, total, done, on_way, skipped, failed, problem,
        created_at_ms, finished_at_ms, eta_ms]
      properties:
        id: { type: integer }
        action: { enum: [replay, discard] }
        filter: { $ref: "#/components/schemas/DeadFilter" }
        about: { $ref: "#/components/schemas/About" }
        target: { type: [string, "null"] }
        rate_per_s: { type: [number, "null"] }
        by: { type: string }
        state: { enum: [counting, running, done, cancelled] }
        total: { type: integer, minimum: 0 }
        done: { type: integer, minimum: 0, description: "Resolved by this job" }
        on_way: { type: integer, minimum: 0, description: "Taken by it, and not resolved yet" }
        skipped: { type: integer, minimum: 0, description: "Resolved by someone else meanwhile, or dead again" }
        failed: { type: integer, minimum: 0 }
        problem: { type: [string, "null"] }
        created_at_ms: { type: integer }
        finished_at_ms: { type: [integer, "null"] }
        eta_ms: { type: [integer, "null"], description: "The time left" }
    Jobs:
      type: object
      required: [items]
      properties:
        items: { type: array, items: { $ref: "#/components/schemas/Job" } }

    DemoControls:
      type: object
      properties:
        failure_percent: { type: integer, minimum: 0, maximum: 100 }
        traffic_per_s: { type: integer, minimum: 0, maximum: 500 }
        database_down: { type: boolean }
        policy: { enum: [tiered, exponential] }
    Demo:
      allOf:
        - $ref: "#/components/schemas/DemoControls"
      type: object
      required: [time_factor, produced, succeeded, failed, outage, account]
      properties:
        time_factor: { type: number, description: "How many times faster than real" }
        produced: { type: integer, minimum: 0 }
        succeeded: { type: integer, minimum: 0 }
        failed: { type: integer, minimum: 0 }
        outage:
          description: What the latest outage has cost the two groups that read the orders
          type: array
          items:
            type: object
            required: [group, says_unavailable, failed_calls, dead_letters]
            properties:
              group: { type: string }
              says_unavailable: { type: boolean }
              failed_calls: { type: integer, minimum: 0 }
              dead_letters: { type: integer, minimum: 0 }
        account:
          description: An account that has met a failure, as the two groups that read its events saw it
          type: object
          required: [key, timelines]
          properties:
            key: { type: [string, "null"] }
            timelines: { type: array, items: { $ref: "#/components/schemas/DemoTimeline" } }
    DemoTimeline:
      type: object
      required: [group, ordered, calls, accounts, disordered]
      properties:
        group: { type: string }
        ordered: { type: boolean }
        calls:
          description: Each event's first failure and its success, as they came
          type: array
          items:
            type: object
            required: [sequence, event, saved]
            properties:
              sequence: { type: integer, minimum: 1 }
              event: { type: string }
              saved: { type: boolean }
        accounts: { type: integer, minimum: 0, description: "How many have had all their events saved" }
        disordered: { type: integer, minimum: 0, description: "How many of those out of order" }
