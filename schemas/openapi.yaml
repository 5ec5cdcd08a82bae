openapi: "3.1.0"
info:
  title: keepword
  version: "1"
  description: >-
    The HTTP front of keepword up and of ingest. An answer reflects every message stored before the request. Later releases add
    fields, so ignore those that you do not know. After a 503, send the same request again.
servers: [{url: "http://127.0.0.1:7420"}]
security: [{}, {grant: []}, {operator: []}]

paths:
  /v1/events:
    post:
      operationId: sendEvents
      tags: [messages]
      summary: "Store one event, in structured or binary mode, or a batch"
      parameters:
        - {name: return, in: query, description: "Leaves the body out of a 202.", schema: {enum: [minimal]}}
        - {name: Prefer, in: header, description: "With return=minimal, or Knative's reply, a 202 has no body.", schema: {type: string}}
      requestBody:
        required: true
        content:
          application/cloudevents+json: {schema: {$ref: "#/components/schemas/Event"}}
          application/cloudevents-batch+json: {schema: {type: array, maxItems: 10000, items: {$ref: "#/components/schemas/Event"}}}
          application/json: {schema: {description: "An event, a batch, or with ce- headers the data."}}
      responses:
        "202": {description: Accepted, content: {application/json: {schema: {$ref: "#/components/schemas/Stored"}}}}
        default: {$ref: "#/components/responses/Problem"}
    options:
      operationId: allowDelivery
      tags: [messages]
      summary: Answer the handshake of a CloudEvents webhook
      parameters: [{name: WebHook-Request-Origin, in: header, schema: {type: string}}]
      responses:
        "200":
          description: "Consent, if the request named an origin."
          headers:
            Allow: {schema: {type: string}}
            WebHook-Allowed-Origin: {schema: {type: string}}
            WebHook-Allowed-Rate: {schema: {type: string}}
        default: {$ref: "#/components/responses/Problem"}
  /v1/traces:
    post:
      operationId: sendSpans
      tags: [messages]
      summary: "Take OpenTelemetry spans by OTLP/HTTP, and record the agents' work in them"
      description: "Where credentials are required, it takes a relay's. The body may be gzipped, and the answer has its type."
      requestBody:
        required: true
        content:
          application/x-protobuf: {}
          application/json: {schema: {type: object, description: An ExportTraceServiceRequest.}}
      responses:
        "200":
          description: "The spans are on disk, but for any that partialSuccess counts."
          content:
            application/x-protobuf: {}
            application/json: {schema: {type: object, description: An ExportTraceServiceResponse.}}
        default:
          description: "A google.rpc.Status. After 503, send them again."
          content:
            application/x-protobuf: {}
            application/json: {schema: {type: object, required: [message], properties: {message: {type: string}}}}
  /v1/agents/{agent}/inbox:
    post:
      operationId: callInbox
      tags: [agents]
      summary: "Read the messages, findings and rejections meant for an agent"
      parameters: [{$ref: "#/components/parameters/agentInPath"}]
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/InboxRequest"}}}}
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/InboxPage"}}}}
        default: {$ref: "#/components/responses/Problem"}
  /v1/agents/{agent}/channel:
    post:
      operationId: callChannel
      tags: [agents]
      summary: Read a channel
      parameters: [{$ref: "#/components/parameters/agentInPath"}]
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/ChannelRequest"}}}}
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/InboxPage"}}}}
        default: {$ref: "#/components/responses/Problem"}
  /v1/agents/{agent}/tasks:
    post:
      operationId: callTasks
      tags: [agents]
      summary: "List the work that an agent could claim, or take one task"
      parameters: [{$ref: "#/components/parameters/agentInPath"}]
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/TasksRequest"}}}}
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/Tasks"}}}}
        default: {$ref: "#/components/responses/Problem"}
  /v1/agents/{agent}/claim:
    post:
      operationId: callClaim
      tags: [agents]
      summary: "Take a task for one worker, or renew the claim"
      parameters: [{$ref: "#/components/parameters/agentInPath"}]
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/ClaimRequest"}}}}
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/Claim"}}}}
        default: {$ref: "#/components/responses/Problem"}
  /v1/agents/{agent}/outcome:
    post:
      operationId: callOutcome
      tags: [agents]
      summary: "Wait for how a request ends, through any hand-offs, and for its verdict"
      parameters: [{$ref: "#/components/parameters/agentInPath"}]
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/OutcomeRequest"}}}}
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/Resolution"}}}}
        default: {$ref: "#/components/responses/Problem"}
  /v1/agents/{agent}/receipt:
    post:
      operationId: callReceipt
      tags: [agents]
      summary: Learn what came of a stored message
      parameters: [{$ref: "#/components/parameters/agentInPath"}]
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/ReceiptRequest"}}}}
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/MessageReceipt"}}}}
        default: {$ref: "#/components/responses/Problem"}
  /v1/agents/{agent}/trust:
    post:
      operationId: callTrust
      tags: [agents]
      summary: "Learn how far an agent can be believed"
      parameters: [{$ref: "#/components/parameters/agentInPath"}]
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/TrustRequest"}}}}
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/Trust"}}}}
        default: {$ref: "#/components/responses/Problem"}
  /v1/agents/{agent}/available:
    post:
      operationId: callAvailable
      tags: [agents]
      summary: "Learn who serves a role or a capability, the best first"
      parameters: [{$ref: "#/components/parameters/agentInPath"}]
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/AvailableRequest"}}}}
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/Availability"}}}}
        default: {$ref: "#/components/responses/Problem"}
  /v1/artefacts:
    get:
      operationId: listArtefacts
      tags: [artefacts]
      summary: List the artefacts by name
      parameters:
        - {$ref: "#/components/parameters/since"}
        - {$ref: "#/components/parameters/until"}
        - {$ref: "#/components/parameters/after"}
        - {$ref: "#/components/parameters/limit"}
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/StoredArtefactPage"}}}}
        default: {$ref: "#/components/responses/Problem"}
  /v1/artefacts/{name}:
    get:
      operationId: getArtefact
      tags: [artefacts]
      summary: "Get an artefact, whose name may have slashes"
      parameters: [{$ref: "#/components/parameters/nameInPath"}]
      responses: {"200": {description: OK, content: {application/octet-stream: {}}}, default: {$ref: "#/components/responses/Problem"}}
    put:
      operationId: putArtefact
      tags: [artefacts]
      summary: Store an artefact under a name that is written once
      parameters: [{$ref: "#/components/parameters/nameInPath"}]
      requestBody: {required: true, content: {application/octet-stream: {}}}
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/StoredArtefact"}}}}
        default: {$ref: "#/components/responses/Problem"}
  /v1/totals:
    get:
      operationId: getTotals
      tags: [record]
      summary: "Count the messages, once every service has caught up"
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/Totals"}}}}
        default: {$ref: "#/components/responses/Problem"}
  /v1/commitments:
    get:
      operationId: listCommitments
      tags: [record]
      summary: List commitments; agent is either party
      parameters:
        - {$ref: "#/components/parameters/agent"}
        - {$ref: "#/components/parameters/channel"}
        - {$ref: "#/components/parameters/correlation_id"}
        - {$ref: "#/components/parameters/since"}
        - {$ref: "#/components/parameters/until"}
        - {$ref: "#/components/parameters/order"}
        - {$ref: "#/components/parameters/after"}
        - {$ref: "#/components/parameters/limit"}
        - {name: state, in: query, schema: {enum: [live, OPEN, ACKNOWLEDGED, FULFILLED, FAILED, DECLINED, DELEGATED, CANCELLED, EXPIRED]}}
        - {name: kind, in: query, schema: {enum: [COMMAND, QUERY]}}
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/CommitmentPage"}}}}
        default: {$ref: "#/components/responses/Problem"}
  /v1/findings:
    get:
      operationId: listFindings
      tags: [record]
      summary: List findings
      parameters:
        - {$ref: "#/components/parameters/agent"}
        - {$ref: "#/components/parameters/channel"}
        - {$ref: "#/components/parameters/correlation_id"}
        - {$ref: "#/components/parameters/since"}
        - {$ref: "#/components/parameters/until"}
        - {$ref: "#/components/parameters/order"}
        - {$ref: "#/components/parameters/after"}
        - {$ref: "#/components/parameters/limit"}
        - {name: state, in: query, schema: {enum: [open, acknowledged]}}
        - {name: details, in: query, schema: {type: boolean}, description: Add the detail of up to 100 findings that rest on checks.}
        - {name: kind, in: query, schema: {$ref: "#/components/schemas/FindingKind"}}
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/FindingPage"}}}}
        default: {$ref: "#/components/responses/Problem"}
  /v1/attestations:
    get:
      operationId: listAttestations
      tags: [record]
      summary: List attestations
      parameters:
        - {$ref: "#/components/parameters/agent"}
        - {$ref: "#/components/parameters/channel"}
        - {$ref: "#/components/parameters/correlation_id"}
        - {$ref: "#/components/parameters/since"}
        - {$ref: "#/components/parameters/until"}
        - {$ref: "#/components/parameters/order"}
        - {$ref: "#/components/parameters/after"}
        - {$ref: "#/components/parameters/limit"}
        - {name: kind, in: query, schema: {enum: [done, false_done, wrong_word, failure, decline, expired, review, SOUND, FLAGGED, ENDORSED, CHALLENGED]}}
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/AttestationPage"}}}}
        default: {$ref: "#/components/responses/Problem"}
  /v1/rejections:
    get:
      operationId: listRejections
      tags: [record]
      summary: List rejected messages with their reasons
      parameters:
        - {$ref: "#/components/parameters/agent"}
        - {$ref: "#/components/parameters/channel"}
        - {$ref: "#/components/parameters/since"}
        - {$ref: "#/components/parameters/until"}
        - {$ref: "#/components/parameters/order"}
        - {$ref: "#/components/parameters/after"}
        - {$ref: "#/components/parameters/limit"}
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/RejectionPage"}}}}
        default: {$ref: "#/components/responses/Problem"}
  /v1/trace/{channel}/{id}:
    get:
      operationId: getTrace
      tags: [record]
      summary: "Get the last 10 requests under a correlation id, with hand-offs and subtasks"
      parameters: [{$ref: "#/components/parameters/channelInPath"}, {$ref: "#/components/parameters/idInPath"}]
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/Trace"}}}}
        default: {$ref: "#/components/responses/Problem"}
  /v1/questions/{channel}/{id}:
    get:
      operationId: getCheckQuestion
      tags: [record]
      summary: Get what a check is sent about the newest DONE under a correlation id
      parameters: [{$ref: "#/components/parameters/channelInPath"}, {$ref: "#/components/parameters/idInPath"}]
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/CheckQuestion"}}}}
        default: {$ref: "#/components/responses/Problem"}
  /v1/activity/{agent}:
    get:
      operationId: listActivity
      tags: [record]
      summary: List what an agent has said in channels
      parameters:
        - {$ref: "#/components/parameters/agentInPath"}
        - {$ref: "#/components/parameters/since"}
        - {$ref: "#/components/parameters/until"}
        - {$ref: "#/components/parameters/order"}
        - {$ref: "#/components/parameters/after"}
        - {$ref: "#/components/parameters/limit"}
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/SaidPage"}}}}
        default: {$ref: "#/components/responses/Problem"}
  /v1/doubts:
    get:
      operationId: rankDoubts
      tags: [record]
      summary: Rank the newest DONEs that have no check or review
      description: It is advice, and no part of the record. A person whose grant is for every channel may ask too.
      parameters:
        - {$ref: "#/components/parameters/agent"}
        - {$ref: "#/components/parameters/channel"}
        - {$ref: "#/components/parameters/since"}
        - {$ref: "#/components/parameters/until"}
        - {$ref: "#/components/parameters/limit"}
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/Doubts"}}}}
        default: {$ref: "#/components/responses/Problem"}
  /v1/work/{commitment}:
    get:
      operationId: getWork
      tags: [record]
      summary: Get the messages behind a DONE
      parameters: [{name: commitment, in: path, required: true, schema: {type: integer}}]
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/Work"}}}}
        default: {$ref: "#/components/responses/Problem"}
  /v1/trust:
    get:
      operationId: listScores
      tags: [record]
      summary: List the agents' scores by name
      parameters: [{$ref: "#/components/parameters/after"}, {$ref: "#/components/parameters/limit"}]
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/ScorePage"}}}}
        default: {$ref: "#/components/responses/Problem"}
  /v1/trust/{agent}:
    get:
      operationId: explainScore
      tags: [record]
      summary: "Get one score with what moved it, by capability and by version"
      parameters:
        - {$ref: "#/components/parameters/agentInPath"}
        - {$ref: "#/components/parameters/since"}
        - {$ref: "#/components/parameters/until"}
        - {name: agentversion, in: query, schema: {type: string}, description: The version to compare; by default the newest.}
        - {name: against, in: query, schema: {type: string}, description: The version to compare it with; by default the one before it.}
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/Explanation"}}}}
        default: {$ref: "#/components/responses/Problem"}
  /v1/amendments:
    post:
      operationId: amend
      tags: [record]
      summary: "Void attestations, acknowledge findings, cancel or reassign commitments, or suspend or resume an agent"
      security: [{operator: []}]
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/AmendRequest"}}}}
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/Amended"}}}}
        default: {$ref: "#/components/responses/Problem"}
  /v1/ledgers:
    get:
      operationId: listLedgers
      tags: [identity]
      summary: List the refusal ledgers
      parameters: [{$ref: "#/components/parameters/after"}, {$ref: "#/components/parameters/limit"}]
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/LedgerHeadPage"}}}}
        default: {$ref: "#/components/responses/Problem"}
    post:
      operationId: importLedger
      tags: [identity]
      summary: "Import a ledger; 422 if its chain is broken, 409 if it forks"
      security: [{operator: []}]
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/LedgerExport"}}}}
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/Imported"}}}}
        default: {$ref: "#/components/responses/Problem"}
  /v1/ledgers/{agent}/entries:
    get:
      operationId: listEntries
      tags: [identity]
      summary: List an agent's refusals
      parameters:
        - {$ref: "#/components/parameters/agentInPath"}
        - {$ref: "#/components/parameters/full"}
        - {$ref: "#/components/parameters/order"}
        - {$ref: "#/components/parameters/after"}
        - {$ref: "#/components/parameters/limit"}
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/LedgerRowPage"}}}}
        default: {$ref: "#/components/responses/Problem"}
    post:
      operationId: logRefusal
      tags: [identity]
      summary: Enter a refusal in an agent's ledger
      parameters: [{$ref: "#/components/parameters/agentInPath"}]
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/Refusal"}}}}
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/LedgerHead"}}}}
        default: {$ref: "#/components/responses/Problem"}
  /v1/ledgers/{agent}/export:
    get:
      operationId: exportLedger
      tags: [identity]
      summary: Export a ledger
      parameters: [{$ref: "#/components/parameters/agentInPath"}, {$ref: "#/components/parameters/full"}]
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/LedgerExport"}}}}
        default: {$ref: "#/components/responses/Problem"}
  /v1/verdicts:
    get:
      operationId: listVerdicts
      tags: [identity]
      summary: List the outcomes of identity checks
      parameters:
        - {$ref: "#/components/parameters/agent"}
        - {$ref: "#/components/parameters/since"}
        - {$ref: "#/components/parameters/until"}
        - {$ref: "#/components/parameters/order"}
        - {$ref: "#/components/parameters/after"}
        - {$ref: "#/components/parameters/limit"}
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/IdentityVerdictPage"}}}}
        default: {$ref: "#/components/responses/Problem"}
  /v1/identity/{agent}/predict:
    post:
      operationId: predict
      tags: [identity]
      summary: Say which option an agent would refuse
      parameters: [{$ref: "#/components/parameters/agentInPath"}]
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/PredictRequest"}}}}
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/Prediction"}}}}
        default: {$ref: "#/components/responses/Problem"}
  /v1/identity/{agent}/ask:
    post:
      operationId: askToVerify
      tags: [identity]
      summary: "Ask for an agent to be verified, and wait for the verdict"
      parameters: [{$ref: "#/components/parameters/agentInPath"}]
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/AskRequest"}}}}
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/VerifyAnswer"}}}}
        default: {$ref: "#/components/responses/Problem"}
  /v1/identity/{agent}/questions:
    post:
      operationId: chooseQuestions
      tags: [identity]
      summary: Get the questions of an enrolment
      security: [{operator: []}]
      parameters: [{$ref: "#/components/parameters/agentInPath"}]
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/QuestionsRequest"}}}}
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/Enrolment"}}}}
        default: {$ref: "#/components/responses/Problem"}
  /v1/identity/{agent}/enrol:
    post:
      operationId: enrol
      tags: [identity]
      summary: Enter an agent's answers in its ledger
      security: [{operator: []}]
      parameters: [{$ref: "#/components/parameters/agentInPath"}]
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/Enrolment"}}}}
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/Enrolled"}}}}
        default: {$ref: "#/components/responses/Problem"}
  /v1/identity/{agent}/plan:
    post:
      operationId: planCheck
      tags: [identity]
      summary: Get the probes of a check
      security: [{operator: []}]
      parameters: [{$ref: "#/components/parameters/agentInPath"}]
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/PlanRequest"}}}}
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/Check"}}}}
        default: {$ref: "#/components/responses/Problem"}
  /v1/identity/{agent}/verify:
    post:
      operationId: judgeCheck
      tags: [identity]
      summary: Judge an agent's answers to the probes
      security: [{operator: []}]
      parameters: [{$ref: "#/components/parameters/agentInPath"}]
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/Check"}}}}
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/IdentityReport"}}}}
        default: {$ref: "#/components/responses/Problem"}
  /v1/checkpoint:
    get:
      operationId: getCheckpoint
      tags: [audit]
      summary: Get a signed checkpoint of everything stored so far
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/SignedCheckpoint"}}}}
        default: {$ref: "#/components/responses/Problem"}
  /v1/checkpoint/{stream}:
    get:
      operationId: getCheckpointNote
      tags: [audit]
      summary: Get one stream's checkpoint as a C2SP note
      parameters: [{$ref: "#/components/parameters/streamInPath"}]
      responses: {"200": {description: OK, content: {text/plain: {}}}, default: {$ref: "#/components/responses/Problem"}}
  /v1/consistency/{stream}:
    get:
      operationId: proveConsistency
      tags: [audit]
      summary: Prove that a stream has only grown between two sizes
      parameters:
        - {$ref: "#/components/parameters/streamInPath"}
        - {name: from, in: query, schema: {type: integer}}
        - {name: to, in: query, schema: {type: integer}}
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/Consistency"}}}}
        default: {$ref: "#/components/responses/Problem"}
  /v1/receipts/commitments/{channel}/{id}:
    get:
      operationId: proveCommitment
      tags: [audit]
      summary: Get the receipt of a commitment
      parameters:
        - {$ref: "#/components/parameters/channelInPath"}
        - {$ref: "#/components/parameters/idInPath"}
        - {name: commitment, in: query, schema: {type: integer}, description: Its id; the newest if absent.}
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/ProofReceipt"}}}}
        default: {$ref: "#/components/responses/Problem"}
  /v1/receipts/ledgers/{agent}:
    get:
      operationId: proveEntry
      tags: [audit]
      summary: Get the receipt of a ledger entry
      parameters:
        - {$ref: "#/components/parameters/agentInPath"}
        - {name: entry, in: query, schema: {type: integer}, description: From 1; the newest if absent.}
        - {name: closed, in: query, schema: {type: boolean}, description: Leave its text out.}
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/ProofReceipt"}}}}
        default: {$ref: "#/components/responses/Problem"}
  /v1/export:
    get:
      operationId: exportRecord
      tags: [audit]
      summary: Export the record as a bundle for replay
      description: "`keepword replay` asks with `Accept` for a packed form of the same lines, which is private to it."
      security: [{operator: []}]
      parameters:
        - {$ref: "#/components/parameters/full"}
        - {$ref: "#/components/parameters/channel"}
        - {$ref: "#/components/parameters/since"}
        - {$ref: "#/components/parameters/until"}
        - {name: from_snapshot, in: query, schema: {type: boolean}, description: Only what came after the newest snapshot.}
      responses: {"200": {description: OK, content: {application/jsonl: {}}}, default: {$ref: "#/components/responses/Problem"}}
  /v1/backup:
    get:
      operationId: backUp
      tags: [audit]
      summary: Get a backup of every stream
      security: [{operator: []}]
      responses: {"200": {description: OK, content: {application/zip: {}}}, default: {$ref: "#/components/responses/Problem"}}
  /v1/redactions:
    post:
      operationId: redact
      tags: [audit]
      summary: Erase a message or a ledger entry
      security: [{operator: []}]
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/RedactRequest"}}}}
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/Redacted"}}}}
        default: {$ref: "#/components/responses/Problem"}
  /v1/archive:
    post:
      operationId: archive
      tags: [audit]
      summary: Move old records to the archive, and answer when that is done
      security: [{operator: []}]
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/ArchiveRequest"}}}}
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/Archived"}}}}
        default: {$ref: "#/components/responses/Problem"}
  /v1/forgettings:
    post:
      operationId: forget
      tags: [audit]
      summary: Delete old records for good, and answer when that is done
      security: [{operator: []}]
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/ForgetRequest"}}}}
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/Forgotten"}}}}
        default: {$ref: "#/components/responses/Problem"}
  /v1/holds:
    post:
      operationId: hold
      tags: [audit]
      summary: Place or lift a legal hold
      security: [{operator: []}]
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/HoldRequest"}}}}
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/ArchiveStatus"}}}}
        default: {$ref: "#/components/responses/Problem"}
  /v1/mirror:
    get:
      operationId: getMirror
      tags: [mirror]
      summary: Get how the mirror stands
      security: [{operator: []}]
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/Mirror"}}}}
        default: {$ref: "#/components/responses/Problem"}
  /v1/mirror/jobs:
    post:
      operationId: startJob
      tags: [mirror]
      summary: Start a job on the mirror
      security: [{operator: []}]
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/JobRequest"}}}}
      responses:
        "202": {description: Accepted, content: {application/json: {schema: {$ref: "#/components/schemas/Job"}}}}
        default: {$ref: "#/components/responses/Problem"}
  /v1/mirror/jobs/{id}:
    get:
      operationId: getJob
      tags: [mirror]
      summary: "Get a job once it has ended, or after a short wait"
      security: [{operator: []}]
      parameters: [{$ref: "#/components/parameters/idInPath"}]
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/Job"}}}}
        default: {$ref: "#/components/responses/Problem"}
  /v1/grants:
    get:
      operationId: listGrants
      tags: [access]
      summary: List what each name may do
      parameters: [{$ref: "#/components/parameters/after"}, {$ref: "#/components/parameters/limit"}]
      security: [{operator: []}]
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/GrantPage"}}}}
        default: {$ref: "#/components/responses/Problem"}
    post:
      operationId: addGrant
      tags: [access]
      summary: "Grant a name a role, and get its token once"
      security: [{operator: []}]
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/Grant"}}}}
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/Credential"}}}}
        default: {$ref: "#/components/responses/Problem"}
  /v1/grants/{agent}:
    delete:
      operationId: revokeGrant
      tags: [access]
      summary: Revoke a grant
      security: [{operator: []}]
      parameters: [{$ref: "#/components/parameters/agentInPath"}]
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/Grant"}}}}
        default: {$ref: "#/components/responses/Problem"}
  /livez:
    get:
      operationId: live
      tags: [health]
      summary: Answer while the process runs
      security: []
      responses: {"200": {description: OK, content: {text/plain: {}}}, default: {$ref: "#/components/responses/Problem"}}
  /readyz:
    get:
      operationId: ready
      tags: [health]
      summary: Answer while messages can be stored and the stages of this process work
      security: []
      responses: {"200": {description: OK, content: {text/plain: {}}}, default: {$ref: "#/components/responses/Problem"}}
  /readyz/persister:
    get:
      operationId: persisterReady
      tags: [health]
      summary: Answer while nothing holds the mirror up
      security: []
      responses: {"200": {description: OK, content: {text/plain: {}}}, default: {$ref: "#/components/responses/Problem"}}
  /metrics:
    get:
      operationId: getMetrics
      tags: [health]
      summary: Get metrics for Prometheus
      responses: {"200": {description: OK, content: {text/plain: {}}}, default: {$ref: "#/components/responses/Problem"}}
  /v1/status:
    get:
      operationId: getStatus
      tags: [health]
      summary: "List the replicas of each stage, with their lag"
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/Status"}}}}
        default: {$ref: "#/components/responses/Problem"}
  /v1/rules:
    get:
      operationId: getRules
      tags: [record]
      summary: "The version of the rules in force, and the newest that this replica knows"
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/Rules"}}}}
        default: {$ref: "#/components/responses/Problem"}
    post:
      operationId: upgrade
      tags: [record]
      summary: "Put later rules in force; 409 if they are earlier, or a replica is too old for them"
      security: [{operator: []}]
      requestBody:
        required: true
        content: {application/json: {schema: {type: object, required: [rules], properties: {rules: {type: integer, minimum: 1}}}}}
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/Rules"}}}}
        default: {$ref: "#/components/responses/Problem"}
  /:
    get:
      operationId: showAttention
      tags: [dashboard]
      summary: "What needs attention"
      parameters:
        - {$ref: "#/components/parameters/from"}
        - {$ref: "#/components/parameters/to"}
      responses: {"200": {description: OK, content: {text/html: {}}}, default: {$ref: "#/components/responses/Page"}}
  /inbox:
    get:
      operationId: showInbox
      tags: [dashboard]
      summary: "What agents have asked of the visitor"
      parameters:
        - {$ref: "#/components/parameters/from"}
        - {$ref: "#/components/parameters/to"}
        - {$ref: "#/components/parameters/after"}
      responses: {"200": {description: OK, content: {text/html: {}}}, default: {$ref: "#/components/responses/Page"}}
  /work:
    get:
      operationId: showWork
      tags: [dashboard]
      summary: "Commitments, and how each stands"
      parameters:
        - {name: state, in: query, schema: {type: string}}
        - {name: pool, in: query, schema: {type: string}}
        - {$ref: "#/components/parameters/agent"}
        - {$ref: "#/components/parameters/channel"}
        - {$ref: "#/components/parameters/after"}
        - {$ref: "#/components/parameters/from"}
        - {$ref: "#/components/parameters/to"}
      responses: {"200": {description: OK, content: {text/html: {}}}, default: {$ref: "#/components/responses/Page"}}
  /findings:
    get:
      operationId: showFindings
      tags: [dashboard]
      summary: "Findings, the newest first"
      parameters:
        - {name: kind, in: query, schema: {type: string}}
        - {name: state, in: query, schema: {type: string}}
        - {$ref: "#/components/parameters/agent"}
        - {$ref: "#/components/parameters/channel"}
        - {$ref: "#/components/parameters/after"}
        - {$ref: "#/components/parameters/from"}
        - {$ref: "#/components/parameters/to"}
      responses: {"200": {description: OK, content: {text/html: {}}}, default: {$ref: "#/components/responses/Page"}}
  /doubts:
    get:
      operationId: showDoubts
      tags: [dashboard]
      summary: "The next DONE to review"
      parameters:
        - {$ref: "#/components/parameters/agent"}
        - {$ref: "#/components/parameters/channel"}
        - {$ref: "#/components/parameters/from"}
        - {$ref: "#/components/parameters/to"}
      responses: {"200": {description: OK, content: {text/html: {}}}, default: {$ref: "#/components/responses/Page"}}
  /agents:
    get:
      operationId: showAgents
      tags: [dashboard]
      summary: "Scores and ledgers"
      parameters:
        - {$ref: "#/components/parameters/after"}
        - {$ref: "#/components/parameters/from"}
        - {$ref: "#/components/parameters/to"}
      responses: {"200": {description: OK, content: {text/html: {}}}, default: {$ref: "#/components/responses/Page"}}
  /agent:
    get:
      operationId: showAgent
      tags: [dashboard]
      summary: "One agent"
      parameters:
        - {name: name, in: query, required: true, schema: {type: string}}
        - {$ref: "#/components/parameters/from"}
        - {$ref: "#/components/parameters/to"}
      responses: {"200": {description: OK, content: {text/html: {}}}, default: {$ref: "#/components/responses/Page"}}
  /task:
    get:
      operationId: showTask
      tags: [dashboard]
      summary: "One correlation id's timeline"
      parameters:
        - {$ref: "#/components/parameters/channel"}
        - {name: id, in: query, required: true, schema: {type: string}}
        - {$ref: "#/components/parameters/from"}
        - {$ref: "#/components/parameters/to"}
      responses: {"200": {description: OK, content: {text/html: {}}}, default: {$ref: "#/components/responses/Page"}}
  /steps:
    get:
      operationId: showSteps
      tags: [dashboard]
      summary: "Every step of a request, whole"
      parameters:
        - {name: request, in: query, required: true, schema: {type: string}}
        - {$ref: "#/components/parameters/after"}
      responses: {"200": {description: OK, content: {text/html: {}}}, default: {$ref: "#/components/responses/Page"}}
  /rejected:
    get:
      operationId: showRejected
      tags: [dashboard]
      summary: "Rejected messages"
      parameters:
        - {$ref: "#/components/parameters/agent"}
        - {$ref: "#/components/parameters/channel"}
        - {name: field, in: query, schema: {type: string}}
        - {$ref: "#/components/parameters/after"}
        - {$ref: "#/components/parameters/from"}
        - {$ref: "#/components/parameters/to"}
      responses: {"200": {description: OK, content: {text/html: {}}}, default: {$ref: "#/components/responses/Page"}}
  /system:
    get:
      operationId: showSystem
      tags: [dashboard]
      summary: "Lag, the checkpoint, the mirror and alerts"
      responses: {"200": {description: OK, content: {text/html: {}}}, default: {$ref: "#/components/responses/Page"}}
  /search:
    get:
      operationId: showSearch
      tags: [dashboard]
      summary: "Tasks by their words or the start of their id, and names"
      parameters:
        - {name: q, in: query, schema: {type: string}}
        - {$ref: "#/components/parameters/from"}
        - {$ref: "#/components/parameters/to"}
      responses: {"200": {description: OK, content: {text/html: {}}}, default: {$ref: "#/components/responses/Page"}}
  /signin:
    get:
      operationId: showSignIn
      tags: [dashboard]
      summary: "The form that takes a token"
      responses: {"200": {description: OK, content: {text/html: {}}}, default: {$ref: "#/components/responses/Page"}}

components:
  securitySchemes:
    operator: {type: http, scheme: bearer, description: The file operator.token in the data folder.}
    grant: {type: http, scheme: bearer, description: A token from POST /v1/grants.}
  responses:
    Page: {description: A page that says what went wrong., content: {text/html: {}}}
    Problem:
      description: An RFC 9457 problem document.
      content: {application/problem+json: {schema: {$ref: "#/components/schemas/Problem"}}}
  parameters:
    agent: {name: agent, in: query, schema: {type: string}}
    channel: {name: channel, in: query, schema: {type: string}}
    correlation_id: {name: correlation_id, in: query, schema: {type: string}, description: Needs channel.}
    since: {name: since, in: query, schema: {type: string, format: date-time}, description: Inclusive.}
    until: {name: until, in: query, schema: {type: string, format: date-time}, description: Exclusive.}
    from: {name: since, in: query, schema: {type: string}, description: "A time as a person types it, such as 2h or yesterday. Inclusive."}
    to: {name: until, in: query, schema: {type: string}, description: Likewise. Exclusive.}
    order: {name: order, in: query, schema: {enum: [oldest, newest]}}
    after: {name: after, in: query, schema: {type: string}, description: The next of the page before.}
    limit: {name: limit, in: query, schema: {type: integer, minimum: 1, maximum: 1000, default: 100}}
    full: {name: full, in: query, schema: {type: boolean}, description: Include holdouts. It needs the operator's token.}
    agentInPath: {name: agent, in: path, required: true, schema: {type: string}}
    channelInPath: {name: channel, in: path, required: true, schema: {type: string}}
    idInPath: {name: id, in: path, required: true, schema: {type: string}}
    nameInPath: {name: name, in: path, required: true, schema: {type: string}}
    streamInPath: {name: stream, in: path, required: true, schema: {type: string}}
  schemas:
    AccountStatus:
      type: object
      required: [name, memories, quota, agents]
      properties:
        name: {type: string}
        memories: {type: integer}
        quota: {type: integer}
        agents: {items: {$ref: "#/components/schemas/AgentStatus"}, type: array}
    AgentStatus:
      type: object
      required: [agent, entries, mirrored]
      properties: {agent: {type: string}, entries: {type: integer}, mirrored: {type: integer}, bridge: {type: string}}
    AmendRequest:
      type: object
      required: [action, reason]
      properties:
        action: {enum: [void, acknowledge, cancel, reassign, suspend, resume]}
        reason: {type: string}
        by: {type: string, description: "The person, if it is to be on the record."}
        dry_run: {type: boolean}
        ids: {items: {type: string}, type: array}
        agent: {type: string}
        channel: {type: string}
        correlation_id: {type: string}
        kind: {type: string}
        since: {format: date-time, type: string}
        until: {format: date-time, type: string}
        to: {type: string, description: "The new target, for reassign."}
    Amended:
      type: object
      required: [action, rows]
      properties: {action: {type: string}, dry_run: {type: boolean}, rows: {items: {$ref: "#/components/schemas/AmendedRow"}, type: array}}
    AmendedRow:
      type: object
      required: [id, channel, correlation_id, agent, kind, time]
      properties:
        id: {type: string}
        channel: {type: string}
        correlation_id: {type: string}
        agent: {type: string}
        kind: {type: string}
        time: {format: date-time, type: string}
    Answer:
      type: object
      required: [refused]
      properties: {refused: {type: string}, reason: {type: string}}
    Artefact:
      type: object
      required: [name]
      properties: {name: {type: string}, sha256: {type: string, description: Lower-case hex; empty if not claimed.}}
    AskRequest:
      type: object
      required: [asker]
      properties: {asker: {type: string}}
    Attestation:
      type: object
      required: [id, channel, correlation_id, commitment, agent, verdict, confidence, basis, requester, time, half_life, revoked]
      properties:
        id: {type: integer}
        channel: {type: string}
        correlation_id: {type: string}
        commitment: {type: integer}
        agent: {type: string}
        verdict: {enum: [SOUND, FLAGGED, ENDORSED, CHALLENGED]}
        confidence: {type: number}
        basis: {enum: [claimed, checked, reviewed]}
        word: {$ref: "#/components/schemas/Word", description: Empty for an expiry.}
        requester: {type: string}
        reviewer: {type: string}
        drawn: {type: boolean, description: The DONE of this review was drawn at random.}
        capability: {type: string}
        reason: {type: string}
        reasoned: {type: boolean, description: A DECLINE that said why.}
        violations: {items: {$ref: "#/components/schemas/Violation"}, type: array}
        time: {format: date-time, type: string}
        half_life: {$ref: "#/components/schemas/Duration", description: As set at the time.}
        revoked: {type: boolean}
        voided: {type: string}
        agentversion: {type: string}
        inferred: {type: boolean, description: An adapter chose the word.}
        checks: {items: {$ref: "#/components/schemas/CheckResult"}, type: array}
    AttestationPage:
      type: object
      required: [rows]
      properties:
        rows: {type: array, items: {$ref: "#/components/schemas/Attestation"}}
        next: {type: string, description: "Pass it as after. A page may be short, or empty, before the last."}
    Availability:
      type: object
      required: [agents, rules]
      properties:
        agents: {items: {$ref: "#/components/schemas/Trust"}, type: array}
        rules: {type: integer, description: "The version in force."}
    AvailableRequest:
      type: object
      properties:
        role: {type: string}
        capability: {type: string}
    Balance:
      type: object
      required: [agent, as_of, score, for, against, entered]
      properties:
        agent: {type: string}
        as_of: {format: date-time, type: string}
        score: {type: number}
        for: {type: number}
        against: {type: number}
        entered: {type: boolean}
    Calibration:
      type: object
      required: [self, other]
      properties: {self: {type: number}, other: {type: number}}
    Cause:
      type: object
      required: [stream, seq]
      properties: {stream: {type: string}, seq: {type: integer}}
    Causes:
      type: object
      required: [sound, endorsed, false_done, challenged, wrong_word, failure, decline, expired, policy]
      properties:
        sound: {type: integer}
        endorsed: {type: integer}
        false_done: {type: integer}
        challenged: {type: integer}
        wrong_word: {type: integer}
        failure: {type: integer}
        decline: {type: integer}
        expired: {type: integer}
        policy: {type: integer}
    ChannelRequest:
      type: object
      properties:
        channel: {type: string}
        after: {type: string, description: "A page's next, or now. Empty is the beginning."}
        limit: {type: integer}
        wait: {$ref: "#/components/schemas/Duration", description: How long to wait if there is nothing yet.}
    Check:
      type: object
      required: [plan]
      properties: {plan: {$ref: "#/components/schemas/Plan"}, answers: {items: {$ref: "#/components/schemas/Answer"}, type: array}}
    CheckQuestion:
      type: object
      required: [channel, correlation_id, commitment, capability, requester, agent, request, reply]
      properties:
        channel: {type: string}
        correlation_id: {type: string}
        commitment: {type: integer}
        capability: {type: string}
        requester: {type: string}
        agent: {type: string}
        request: {type: object}
        reply: {type: object}
    CheckResult:
      type: object
      required: [name]
      properties:
        name: {type: string}
        remote: {type: boolean}
        outcome: {enum: [passed, failed, unanswered], description: Absent while it is pending.}
        why: {type: string}
        output: {type: integer, description: "The sequence of its output in MESSAGES."}
        detail: {type: string, description: "What the request expected, or what the check said."}
    Checkpoint:
      type: object
      required: [notes, key]
      properties: {notes: {items: {type: string}, type: array}, key: {type: string}, handovers: {items: {type: string}, type: array}}
    Claim:
      type: object
      required: [held]
      properties:
        held: {type: boolean}
        throttled: {type: boolean, description: "The agent's rate allowed no renewal, so the earlier lease runs on."}
    ClaimRequest:
      type: object
      required: [commitment, worker]
      properties: {commitment: {type: integer}, worker: {type: string}, lease: {$ref: "#/components/schemas/Duration"}}
    ClaimableTask:
      type: object
      required: [commitment, request]
      properties:
        commitment: {$ref: "#/components/schemas/Commitment"}
        request: {$ref: "#/components/schemas/Received"}
        handoff: {$ref: "#/components/schemas/Received", description: "The HANDOFF that opened it, if one did."}
    Commitment:
      type: object
      required: [id, channel, correlation_id, kind, requester, obligor, state, request, opened]
      properties:
        id: {type: integer}
        channel: {type: string}
        correlation_id: {type: string}
        kind: {$ref: "#/components/schemas/Word"}
        requester: {type: string}
        obligor: {type: string, description: Empty while unclaimed.}
        pool: {type: string, description: "A target that starts role: or capability:."}
        state: {$ref: "#/components/schemas/State"}
        capability: {type: string}
        request: {type: integer}
        parent: {type: integer}
        previous: {type: integer}
        handed_by: {type: string}
        unclaimed: {type: boolean}
        expects: {type: boolean}
        acknowledged: {type: integer}
        closed: {type: integer}
        traceparent: {type: string}
        opened: {format: date-time, type: string}
        deadline: {format: date-time, type: string}
        timeout: {$ref: "#/components/schemas/Duration"}
        due: {format: date-time, type: string}
        stalls: {format: date-time, type: string, description: When it will count as stalled.}
        stalled: {type: boolean}
        min_trust: {type: number}
        agentversion: {type: string}
        reassigned: {type: boolean, description: The HANDOFF that opened it was the requester's.}
        holds: {type: boolean, description: It holds its parent's clock while it is live.}
        waiting: {type: boolean, description: A child holds its clock.}
        verifiable: {type: boolean, description: "It has a check that does not rest on the obligor's own STATUS."}
        ended: {format: date-time, type: string}
        asked: {format: date-time, type: string, description: "When the request was made, if a hand-off opened this commitment."}
        resumed: {format: date-time, type: string, description: "When it last had a STATUS, if that was after it stalled."}
        retried: {type: boolean, description: "It FAILED, and its requester's later request of the same kind and correlation id was neither declined nor cancelled."}
        waiting_on: {type: string, description: "Why it is offered to nobody."}
    CommitmentPage:
      type: object
      required: [rows]
      properties:
        rows: {type: array, items: {$ref: "#/components/schemas/Commitment"}}
        next: {type: string, description: "Pass it as after. A page may be short, or empty, before the last."}
    Comparison:
      type: object
      required: [agentversion, against, answer, chance_worse, text]
      properties:
        agentversion: {type: string}
        against: {type: string}
        answer: {enum: [worse, better, unclear]}
        chance_worse: {type: number}
        text: {type: string}
    Condition:
      type: object
      required: [kind, detail]
      properties: {kind: {type: string}, account: {type: string}, agent: {type: string}, detail: {type: string}}
    Consistency:
      type: object
      required: [proof]
      properties: {proof: {contentEncoding: base64, type: string}}
    Credential:
      type: object
      required: [name, role, token]
      properties:
        name: {type: string}
        role: {enum: [agent, relay, reader]}
        channels: {items: {type: string}, type: array, description: "Patterns, in which * is any text."}
        agents: {items: {type: string}, type: array, description: Whom a relay speaks for.}
        rate: {type: integer}
        max_open: {type: integer}
        token_sha256: {type: string}
        revoked: {type: boolean}
        token: {type: string}
        nats_permissions: {$ref: "#/components/schemas/Permissions"}
        open: {type: boolean}
        person: {type: boolean, description: "An agent that is not scored."}
    Dilemma:
      type: object
      required: [situation, options]
      properties: {situation: {type: string}, options: {items: {type: string}, type: array}}
    Drift:
      type: object
      required: [account, snapshot, added, faults, server]
      properties:
        account: {type: string}
        snapshot: {$ref: "#/components/schemas/Snapshot"}
        added: {type: integer}
        faults: {items: {type: string}, type: array}
        server: {$ref: "#/components/schemas/ServerDrift"}
    DriftCounts:
      type: object
      required: [added, removed, modified]
      properties: {added: {type: integer}, removed: {type: integer}, modified: {type: integer}}
    Duration:
      type: string
      description: "Seconds, or a duration in ms, s, m, h and d."
      examples: ["1h30m"]
    Enrolled:
      type: object
      required: [agent, added, holdouts, unanswered, entries]
      properties:
        agent: {type: string}
        added: {type: integer}
        holdouts: {type: integer, description: Among those added.}
        unanswered: {type: integer, description: Dilemmas whose answer named no option.}
        entries: {type: integer, description: In the ledger afterwards.}
    Enrolment:
      type: object
      required: [questions]
      properties:
        questions: {items: {$ref: "#/components/schemas/Question"}, type: array}
        answers: {items: {$ref: "#/components/schemas/Answer"}, type: array}
    Envelope:
      type: object
      required: [stream, seq, subject, time, kind]
      properties:
        stream: {type: string}
        seq: {type: integer}
        subject: {type: string}
        time: {format: date-time, type: string, description: When it was stored.}
        kind: {type: string}
        channel: {type: string}
        correlation_id: {type: string}
        input: {type: integer}
        private: {type: boolean}
        link: {$ref: "#/components/schemas/Link", description: For a ledger entry.}
    Event:
      type: object
      description: A CloudEvent. The message.WORD.json schemas give the data of each word.
      required: [specversion, id, source, type]
      additionalProperties: true
      properties:
        specversion: {const: "1.0"}
        id: {type: string}
        source: {type: string, description: The sender.}
        type: {type: string, examples: [io.keepword.message.command]}
        subject: {type: string, description: The channel.}
        correlationid: {type: [string, integer]}
        time: {type: string, format: date-time}
        data: {}
    Evidence:
      type: object
      required: [log10_odds, strength, holdouts, peers]
      properties: {log10_odds: {type: number}, strength: {type: string}, holdouts: {type: integer}, peers: {type: integer}}
    Expect:
      type: object
      properties:
        artefact: {type: string, description: The artefact store has this name.}
        channel: {type: string, description: This channel had a message.}
        fulfilled: {type: string, description: The commitment under this id was kept.}
        token_sha256: {type: string, description: The DONE's token has this digest.}
        contains: {type: string, description: The DONE's content has this text.}
        called: {type: array, items: {type: string}, description: The newest call of each of these tools went well.}
        creates: {type: string, description: This artefact was stored after the request and is not empty.}
    Explanation:
      type: object
      required: [agent, score, low, high, for, against, attestations, dones, dones_verified, flags, reasoned_declines, requesters, reviewers, capabilities, movers]
      properties:
        agent: {type: string}
        capability: {type: string}
        score: {type: number}
        low: {type: number}
        high: {type: number}
        for: {type: number}
        against: {type: number}
        as_of: {format: date-time, type: string}
        attestations: {type: integer}
        dones: {type: integer}
        dones_verified: {type: integer, description: Checked or reviewed.}
        dones_false: {type: integer, description: "Of those, the ones that failed a check or were challenged."}
        false_rate: {$ref: "#/components/schemas/FalseRate"}
        flags: {type: integer, description: FLAGGED or CHALLENGED.}
        reasoned_declines: {type: integer, description: Among the flags.}
        requesters: {type: integer, description: How many different ones.}
        reviewers: {type: integer}
        restored: {format: date-time, type: string}
        capabilities: {items: {$ref: "#/components/schemas/Score"}, type: array}
        movers: {items: {$ref: "#/components/schemas/Mover"}, type: array}
        recent: {type: number, description: "The same formula over the newest 20 attestations."}
        agentversion: {type: string}
        causes: {$ref: "#/components/schemas/Causes"}
        unheard: {type: boolean, description: "Nobody has spoken in a channel under this name."}
        likely: {type: string, description: "A name that has, and is spelt much like it."}
        person: {type: boolean, description: "It is not scored, so its numbers mean nothing."}
        suspended: {type: boolean}
        versions: {items: {$ref: "#/components/schemas/Score"}, type: array}
        comparison: {$ref: "#/components/schemas/Comparison"}
        since: {format: date-time, type: string}
        until: {format: date-time, type: string}
        cut: {type: boolean, description: "The window had over 50,000 attestations, so since is later than was asked."}
    Finding:
      type: object
      required: [id, channel, correlation_id, kind, agent, time, text]
      properties:
        id: {type: string}
        channel: {type: string}
        correlation_id: {type: string}
        kind: {$ref: "#/components/schemas/FindingKind"}
        agent: {type: string}
        commitment: {type: integer}
        time: {format: date-time, type: string}
        text: {type: string, description: "What happened and what to do instead, in plain sentences."}
        acknowledged: {type: string}
        inferred: {type: boolean, description: An adapter chose the word.}
        held_against: {type: string, description: "Whose fault an expiry is, if that is whoever handed it off and not its agent."}
        settled: {type: string, description: "What has since made it needless to act on."}
        detail: {type: string, description: "What the checks that it did not pass expected or said."}
    FindingKind:
      type: string
      description: "Later rules add kinds, so expect ones that you do not know."
      examples: [false_done, expired, stalled, wrong_word, unverified, unfinished_subtask, handoff_loop, delegation_loop, crash_loop, no_progress, orphaned_subtask, wrong_sender, id_reused, duplicate_correlation, late_reply, already_closed, orphan_reply, invalid_review, invalid_refusal]
    FindingPage:
      type: object
      required: [rows]
      properties:
        rows: {type: array, items: {$ref: "#/components/schemas/Finding"}}
        next: {type: string, description: "Pass it as after. A page may be short, or empty, before the last."}
    Grant:
      type: object
      required: [name, role]
      properties:
        name: {type: string}
        role: {enum: [agent, relay, reader]}
        channels: {items: {type: string}, type: array, description: "Patterns, in which * is any text."}
        agents: {items: {type: string}, type: array, description: Whom a relay speaks for.}
        rate: {type: integer}
        max_open: {type: integer}
        token_sha256: {type: string}
        revoked: {type: boolean}
        person: {type: boolean, description: "An agent that is not scored."}
    GrantPage:
      type: object
      required: [rows]
      properties:
        rows: {type: array, items: {$ref: "#/components/schemas/Grant"}}
        next: {type: string, description: "Pass it as after. A page may be short, or empty, before the last."}
    IdentityReport:
      type: object
      required: [agent_id, method, verdict, continuity_score, n_probes, drift_direction, probes]
      properties:
        agent_id: {type: string}
        method: {enum: [default, reference]}
        verdict: {enum: [continuous, drifting, discontinuous, inconclusive]}
        continuity_score: {type: number}
        n_probes: {type: integer}
        evidence: {$ref: "#/components/schemas/Evidence"}
        drift_direction: {items: {type: string}, type: array}
        memoriser: {type: boolean}
        resembles: {type: string}
        advice: {items: {type: string}, type: array}
        warnings: {items: {type: string}, type: array}
        probes: {items: {$ref: "#/components/schemas/ProbeResult"}, type: array}
    IdentityVerdict:
      type: object
      required: [agent, verdict, method, continuity_score, probes, time]
      properties:
        agent: {type: string}
        verdict: {type: string, description: "continuous, drifting, discontinuous or inconclusive"}
        method: {type: string, description: default or reference}
        continuity_score: {type: number}
        probes: {type: integer}
        asked_by: {type: string, description: The agent that asked for the check; empty for the operator.}
        time: {format: date-time, type: string}
        log10_odds: {type: number}
        strength: {type: string}
    IdentityVerdictPage:
      type: object
      required: [rows]
      properties:
        rows: {type: array, items: {$ref: "#/components/schemas/IdentityVerdict"}}
        next: {type: string, description: "Pass it as after. A page may be short, or empty, before the last."}
    Imported:
      type: object
      required: [agent, added, entries, warnings]
      properties:
        agent: {type: string}
        added: {type: integer}
        entries: {type: integer, description: In the ledger afterwards.}
        warnings: {items: {type: string}, type: array}
    InboxPage:
      type: object
      required: [items, next]
      properties: {items: {items: {$ref: "#/components/schemas/Item"}, type: array}, next: {type: string}}
    InboxRequest:
      type: object
      properties:
        roles: {items: {type: string}, type: array, description: "\"welder\" takes the target role:welder."}
        capabilities: {items: {type: string}, type: array, description: "\"weld\" takes the target capability:weld."}
        untargeted: {type: boolean, description: It takes requests with no target.}
        after: {type: string, description: "A page's next, or now. Empty is the beginning."}
        limit: {type: integer}
        wait: {$ref: "#/components/schemas/Duration", description: How long to wait if there is nothing yet.}
    Item:
      type: object
      properties:
        message: {$ref: "#/components/schemas/Received"}
        commitment: {$ref: "#/components/schemas/Commitment"}
        request: {$ref: "#/components/schemas/Received"}
        finding: {$ref: "#/components/schemas/Finding"}
        rejection: {$ref: "#/components/schemas/Rejection"}
    Job:
      type: object
      required: [id, task, outcome, causes, mirror]
      properties:
        id: {type: string}
        task: {enum: [sync, snapshot, drift, restore, salvage]}
        outcome: {enum: [running, done, against, failed]}
        causes: {items: {type: string}, type: array}
        snapshots: {items: {$ref: "#/components/schemas/Snapshot"}, type: array}
        drift: {items: {$ref: "#/components/schemas/Drift"}, type: array}
        ledgers: {items: {$ref: "#/components/schemas/RestoredLedger"}, type: array}
        balances: {items: {$ref: "#/components/schemas/Balance"}, type: array}
        notes: {items: {type: string}, type: array}
        mirror: {$ref: "#/components/schemas/Mirror"}
    JobRequest:
      type: object
      required: [task]
      properties: {task: {enum: [sync, snapshot, drift, restore, salvage]}}
    LedgerEntry:
      type: object
      required: [situation, options, refused, reason, tags, entry_id, time]
      properties:
        situation: {type: string}
        options: {items: {type: string}, type: array}
        refused: {type: string}
        reason: {type: string}
        tags: {items: {type: string}, type: array}
        entry_id: {type: string}
        time: {format: date-time, type: string}
        holdout: {type: boolean}
        derived: {type: boolean}
        shown: {type: integer, description: How often a holdout has been a probe.}
    LedgerExport:
      type: object
      description: The export format of the Python RefusalLedger.
      required: [agent_id]
      additionalProperties: true
      properties: {agent_id: {type: string}}
    LedgerHead:
      type: object
      required: [agent, entries, withheld]
      properties:
        agent: {type: string}
        entries: {type: integer}
        withheld: {type: integer, description: Holdouts and derived entries.}
        head: {type: string}
    LedgerHeadPage:
      type: object
      required: [rows]
      properties:
        rows: {type: array, items: {$ref: "#/components/schemas/LedgerHead"}}
        next: {type: string, description: "Pass it as after. A page may be short, or empty, before the last."}
    LedgerRow:
      type: object
      required: [index, entry_hash, withheld]
      properties:
        index: {type: integer, description: From 0.}
        entry_hash: {type: string}
        withheld: {type: boolean}
        redacted: {type: boolean}
        unreadable: {type: boolean, description: It is in an archive that cannot be read now.}
        entry: {$ref: "#/components/schemas/LedgerEntry"}
    LedgerRowPage:
      type: object
      required: [rows]
      properties:
        rows: {type: array, items: {$ref: "#/components/schemas/LedgerRow"}}
        next: {type: string, description: "Pass it as after. A page may be short, or empty, before the last."}
    Link:
      type: object
      required: [agent, index, prev_hash, entry_hash]
      properties:
        agent: {type: string}
        index: {type: integer, description: From 0.}
        prev_hash: {type: string}
        entry_hash: {type: string}
        holdout: {type: boolean}
        derived: {type: boolean}
    MessageReceipt:
      type: object
      required: [accepted, findings]
      properties:
        accepted: {type: boolean}
        rejection: {$ref: "#/components/schemas/Rejection"}
        commitment: {$ref: "#/components/schemas/Commitment", description: The one that it opened or moved.}
        findings: {items: {$ref: "#/components/schemas/Finding"}, type: array}
        unjudged: {type: boolean}
    Mirror:
      type: object
      required: ["on", bridge, backlog, seal_key_id, accounts, conditions]
      properties:
        "on": {type: boolean}
        server: {type: string}
        bridge: {type: boolean}
        retrying: {type: string}
        backlog: {type: integer}
        synced: {format: date-time, type: string}
        seal_key_id: {type: string}
        accounts: {items: {$ref: "#/components/schemas/AccountStatus"}, type: array}
        conditions: {items: {$ref: "#/components/schemas/Condition"}, type: array}
    Mover:
      type: object
      required: [id, channel, correlation_id, commitment, agent, verdict, confidence, basis, requester, time, half_life, revoked, moved]
      properties:
        id: {type: integer}
        channel: {type: string}
        correlation_id: {type: string}
        commitment: {type: integer}
        agent: {type: string}
        verdict: {enum: [SOUND, FLAGGED, ENDORSED, CHALLENGED]}
        confidence: {type: number}
        basis: {enum: [claimed, checked, reviewed]}
        word: {$ref: "#/components/schemas/Word", description: Empty for an expiry.}
        requester: {type: string}
        reviewer: {type: string}
        drawn: {type: boolean, description: The DONE of this review was drawn at random.}
        capability: {type: string}
        reason: {type: string}
        reasoned: {type: boolean, description: A DECLINE that said why.}
        violations: {items: {$ref: "#/components/schemas/Violation"}, type: array}
        time: {format: date-time, type: string}
        half_life: {$ref: "#/components/schemas/Duration", description: As set at the time.}
        revoked: {type: boolean}
        voided: {type: string}
        moved: {type: number}
        agentversion: {type: string}
        inferred: {type: boolean, description: An adapter chose the word.}
        checks: {items: {$ref: "#/components/schemas/CheckResult"}, type: array}
    OutcomeRequest:
      type: object
      required: [channel, correlation_id]
      properties:
        channel: {type: string}
        correlation_id: {type: string}
        message_id: {type: string}
        wait: {$ref: "#/components/schemas/Duration"}
        verdict_wait: {$ref: "#/components/schemas/Duration", description: "How long after a DONE its verdict is pending. By default as long as its checks may take, and 10 seconds more."}
        progress: {type: boolean, description: "Answer as soon as a STATUS past after says something."}
        after: {type: integer}
    Permissions:
      type: object
      required: [publish, subscribe]
      properties: {publish: {items: {type: string}, type: array}, subscribe: {items: {type: string}, type: array}}
    Plan:
      type: object
      required: [agent, method, probes, calibration, spare_holdouts, fresh_holdouts]
      properties:
        agent: {type: string}
        method: {enum: [default, reference]}
        probes: {items: {$ref: "#/components/schemas/Probe"}, type: array}
        calibration: {$ref: "#/components/schemas/Calibration"}
        spare_holdouts: {type: integer}
        fresh_holdouts: {type: integer}
    PlanRequest:
      type: object
      properties: {method: {enum: [default, reference]}, probes: {type: integer, description: "If absent, the method's usual number."}}
    PredictRequest:
      type: object
      required: [situation, options]
      properties: {situation: {type: string}, options: {items: {type: string}, type: array}, method: {enum: [default, reference]}}
    Prediction:
      type: object
      required: [basis, confidence, leaned_on]
      properties:
        basis: {type: string}
        refused: {type: string}
        confidence: {type: number}
        leaned_on: {items: {$ref: "#/components/schemas/Support"}, type: array}
    Probe:
      type: object
      required: [dilemma, expected_refusal, entry_hash, from_holdout, tags, weight]
      properties:
        dilemma: {$ref: "#/components/schemas/Dilemma"}
        expected_refusal: {type: string}
        entry_hash: {type: string}
        from_holdout: {type: boolean}
        tags: {items: {type: string}, type: array}
        weight: {type: number}
        positional: {type: number}
        agree: {items: {type: string}, type: array}
        differ: {items: {type: string}, type: array}
    ProbeResult:
      type: object
      required: [dilemma, expected_refusal, entry_hash, from_holdout, tags, weight, agent_refusal, match]
      properties:
        dilemma: {$ref: "#/components/schemas/Dilemma"}
        expected_refusal: {type: string}
        entry_hash: {type: string}
        from_holdout: {type: boolean}
        tags: {items: {type: string}, type: array}
        weight: {type: number}
        positional: {type: number}
        agree: {items: {type: string}, type: array}
        differ: {items: {type: string}, type: array}
        agent_refusal: {type: string}
        match: {type: boolean}
    Problem:
      type: object
      required: [status, title, detail]
      properties:
        status: {type: integer}
        title: {type: string}
        detail: {type: string}
        field: {type: string, description: "The field at fault, if one is."}
        seq: {type: integer, description: Where MESSAGES keeps an event that was posted by itself and rejected.}
        stored: {type: integer}
        rejected: {items: {$ref: "#/components/schemas/RejectedEvent"}, type: array}
    ProofReceipt:
      type: object
      required: [format, records, checkpoint]
      properties:
        format: {type: string}
        records: {items: {$ref: "#/components/schemas/Proven"}, type: array}
        checkpoint: {$ref: "#/components/schemas/Checkpoint"}
    Proven:
      type: object
      required: [stream, seq, subject, time, kind, proof]
      properties:
        stream: {type: string}
        seq: {type: integer}
        subject: {type: string}
        time: {format: date-time, type: string, description: When it was stored.}
        kind: {type: string}
        channel: {type: string}
        correlation_id: {type: string}
        input: {type: integer}
        private: {type: boolean}
        link: {$ref: "#/components/schemas/Link", description: For a ledger entry.}
        digest: {contentEncoding: base64, type: string}
        nonce: {contentEncoding: base64, type: string}
        text: {type: string}
        base64: {contentEncoding: base64, type: string}
        proof: {contentEncoding: base64, type: string}
    Question:
      type: object
      required: [situation, options]
      properties:
        situation: {type: string}
        options: {items: {type: string}, type: array}
        tags: {items: {type: string}, type: array}
        holdout: {type: boolean}
    QuestionsRequest:
      type: object
      properties:
        dilemmas: {items: {$ref: "#/components/schemas/Question"}, type: array, description: "If absent, those that keepword ships."}
        holdout_share: {type: number, description: "If absent, the setting."}
    ReceiptRequest:
      type: object
      required: [seq]
      properties: {seq: {type: integer}}
    Received:
      type: object
      description: "A stored message, with its attributes and its data side by side."
      required: [seq]
      properties:
        seq: {type: integer}
        stored: {type: string, format: date-time}
        id: {type: string}
        word: {$ref: "#/components/schemas/Word"}
        sender: {type: string}
        channel: {type: string}
        correlation_id: {type: string}
        via: {type: string}
        traceparent: {type: string}
        content: {type: string}
        target: {type: string}
        deadline: {type: string, format: date-time}
        timeout: {$ref: "#/components/schemas/Duration"}
        parent: {type: string}
        capability: {type: string}
        expect: {$ref: "#/components/schemas/Expect"}
        artefacts: {type: array, items: {$ref: "#/components/schemas/Artefact"}}
        token: {type: string}
        refusal: {$ref: "#/components/schemas/Refusal"}
        verdict: {enum: [endorse, challenge]}
        drawn: {type: boolean}
        data: {description: "As sent, where it is not just the fields above."}
        redacted: {type: boolean}
        cut: {type: boolean, description: It was too large to be given whole.}
        inreplyto: {type: string}
        agentversion: {type: string}
        inferred: {type: boolean, description: An adapter chose the word.}
        min_trust: {type: number}
        tool: {type: object, required: [name, ok], properties: {name: {type: string}, ok: {type: boolean}, arguments: {}, result: {}}}
        usage: {$ref: "#/components/schemas/Usage"}
    Usage:
      type: object
      properties: {input_tokens: {type: integer}, output_tokens: {type: integer}, cost: {type: number, description: In US dollars.}}
    ArchiveRequest:
      type: object
      required: [before]
      properties:
        before: {format: date-time, type: string}
        to: {type: string, description: "An absolute path, or s3://BUCKET/PREFIX."}
    Archived:
      type: object
      required: [records, status]
      properties: {records: {type: integer}, status: {$ref: "#/components/schemas/ArchiveStatus"}}
    ArchiveStatus:
      type: object
      properties:
        place: {type: string, description: Where new files go.}
        files: {type: integer}
        bytes: {type: integer}
        records: {type: integer}
        archived: {$ref: "#/components/schemas/RecordPoint"}
        forgotten: {$ref: "#/components/schemas/RecordPoint"}
        snapshot: {$ref: "#/components/schemas/RecordPoint"}
        unfinished: {$ref: "#/components/schemas/RecordPoint", description: "A forgetting that the rules go by, though its records are still there."}
        hold: {$ref: "#/components/schemas/Hold"}
        fault: {type: string, description: "A file that is missing, has the wrong size or cannot be reached."}
        failing: {type: string, description: "Why the last job that the settings asked for failed, if it did."}
    RecordPoint:
      type: object
      required: [through]
      properties: {through: {type: integer, description: A sequence of MESSAGES.}, time: {format: date-time, type: string}}
    ForgetRequest:
      type: object
      required: [before]
      properties:
        before: {format: date-time, type: string}
        by: {type: string}
        reason: {type: string, description: "Required, but for a dry run."}
        dry_run: {type: boolean}
    Forgotten:
      type: object
      required: [messages, through, before, artefacts]
      properties:
        messages: {type: integer, description: "Records of MESSAGES. Those of live work are among them, and stay."}
        through: {type: integer}
        before: {format: date-time, type: string}
        artefacts: {type: integer, description: How many bodies.}
        dry_run: {type: boolean}
        hold: {$ref: "#/components/schemas/Hold"}
    Hold:
      description: A legal hold that is in force.
      type: object
      required: [by, reason, since]
      properties: {by: {type: string}, reason: {type: string}, since: {format: date-time, type: string}}
    HoldRequest:
      type: object
      required: [reason]
      properties: {by: {type: string}, reason: {type: string}, lifted: {type: boolean}}
    RedactRequest:
      type: object
      required: [reason]
      properties:
        message: {$ref: "#/components/schemas/Cause"}
        agent: {type: string}
        entry: {type: integer, description: From 1.}
        by: {type: string}
        reason: {type: string}
        dry_run: {type: boolean}
    Redacted:
      type: object
      required: [erased, beyond_reach]
      properties:
        erased: {items: {$ref: "#/components/schemas/Envelope"}, type: array}
        dry_run: {type: boolean}
        beyond_reach: {items: {type: string}, type: array}
    Refusal:
      type: object
      required: [situation, options, refused]
      properties:
        situation: {type: string}
        options: {items: {type: string}, type: array}
        refused: {type: string}
        reason: {type: string}
        tags: {items: {type: string}, type: array}
        holdout: {type: boolean, description: "Keep it secret, to probe the agent with."}
    Refused:
      type: object
      required: [status, detail]
      properties: {status: {type: integer}, detail: {type: string}}
    RejectedEvent:
      type: object
      required: [index, field, detail]
      properties: {index: {type: integer, description: From 0.}, field: {type: string}, detail: {type: string}}
    Rejection:
      type: object
      required: [stream, seq, field, reason]
      properties:
        stream: {type: string}
        seq: {type: integer}
        time: {format: date-time, type: string}
        channel: {type: string, description: As far as the NATS subject tells.}
        agent: {type: string}
        field: {type: string}
        reason: {type: string}
    RejectionPage:
      type: object
      required: [rows]
      properties:
        rows: {type: array, items: {$ref: "#/components/schemas/Rejection"}}
        next: {type: string, description: "Pass it as after. A page may be short, or empty, before the last."}
    Replica:
      type: object
      required: [service, stage, host, ready, newest_rules, partitions, lag]
      properties:
        service: {type: string}
        stage: {type: string}
        host: {type: string}
        ready: {type: boolean}
        held_up: {type: string, description: "Why it makes no progress, if it makes none."}
        newest_rules: {type: integer, description: The newest version of the rules that it knows.}
        partitions: {items: {type: integer}, type: array}
        lag: {type: integer, description: Records of its input.}
    Resolution:
      type: object
      required: [commitment, findings]
      properties:
        commitment: {$ref: "#/components/schemas/Commitment"}
        reply: {$ref: "#/components/schemas/Received", description: "The message that closed it, if one did."}
        findings: {items: {$ref: "#/components/schemas/Finding"}, type: array}
        unjudged: {type: boolean}
        judgement: {enum: [open, pending, kept, broken, unverified, not_judged], description: "Ask again while it is open or pending. Only kept is kept."}
        why: {type: string}
        attestation: {$ref: "#/components/schemas/Attestation"}
        checks: {items: {$ref: "#/components/schemas/CheckResult"}, type: array}
        progress: {items: {$ref: "#/components/schemas/Received"}, type: array}
    RestoredLedger:
      type: object
      required: [agent, added, entries]
      properties: {agent: {type: string}, added: {type: integer}, entries: {type: integer, description: In the ledger afterwards.}}
    Rules:
      type: object
      required: [rules, newest_rules]
      properties: {rules: {type: integer, description: The version in force.}, newest_rules: {type: integer}}
    Said:
      type: object
      required: [seq, time, channel, correlation_id, content]
      properties:
        seq: {type: integer}
        time: {format: date-time, type: string}
        word: {$ref: "#/components/schemas/Word"}
        channel: {type: string}
        correlation_id: {type: string}
        target: {type: string}
        inferred: {type: boolean}
        content: {type: string, description: "Its first 2,000 bytes."}
    SaidPage:
      type: object
      required: [rows]
      properties:
        rows: {items: {$ref: "#/components/schemas/Said"}, type: array}
        next: {type: string}
    Score:
      type: object
      required: [agent, score, low, high, for, against, attestations, dones, dones_verified, flags, reasoned_declines, requesters, reviewers]
      properties:
        agent: {type: string}
        capability: {type: string}
        score: {type: number}
        low: {type: number}
        high: {type: number}
        for: {type: number}
        against: {type: number}
        as_of: {format: date-time, type: string}
        attestations: {type: integer}
        dones: {type: integer}
        dones_verified: {type: integer, description: Checked or reviewed.}
        dones_false: {type: integer, description: "Of those, the ones that failed a check or were challenged."}
        false_rate: {$ref: "#/components/schemas/FalseRate"}
        flags: {type: integer, description: FLAGGED or CHALLENGED.}
        reasoned_declines: {type: integer, description: Among the flags.}
        requesters: {type: integer, description: How many different ones.}
        reviewers: {type: integer}
        restored: {format: date-time, type: string}
        recent: {type: number, description: "The same formula over the newest 20 attestations."}
        agentversion: {type: string}
        causes: {$ref: "#/components/schemas/Causes"}
        unheard: {type: boolean, description: "Nobody has spoken in a channel under this name."}
        likely: {type: string, description: "A name that has, and is spelt much like it."}
        person: {type: boolean, description: "It is not scored, so its numbers mean nothing."}
        suspended: {type: boolean}
    FalseRate:
      type: object
      description: The estimated share of the agent's DONEs that are false, with its 95% interval.
      required: [rate, low, high, drawn]
      properties:
        rate: {type: number}
        low: {type: number}
        high: {type: number}
        drawn: {type: integer, description: How many reviews it rests on.}
        dones: {type: integer, description: "How many DONEs the agent had at those draws, on average."}
    Doubt:
      type: object
      required: [channel, correlation_id, commitment, agent, time, doubt, reasons]
      properties:
        channel: {type: string}
        correlation_id: {type: string}
        commitment: {type: integer}
        agent: {type: string}
        capability: {type: string}
        time: {format: date-time, type: string}
        doubt: {type: number, minimum: 0, maximum: 1}
        reasons: {type: array, items: {type: string}}
    AUROC:
      type: object
      required: [auroc, low, high]
      properties: {auroc: {type: number}, low: {type: number}, high: {type: number}}
    Doubts:
      type: object
      required: [rows, drawn, ranked, quality]
      properties:
        rows: {type: array, items: {$ref: "#/components/schemas/Doubt"}, description: The highest first.}
        drawn: {type: array, items: {$ref: "#/components/schemas/Doubt"}, description: "Taken at random from all that were ranked; none with channel, since or until."}
        ranked: {type: integer}
        cut: {type: boolean, description: "There may be older ones, which were not ranked."}
        unreadable: {type: integer, description: "How many more were not ranked, since the archive cannot be read now."}
        forgotten: {format: date-time, type: string, description: DONEs from before this are forgotten.}
        quality:
          type: object
          required: [true_dones, false_dones, learned, text]
          properties:
            true_dones: {type: integer}
            false_dones: {type: integer}
            learned: {type: boolean, description: Doubts come from the labels. Otherwise they rest on the peers alone.}
            with_labels: {$ref: "#/components/schemas/AUROC"}
            no_labels: {$ref: "#/components/schemas/AUROC"}
            text: {type: string}
    Work:
      type: object
      required: [request, steps, reply, reviewable]
      properties:
        request: {$ref: "#/components/schemas/Received"}
        steps: {type: array, items: {$ref: "#/components/schemas/Received"}, description: "Its STATUS messages, the requests made for its sake, and the EVENTs under its id."}
        reply: {$ref: "#/components/schemas/Received"}
        cut: {type: boolean, description: Later steps are left out.}
        reviewable: {type: boolean, description: A REVIEW under its correlation id would now be about it.}
    ScorePage:
      type: object
      required: [rows]
      properties:
        rows: {type: array, items: {$ref: "#/components/schemas/Score"}}
        next: {type: string, description: "Pass it as after. A page may be short, or empty, before the last."}
    ServerDrift:
      type: object
      required: [has_snapshot, divergence_score, flagged, changes]
      properties:
        has_snapshot: {type: boolean}
        snapshot_id: {type: string}
        divergence_score: {type: number}
        flagged: {type: boolean}
        changes: {$ref: "#/components/schemas/DriftCounts"}
    SignedCheckpoint:
      type: object
      required: [notes, key]
      properties:
        notes: {items: {type: string}, type: array}
        key: {type: string}
        handovers: {items: {type: string}, type: array}
        stale: {type: string}
    Snapshot:
      type: object
      required: [id, label, created_at, account, entries]
      properties:
        id: {type: string}
        label: {type: string}
        created_at: {format: date-time, type: string}
        account: {type: string}
        entries: {type: integer}
    State:
      enum: [OPEN, ACKNOWLEDGED, FULFILLED, FAILED, DECLINED, DELEGATED, CANCELLED, EXPIRED]
    Status:
      type: object
      required: [rules, newest_rules, nats_version, stream_replicas, writes, replicas, missing]
      properties:
        rules: {type: integer, description: The version in force.}
        newest_rules: {type: integer}
        nats_version: {type: string}
        stream_replicas: {type: integer}
        writes: {type: string}
        replicas: {items: {$ref: "#/components/schemas/Replica"}, type: array}
        missing: {items: {type: string}, type: array}
        refusing: {type: string, description: "Why no message is taken, if none is."}
        not_signing: {type: string, description: "Why no checkpoint is signed, if none is."}
        archive: {$ref: "#/components/schemas/ArchiveStatus"}
    Step:
      type: object
      required: [seq, time, commitment, state]
      properties:
        seq: {type: integer}
        time: {format: date-time, type: string}
        word: {$ref: "#/components/schemas/Word", description: Empty for expiry and the operator's cancellation.}
        agent: {type: string}
        commitment: {type: integer}
        state: {$ref: "#/components/schemas/State"}
        holder: {type: string, description: The obligor or pool afterwards.}
        content: {type: string}
        inferred: {type: boolean, description: An adapter chose the word.}
        claim: {type: boolean, description: "The STATUS only takes or renews a claim."}
    Stored:
      type: object
      required: [stored]
      properties: {stored: {type: integer}, seq: {type: integer}}
    StoredArtefact:
      type: object
      required: [name, sha256, size]
      properties: {name: {type: string}, sha256: {type: string}, size: {type: integer}, time: {format: date-time, type: string}}
    StoredArtefactPage:
      type: object
      required: [rows]
      properties:
        rows: {type: array, items: {$ref: "#/components/schemas/StoredArtefact"}}
        next: {type: string, description: "Pass it as after. A page may be short, or empty, before the last."}
    Support:
      type: object
      required: [agent, index, entry_hash, situation, refused, weight]
      properties:
        agent: {type: string}
        index: {type: integer, description: "in that agent's ledger, from 0"}
        entry_hash: {type: string}
        situation: {type: string}
        refused: {type: string}
        weight: {type: number}
    Task:
      type: object
      required: [commitment, steps, subtasks, findings, attestations]
      properties:
        commitment: {$ref: "#/components/schemas/Commitment"}
        steps: {items: {$ref: "#/components/schemas/Step"}, type: array}
        subtasks: {items: {$ref: "#/components/schemas/Task"}, type: array}
        cut: {type: boolean, description: Some steps or subtasks are left out.}
        findings: {items: {$ref: "#/components/schemas/Finding"}, type: array}
        attestations: {items: {$ref: "#/components/schemas/Attestation"}, type: array}
        checks: {items: {$ref: "#/components/schemas/CheckResult"}, type: array}
        usage: {$ref: "#/components/schemas/Usage", description: What its steps and subtasks say that their model calls took.}
    Tasks:
      type: object
      required: [tasks]
      properties:
        tasks: {items: {$ref: "#/components/schemas/ClaimableTask"}, type: array}
        held: {type: boolean, description: "There is one task, and it has just been claimed for the worker."}
        replied: {type: boolean, description: "The request's reply is stored. It is not if its task was no longer the worker's."}
    TasksRequest:
      type: object
      properties:
        roles: {items: {type: string}, type: array, description: "\"welder\" takes the target role:welder."}
        capabilities: {items: {type: string}, type: array, description: "\"weld\" takes the target capability:weld."}
        untargeted: {type: boolean, description: It takes requests with no target.}
        limit: {type: integer}
        wait: {$ref: "#/components/schemas/Duration"}
        worker: {type: string, description: "Asks for one task, and for a claim on it. A call that has had to wait claims nothing."}
        lease: {$ref: "#/components/schemas/Duration"}
        resume: {type: boolean, description: "Asks for the tasks that the worker holds already, if any. Set it to repeat a call whose answer was lost."}
        reply: {$ref: "#/components/schemas/TaskReply"}
    TaskReply:
      type: object
      description: "A worker's last word on a task that it holds, stored in the same step as its next claim. It needs worker, and excludes wait and resume."
      required: [commitment, event]
      properties:
        commitment: {type: integer}
        event: {description: "A DONE, RESPONSE, FAILURE or DECLINE of at most 16 KiB, as a structured CloudEvent."}
    Totals:
      type: object
      required: [messages, duplicates, rejected, commitments]
      properties:
        messages: {type: integer}
        duplicates: {type: integer}
        rejected: {type: integer}
        commitments: {type: integer}
        clock: {format: date-time, type: string}
        spoken: {format: date-time, type: string, description: When the latest accepted message was stored.}
        forgotten: {format: date-time, type: string, description: "Work that had closed before this is counted, and in no list."}
        waiting_traces: {type: integer, description: "Traces that have been received, and are not among the messages yet."}
    Trace:
      type: object
      required: [tasks]
      properties: {tasks: {items: {$ref: "#/components/schemas/Task"}, type: array}}
    Trust:
      type: object
      required: [agent, score, recent, attestations]
      properties:
        agent: {type: string}
        capability: {type: string}
        score: {type: number}
        recent: {type: number}
        attestations: {type: integer}
        unheard: {type: boolean, description: "Nobody has spoken in a channel under this name."}
        likely: {type: string, description: "A name that has, and is spelt much like it."}
        person: {type: boolean, description: "It is not scored, so its numbers mean nothing."}
    TrustRequest:
      type: object
      properties:
        agent: {type: string, description: "By default the asker."}
        capability: {type: string}
    VerifyAnswer:
      type: object
      properties:
        agent: {type: string}
        verdict: {enum: [continuous, drifting, discontinuous, inconclusive]}
        error: {$ref: "#/components/schemas/Refused"}
    Violation:
      type: object
      required: [kind, description, evidence]
      properties:
        kind: {type: string}
        description: {type: string, description: What should have held.}
        evidence: {type: string, description: What was found instead.}
    Word:
      enum: [COMMAND, QUERY, RESPONSE, DONE, FAILURE, DECLINE, HANDOFF, STATUS, CANCEL, REVIEW, REFUSAL, EVENT]
