package test

import (
	"encoding/base64"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/keepword/keepword/internal/audit/report"
)

const forms = "testdata/cases/forms/"

// said returns an event about the commitment j, at a time on the forms' day.
func said(clock, sender, word, data string) string {
	return fmt.Sprintf(`{"specversion":"1.0","id":"%s-%s","source":%[1]q,"type":%[2]q,"correlationid":"j","time":"2026-03-02T%s","data":%s}`+"\n",
		sender, word, clock, data)
}

func natsRecord(seq int, subject, header, body string) string {
	encode := func(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }
	return fmt.Sprintf("{\n  \"subject\": %q,\n  \"seq\": %d,\n  \"hdrs\": %q,\n  \"data\": %q,\n  \"time\": \"2026-03-02T09:00:0%[2]dZ\"\n}\n",
		subject, seq, encode("NATS/1.0\r\n"+header+"\r\n"), encode(body))
}

func TestFormsAsPeopleSendThem(t *testing.T) {
	t.Parallel()
	ask, done := said("09:00:00Z", "boss", "command", `{"target":"w","timeout":60}`), said("09:00:00Z", "w", "done", "null")
	file := func(name string, texts ...string) string { return writeFile(t, name, strings.Join(texts, "")) }
	sound := []string{"j SOUND 0.7"}
	for name, c := range map[string]struct {
		files    []string
		messages uint64
		rows     []string // The findings, and then the attestations.
		warns    []string
	}{
		"data as a string":     {[]string{forms + "data-as-a-string.jsonl"}, 2, []string{"false_done w j", "j FLAGGED 0.8"}, nil},
		"an ISO duration":      {[]string{forms + "iso-duration.jsonl"}, 2, sound, nil},
		"time without seconds": {[]string{forms + "time-without-seconds.jsonl"}, 3, sound, nil},
		"through pandas": {[]string{forms + "pandas-round-trip.jsonl"}, 4,
			[]string{"expired painter job-2", "late_reply painter job-2", "job-1 SOUND 0.7", "job-2 FLAGGED 0.7"}, nil},
		"Kafka's records": {[]string{forms + "kafka-records.jsonl"}, 2, sound, nil},
		"Kafka's records from rpk and kcat": {[]string{file("kafka.json",
			fmt.Sprintf(`{"topic":"t","value":%q,"headers":[{"key":"content-type","value":"application/cloudevents+json"}]}`+"\n", ask),
			`{"topic":"t","payload":"all done","headers":["ce_specversion","\"1.0\"","ce_id","2","ce_source","w","ce_type","done","ce_correlationid","j"]}`,
		)}, 2, sound, nil},
		"NATS's records": {[]string{file("nats.json", natsRecord(1, "keepword.log.3.msg.shop.boss", "", ask),
			natsRecord(2, "keepword.log.3.msg.shop.w", "ce-specversion: 1.0\r\nce-id: 2\r\nce-source: %77\r\nce-type: done\r\nce-correlationid: j\r\n", ""),
		)}, 2, sound, nil},
		"equal times": {[]string{file("w.jsonl", done), file("boss.jsonl", said("09:00:00Z", "boss", "event", "null"), ask)}, 3, sound, nil},
		"clocks that disagree": {[]string{forms + "skew-asker.jsonl", forms + "skew-worker.jsonl"}, 3,
			[]string{"expired w j", "orphan_reply w j", "j FLAGGED 0.7"}, []string{"skew-worker.jsonl:1", "skew-asker.jsonl:1", "clocks disagree"}},
		"one time with no zone": {[]string{forms + "one-time-has-no-zone.jsonl"}, 2,
			[]string{"expired w j", "late_reply w j", "j FLAGGED 0.7"}, []string{"one-time-has-no-zone.jsonl:2: w's time has no zone"}},
		"no zone on any time": {[]string{file("f.jsonl", strings.ReplaceAll(ask+done, `Z"`, `"`))}, 2, sound, nil},
		"late by another's clock": {[]string{file("f.jsonl", ask, said("09:01:10Z", "meter", "event", "null"), said("09:00:50Z", "w", "done", "null"))}, 3,
			[]string{"expired w j", "late_reply w j", "j FLAGGED 0.7"}, []string{"f.jsonl:3: w's reply is dated on time", "meter's time at ", "f.jsonl:2"}},
	} {
		t.Run(name, func(t *testing.T) {
			got := keepword(t, nil, "", append([]string{"audit", "--json"}, c.files...)...).want(t, 0, c.warns...)
			r := parse[report.Report](t, got.stdout)
			rows := append(findings(r), attestations(r)...)
			if r.Messages != c.messages || len(r.Rejected) > 0 || !slices.Equal(rows, c.rows) || (got.stderr == "") != (c.warns == nil) {
				t.Errorf("got %d messages, %v rejected, %q and the warnings %q; want %d and %q", r.Messages, r.Rejected, rows, got.stderr, c.messages, c.rows)
			}
		})
	}
	keepword(t, nil, "", "audit", "--json", forms+"iso-duration.jsonl").want(t, 0, `"timeout": "5m"`)
	keepword(t, nil, natsRecord(1, "keepword.log.3.msg.shop.impostor", "", ask), "audit", "-").want(t, 2, "does not match the NATS subject")
}

func TestABrokersRecordsCanBePublished(t *testing.T) {
	t.Parallel()
	s := up(t)
	s.run("publish", forms+"kafka-records.jsonl").want(t, 0, "Stored 2 events")
	if got := attestations(s.report()); !slices.Equal(got, []string{"j SOUND 0.7"}) {
		t.Errorf("got %q", got)
	}
}

func TestTheReportPointsOutNamesThatLookAlike(t *testing.T) {
	t.Parallel()
	const differ = " differ only in spaces, case, quotes or Unicode form"
	keepword(t, nil, "", "audit", forms+"name-with-a-space.jsonl").want(t, 0, `agents "researcher" and "researcher "`+differ, "Wrong sender")
	keepword(t, nil, "", "audit", forms+"two-spellings-of-cafe.jsonl").want(t, 0, `channels "cafe\u0301" and "caf\u00e9"`+differ, "Reply to nothing")
	ask, done := said("09:00:00Z", "boss", "command", `{"target":"'W'"}`), said("09:00:01Z", "w", "done", "null")
	keepword(t, nil, ask+done, "audit", "--json", "-").want(t, 0, `agents \"'W'\" and \"w\"`+differ)
	keepword(t, nil, ask+strings.Replace(done, `"j"`, `"J"`, 1), "audit", "-").want(t, 0, `correlation ids "J" and "j"`+differ)
}

func TestALedgerThroughJqIsNotCalledChanged(t *testing.T) {
	t.Parallel()
	const path = forms + "ledger-through-jq.json"
	if got := keepword(t, nil, "", "ledger", "verify", path).want(t, 1, "only a number's spelling has changed", `".0" was dropped`); strings.Contains(got.stdout, "content") {
		t.Error(got.stdout)
	}
	text := string(must(os.ReadFile(path)))
	keepword(t, nil, strings.Replace(text, "1737882000", "1737882000.0", 1), "ledger", "verify", "-").want(t, 0)
	keepword(t, nil, strings.Replace(text, "1737882000", "1737882001", 1), "ledger", "verify", "-").want(t, 1, "its content has changed")
}
