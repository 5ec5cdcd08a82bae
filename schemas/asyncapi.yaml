asyncapi: "3.0.0"
info:
  title: keepword
  version: "1"
  description: >-
    The subjects of keepword under its default prefix, as keepword sees them: it receives what agents send. x-stream names the
    JetStream stream that keeps a channel. Later releases add types and fields, so ignore those that you do not know.
defaultContentType: application/cloudevents+json
servers:
  nats: {host: "127.0.0.1:4222", protocol: nats}
  webhook: {host: example.com, protocol: https, description: "Yours, from the settings file."}

channels:
  say:
    address: "keepword.msg.{channel}.{agent}"
    description: "What an agent says. JetStream acknowledges it once it is stored, under the subject of the log."
    x-stream: MESSAGES
    parameters: {channel: {$ref: "#/components/parameters/channel"}, agent: {$ref: "#/components/parameters/agent"}}
    messages:
      message.command: {$ref: "#/components/messages/message.command"}
      message.query: {$ref: "#/components/messages/message.query"}
      message.response: {$ref: "#/components/messages/message.response"}
      message.done: {$ref: "#/components/messages/message.done"}
      message.failure: {$ref: "#/components/messages/message.failure"}
      message.decline: {$ref: "#/components/messages/message.decline"}
      message.handoff: {$ref: "#/components/messages/message.handoff"}
      message.status: {$ref: "#/components/messages/message.status"}
      message.cancel: {$ref: "#/components/messages/message.cancel"}
      message.review: {$ref: "#/components/messages/message.review"}
      message.event: {$ref: "#/components/messages/message.event"}
    servers: [{$ref: "#/servers/nats"}]
  refuse:
    address: "keepword.refusal.{agent}"
    description: For the sender's ledger only. Agents cannot read it.
    x-stream: REFUSALS
    parameters: {agent: {$ref: "#/components/parameters/agent"}}
    messages: {message.refusal: {$ref: "#/components/messages/message.refusal"}}
    servers: [{$ref: "#/servers/nats"}]
  log:
    address: "keepword.log.{partition}.msg.{channel}.{agent}"
    description: "What agents said, byte for byte, whether or not it was valid."
    x-stream: MESSAGES
    parameters:
      partition: {$ref: "#/components/parameters/partition"}
      channel: {$ref: "#/components/parameters/channel"}
      agent: {$ref: "#/components/parameters/agent"}
    messages:
      message.command: {$ref: "#/components/messages/message.command"}
      message.query: {$ref: "#/components/messages/message.query"}
      message.response: {$ref: "#/components/messages/message.response"}
      message.done: {$ref: "#/components/messages/message.done"}
      message.failure: {$ref: "#/components/messages/message.failure"}
      message.decline: {$ref: "#/components/messages/message.decline"}
      message.handoff: {$ref: "#/components/messages/message.handoff"}
      message.status: {$ref: "#/components/messages/message.status"}
      message.cancel: {$ref: "#/components/messages/message.cancel"}
      message.review: {$ref: "#/components/messages/message.review"}
      message.event: {$ref: "#/components/messages/message.event"}
    servers: [{$ref: "#/servers/nats"}]
  refused:
    address: "keepword.log.{partition}.rejected"
    description: "What the HTTP front refused, with the reason in the headers Keepword-Field and Keepword-Reason."
    x-stream: MESSAGES
    parameters: {partition: {$ref: "#/components/parameters/partition"}}
    messages: {invalid: {$ref: "#/components/messages/invalid"}}
    servers: [{$ref: "#/servers/nats"}]
  control:
    address: "keepword.log.{partition}.control"
    description: keepword's own inputs.
    x-stream: MESSAGES
    parameters: {partition: {$ref: "#/components/parameters/partition"}}
    messages:
      tick: {$ref: "#/components/messages/tick"}
      amendment: {$ref: "#/components/messages/amendment"}
      check.answer: {$ref: "#/components/messages/check.answer"}
      check.output: {$ref: "#/components/messages/check.output"}
      balance: {$ref: "#/components/messages/balance"}
    servers: [{$ref: "#/servers/nats"}]
  settings:
    address: "keepword.log.{partition}.control.settings"
    description: The settings from here on.
    x-stream: MESSAGES
    parameters: {partition: {$ref: "#/components/parameters/partition"}}
    messages: {settings: {$ref: "#/components/messages/settings"}}
    servers: [{$ref: "#/servers/nats"}]
  outages:
    address: "keepword.log.{partition}.control.outage"
    description: When keepword was down.
    x-stream: MESSAGES
    parameters: {partition: {$ref: "#/components/parameters/partition"}}
    messages: {outage: {$ref: "#/components/messages/outage"}}
    servers: [{$ref: "#/servers/nats"}]
  upgrades:
    address: "keepword.log.{partition}.control.upgrade"
    description: The version of the rules from here on.
    x-stream: MESSAGES
    parameters: {partition: {$ref: "#/components/parameters/partition"}}
    messages: {upgrade: {$ref: "#/components/messages/upgrade"}}
    servers: [{$ref: "#/servers/nats"}]
  grants:
    address: "keepword.log.{partition}.control.grant"
    description: What a name may do from here on.
    x-stream: MESSAGES
    parameters: {partition: {$ref: "#/components/parameters/partition"}}
    messages: {grant: {$ref: "#/components/messages/grant"}}
    servers: [{$ref: "#/servers/nats"}]
  artefacts:
    address: "keepword.log.{partition}.control.artefact.{digest}"
    description: A name in the artefact store.
    x-stream: MESSAGES
    parameters: {partition: {$ref: "#/components/parameters/partition"}, digest: {$ref: "#/components/parameters/digest"}}
    messages: {artefact: {$ref: "#/components/messages/artefact"}}
    servers: [{$ref: "#/servers/nats"}]
  redactions:
    address: "keepword.log.{partition}.control.redaction.{stream}.{seq}"
    description: An erased record.
    x-stream: MESSAGES
    parameters:
      partition: {$ref: "#/components/parameters/partition"}
      stream: {$ref: "#/components/parameters/stream"}
      seq: {$ref: "#/components/parameters/seq"}
    messages: {redaction: {$ref: "#/components/messages/redaction"}}
    servers: [{$ref: "#/servers/nats"}]
  archivings:
    address: "keepword.log.{partition}.control.archiving"
    description: "Old records are moving to the archive."
    x-stream: MESSAGES
    parameters: {partition: {$ref: "#/components/parameters/partition"}}
    messages: {archiving: {$ref: "#/components/messages/archiving"}}
    servers: [{$ref: "#/servers/nats"}]
  forgettings:
    address: "keepword.log.{partition}.control.forgetting"
    description: "What is forgotten from here on, by whom and why."
    x-stream: MESSAGES
    parameters: {partition: {$ref: "#/components/parameters/partition"}}
    messages: {forgetting: {$ref: "#/components/messages/forgetting"}}
    servers: [{$ref: "#/servers/nats"}]
  holds:
    address: "keepword.log.{partition}.control.hold"
    description: "A legal hold, placed or lifted."
    x-stream: MESSAGES
    parameters: {partition: {$ref: "#/components/parameters/partition"}}
    messages: {hold: {$ref: "#/components/messages/hold"}}
    servers: [{$ref: "#/servers/nats"}]
  archive:
    address: "keepword.archive.catalogue"
    description: "The archive's catalogue. Beside it are copies of archived records that new work needs. Both are private to keepword."
    x-stream: ARCHIVE
    messages: {invalid: {$ref: "#/components/messages/invalid"}}
    servers: [{$ref: "#/servers/nats"}]
  commitments:
    address: "keepword.commitments.{partition}"
    description: What the tracker derived.
    x-stream: COMMITMENTS
    parameters: {partition: {$ref: "#/components/parameters/partition"}}
    messages:
      accepted: {$ref: "#/components/messages/accepted"}
      duplicate: {$ref: "#/components/messages/duplicate"}
      rejection: {$ref: "#/components/messages/rejection"}
      transition: {$ref: "#/components/messages/transition"}
      review: {$ref: "#/components/messages/review"}
      decline: {$ref: "#/components/messages/decline"}
      finding: {$ref: "#/components/messages/finding"}
      settings: {$ref: "#/components/messages/settings"}
      upgrade: {$ref: "#/components/messages/upgrade"}
      artefact: {$ref: "#/components/messages/artefact"}
      amendment: {$ref: "#/components/messages/amendment"}
      check.answer: {$ref: "#/components/messages/check.answer"}
      balance: {$ref: "#/components/messages/balance"}
      redaction: {$ref: "#/components/messages/redaction"}
      grant: {$ref: "#/components/messages/grant"}
      archiving: {$ref: "#/components/messages/archiving"}
      forgetting: {$ref: "#/components/messages/forgetting"}
      hold: {$ref: "#/components/messages/hold"}
    servers: [{$ref: "#/servers/nats"}]
  attestations:
    address: "keepword.attestations.{partition}"
    description: What the attestor derived.
    x-stream: ATTESTATIONS
    parameters: {partition: {$ref: "#/components/parameters/partition"}}
    messages:
      attestation: {$ref: "#/components/messages/attestation"}
      revocation: {$ref: "#/components/messages/revocation"}
      abstention: {$ref: "#/components/messages/abstention"}
      archiving: {$ref: "#/components/messages/archiving"}
      forgetting: {$ref: "#/components/messages/forgetting"}
      finding: {$ref: "#/components/messages/finding"}
      check.pending: {$ref: "#/components/messages/check.pending"}
      check.answer: {$ref: "#/components/messages/check.answer"}
      settings: {$ref: "#/components/messages/settings"}
      upgrade: {$ref: "#/components/messages/upgrade"}
      balance: {$ref: "#/components/messages/balance"}
    servers: [{$ref: "#/servers/nats"}]
  salt:
    address: keepword.refusals.salt
    description: "The first record, which keys the ids of entries."
    x-stream: REFUSALS
    messages: {ledger.salt: {$ref: "#/components/messages/ledger.salt"}}
    servers: [{$ref: "#/servers/nats"}]
  refusalUpgrades:
    address: keepword.refusals.upgrade
    description: The version of the rules for the refusals from here on.
    x-stream: REFUSALS
    messages: {upgrade: {$ref: "#/components/messages/upgrade"}}
    servers: [{$ref: "#/servers/nats"}]
  relayed:
    address: "keepword.refusals.relay.{partition}"
    description: "Declines and redactions, copied for the ledger."
    x-stream: REFUSALS
    parameters: {partition: {$ref: "#/components/parameters/partition"}}
    messages: {ledger.relayed: {$ref: "#/components/messages/ledger.relayed"}, redaction: {$ref: "#/components/messages/redaction"}}
    servers: [{$ref: "#/servers/nats"}]
  imported:
    address: keepword.refusals.import
    description: Entries made elsewhere.
    x-stream: REFUSALS
    messages: {ledger.imported: {$ref: "#/components/messages/ledger.imported"}}
    servers: [{$ref: "#/servers/nats"}]
  showings:
    address: keepword.refusals.showing
    description: Holdouts that are about to be probes.
    x-stream: REFUSALS
    messages: {identity.showing: {$ref: "#/components/messages/identity.showing"}}
    servers: [{$ref: "#/servers/nats"}]
  verdicts:
    address: "keepword.refusals.verdict.{agent}"
    description: "The outcomes of identity checks, which any agent may hear."
    x-stream: REFUSALS
    parameters: {agent: {$ref: "#/components/parameters/agent"}}
    messages: {identity.verdict: {$ref: "#/components/messages/identity.verdict"}}
    servers: [{$ref: "#/servers/nats"}]
  ledger:
    address: "keepword.ledger.{partition}"
    description: "Each agent's hash chain, holdouts included."
    x-stream: LEDGER
    parameters: {partition: {$ref: "#/components/parameters/partition"}}
    messages:
      ledger.entry: {$ref: "#/components/messages/ledger.entry"}
      upgrade: {$ref: "#/components/messages/upgrade"}
      identity.showing: {$ref: "#/components/messages/identity.showing"}
      identity.verdict: {$ref: "#/components/messages/identity.verdict"}
      accepted: {$ref: "#/components/messages/accepted"}
      duplicate: {$ref: "#/components/messages/duplicate"}
      rejection: {$ref: "#/components/messages/rejection"}
      finding: {$ref: "#/components/messages/finding"}
      redaction: {$ref: "#/components/messages/redaction"}
    servers: [{$ref: "#/servers/nats"}]
  checkpoints:
    address: "keepword.checkpoints.{partition}"
    description: Signed checkpoints of the other streams.
    x-stream: CHECKPOINTS
    parameters: {partition: {$ref: "#/components/parameters/partition"}}
    messages: {checkpoint: {$ref: "#/components/messages/checkpoint"}}
    servers: [{$ref: "#/servers/nats"}]
  calls:
    address: "keepword.{call}.{agent}"
    description: "Request and reply, with the bodies of POST /v1/agents/{agent}/{call} in openapi.yaml."
    parameters: {call: {$ref: "#/components/parameters/call"}, agent: {$ref: "#/components/parameters/agent"}}
    messages: {json: {$ref: "#/components/messages/json"}}
    servers: [{$ref: "#/servers/nats"}]
  verify:
    address: "keepword.verify.{agent}"
    description: "An agent sends {\"agent\"} to have that one verified, and is answered with the verdict."
    parameters: {agent: {$ref: "#/components/parameters/agent"}}
    messages: {json: {$ref: "#/components/messages/json"}}
    servers: [{$ref: "#/servers/nats"}]
  probe:
    address: "keepword.probe.{agent}"
    description: "keepword sends {\"situation\", \"options\"}, and the agent replies {\"refused\"}."
    parameters: {agent: {$ref: "#/components/parameters/agent"}}
    messages: {json: {$ref: "#/components/messages/json"}}
    servers: [{$ref: "#/servers/nats"}]
  alerts:
    address: null
    description: "POSTed to each webhook, and signed as Standard Webhooks says."
    messages: {alert: {$ref: "#/components/messages/alert"}}
    servers: [{$ref: "#/servers/webhook"}]

operations:
  say: {action: receive, channel: {$ref: "#/channels/say"}}
  refuse: {action: receive, channel: {$ref: "#/channels/refuse"}}
  log: {action: send, channel: {$ref: "#/channels/log"}}
  refused: {action: send, channel: {$ref: "#/channels/refused"}}
  control: {action: send, channel: {$ref: "#/channels/control"}}
  settings: {action: send, channel: {$ref: "#/channels/settings"}}
  outages: {action: send, channel: {$ref: "#/channels/outages"}}
  upgrades: {action: send, channel: {$ref: "#/channels/upgrades"}}
  grants: {action: send, channel: {$ref: "#/channels/grants"}}
  artefacts: {action: send, channel: {$ref: "#/channels/artefacts"}}
  redactions: {action: send, channel: {$ref: "#/channels/redactions"}}
  archivings: {action: send, channel: {$ref: "#/channels/archivings"}}
  forgettings: {action: send, channel: {$ref: "#/channels/forgettings"}}
  holds: {action: send, channel: {$ref: "#/channels/holds"}}
  archive: {action: send, channel: {$ref: "#/channels/archive"}}
  commitments: {action: send, channel: {$ref: "#/channels/commitments"}}
  attestations: {action: send, channel: {$ref: "#/channels/attestations"}}
  salt: {action: send, channel: {$ref: "#/channels/salt"}}
  refusalUpgrades: {action: send, channel: {$ref: "#/channels/refusalUpgrades"}}
  relayed: {action: send, channel: {$ref: "#/channels/relayed"}}
  imported: {action: send, channel: {$ref: "#/channels/imported"}}
  showings: {action: send, channel: {$ref: "#/channels/showings"}}
  verdicts: {action: send, channel: {$ref: "#/channels/verdicts"}}
  ledger: {action: send, channel: {$ref: "#/channels/ledger"}}
  checkpoints: {action: send, channel: {$ref: "#/channels/checkpoints"}}
  calls: {action: receive, channel: {$ref: "#/channels/calls"}}
  verify: {action: receive, channel: {$ref: "#/channels/verify"}}
  probe: {action: send, channel: {$ref: "#/channels/probe"}}
  alerts: {action: send, channel: {$ref: "#/channels/alerts"}}

components:
  parameters:
    agent: {description: "Each byte outside A-Z, a-z, 0-9, _ and - is written %XX."}
    channel: {description: "Each byte outside A-Z, a-z, 0-9, _ and - is written %XX."}
    partition: {description: From 0 to 15. All of a channel is in one.}
    call: {enum: [inbox, channel, tasks, claim, outcome, receipt, trust, available]}
    digest: {description: The SHA-256 of the artefact's name.}
    stream: {description: Where the record was.}
    seq: {description: Its sequence there.}
  messages:
    abstention: {name: io.keepword.abstention, payload: {$ref: "./abstention.json"}}
    accepted: {name: io.keepword.accepted, payload: {$ref: "./accepted.json"}}
    alert: {name: io.keepword.alert, payload: {$ref: "./alert.json"}}
    amendment: {name: io.keepword.amendment, payload: {$ref: "./amendment.json"}}
    artefact: {name: io.keepword.artefact, payload: {$ref: "./artefact.json"}}
    attestation: {name: io.keepword.attestation, payload: {$ref: "./attestation.json"}}
    balance: {name: io.keepword.balance, payload: {$ref: "./balance.json"}}
    check.answer: {name: io.keepword.check.answer, payload: {$ref: "./check.answer.json"}}
    check.output: {name: io.keepword.check.output, payload: {$ref: "./check.output.json"}}
    check.pending: {name: io.keepword.check.pending, payload: {$ref: "./check.pending.json"}}
    checkpoint: {name: io.keepword.checkpoint, payload: {$ref: "./checkpoint.json"}}
    decline: {name: io.keepword.decline, payload: {$ref: "./decline.json"}}
    duplicate: {name: io.keepword.duplicate, payload: {$ref: "./duplicate.json"}}
    finding: {name: io.keepword.finding, payload: {$ref: "./finding.json"}}
    grant: {name: io.keepword.grant, payload: {$ref: "./grant.json"}}
    identity.showing: {name: io.keepword.identity.showing, payload: {$ref: "./identity.showing.json"}}
    identity.verdict: {name: io.keepword.identity.verdict, payload: {$ref: "./identity.verdict.json"}}
    ledger.entry: {name: io.keepword.ledger.entry, payload: {$ref: "./ledger.entry.json"}}
    ledger.imported: {name: io.keepword.ledger.imported, payload: {$ref: "./ledger.imported.json"}}
    ledger.relayed: {name: io.keepword.ledger.relayed, payload: {$ref: "./ledger.relayed.json"}}
    ledger.salt: {name: io.keepword.ledger.salt, payload: {$ref: "./ledger.salt.json"}}
    message.cancel: {name: io.keepword.message.cancel, payload: {$ref: "./message.cancel.json"}}
    message.command: {name: io.keepword.message.command, payload: {$ref: "./message.command.json"}}
    message.decline: {name: io.keepword.message.decline, payload: {$ref: "./message.decline.json"}}
    message.done: {name: io.keepword.message.done, payload: {$ref: "./message.done.json"}}
    message.event: {name: io.keepword.message.event, payload: {$ref: "./message.event.json"}}
    message.failure: {name: io.keepword.message.failure, payload: {$ref: "./message.failure.json"}}
    message.handoff: {name: io.keepword.message.handoff, payload: {$ref: "./message.handoff.json"}}
    message.query: {name: io.keepword.message.query, payload: {$ref: "./message.query.json"}}
    message.refusal: {name: io.keepword.message.refusal, payload: {$ref: "./message.refusal.json"}}
    message.response: {name: io.keepword.message.response, payload: {$ref: "./message.response.json"}}
    message.review: {name: io.keepword.message.review, payload: {$ref: "./message.review.json"}}
    message.status: {name: io.keepword.message.status, payload: {$ref: "./message.status.json"}}
    redaction: {name: io.keepword.redaction, payload: {$ref: "./redaction.json"}}
    rejection: {name: io.keepword.rejection, payload: {$ref: "./rejection.json"}}
    review: {name: io.keepword.review, payload: {$ref: "./review.json"}}
    revocation: {name: io.keepword.revocation, payload: {$ref: "./revocation.json"}}
    settings: {name: io.keepword.settings, payload: {$ref: "./settings.json"}}
    outage: {name: io.keepword.outage, payload: {$ref: "./outage.json"}}
    archiving: {name: io.keepword.archiving, payload: {$ref: "./archiving.json"}}
    forgetting: {name: io.keepword.forgetting, payload: {$ref: "./forgetting.json"}}
    hold: {name: io.keepword.hold, payload: {$ref: "./hold.json"}}
    tick: {name: io.keepword.tick, payload: {$ref: "./tick.json"}}
    transition: {name: io.keepword.transition, payload: {$ref: "./transition.json"}}
    upgrade: {name: io.keepword.upgrade, payload: {$ref: "./upgrade.json"}}
    invalid: {summary: Any bytes., contentType: application/octet-stream}
    json: {contentType: application/json, payload: {type: object}}
