package test

import (
	"bytes"
	"encoding/xml"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/testenv"
)

// A faultyBucket is as much of S3 as an archive uses. The first time that it meets each
// step of a job, it does some harm before that takes effect, and the next time after.
type faultyBucket struct {
	mu      sync.Mutex
	objects map[string][]byte
	harm    func(*http.Request) bool // Nil for none. It reports whether it did any.
	met     map[string]int
}

// numbers are what differs in a file's name from one attempt to the next.
var numbers = regexp.MustCompile(`\d+-\d+-|-\d+`)

func (b *faultyBucket) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	b.mu.Lock()
	defer b.mu.Unlock()
	key := strings.TrimPrefix(r.URL.Path, "/bucket/")
	step := r.Method + " " + numbers.ReplaceAllString(path.Base(key), "")
	// A read has no effect, so it is harmed once.
	harmed := b.harm != nil && (b.met[step] == 0 || b.met[step] == 1 && r.Method != http.MethodGet) && b.harm(r)
	if !harmed || b.met[step] == 1 {
		switch r.Method {
		case http.MethodPut:
			b.objects[key] = body
		case http.MethodDelete:
			delete(b.objects, key)
		}
	}
	switch stored, ok := b.objects[key]; {
	case harmed:
		b.met[step]++
		http.Error(w, "", http.StatusForbidden) // The client does not try that again.
	case r.Method == http.MethodDelete:
		w.WriteHeader(http.StatusNoContent)
	case r.Method == http.MethodPut:
	case key == "":
		b.list(w, r.FormValue("prefix"))
	case ok:
		http.ServeContent(w, r, "", time.Unix(1e9, 0), bytes.NewReader(stored))
	default:
		http.NotFound(w, r)
	}
}

func (b *faultyBucket) list(w io.Writer, prefix string) {
	type object struct {
		Key  string
		Size int
	}
	var result struct {
		XMLName  xml.Name `xml:"ListBucketResult"`
		Contents []object
	}
	for key, body := range b.objects {
		if strings.HasPrefix(key, prefix) {
			result.Contents = append(result.Contents, object{key, len(body)})
		}
	}
	_ = xml.NewEncoder(w).Encode(result)
}

func (b *faultyBucket) set(harm func(*http.Request) bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.harm = harm
}

func s3Variables(url string, more ...string) []string {
	return append([]string{"AWS_ENDPOINT_URL=" + url, "AWS_REGION=us-east-1", "AWS_SHARED_CREDENTIALS_FILE=" + os.DevNull}, more...)
}

func TestArchivingAndForgettingLoseNothingAtAnyStep(t *testing.T) {
	t.Parallel()
	for _, kills := range []bool{true, false} {
		t.Run(map[bool]string{true: "killed", false: "a write fails"}[kills], func(t *testing.T) {
			t.Parallel()
			bucket := &faultyBucket{objects: map[string][]byte{}}
			server := httptest.NewServer(bucket)
			t.Cleanup(server.Close)
			s := newSystem(t, s3Variables(server.URL)...).up()
			s.say(command("welder", "gone"), msg("welder", events.WordDone, "gone"), command("welder", "lasting", saying("Take your time")), refusalOf("welder", "a holdout", true))
			s.key()
			horizon := now()
			s.say(command("painter", "kept", saying("Paint it")), msg("painter", events.WordFailure, "kept"))
			key, before, archived := s.key(), s.report(), now()

			unfinished := kills // Whether status has told of a forget that was cut off.
			for _, job := range [][]string{{"archive", "--before", archived, "--to", "s3://bucket/old"}, {"forget", "--before", horizon, "--reason", "a test"}} {
				bucket.met = map[string]int{}
				for attempts := 0; ; attempts++ {
					victim := s.process
					bucket.set(func(r *http.Request) bool {
						if kills {
							victim.kill()
						}
						return kills || r.Method != http.MethodGet
					})
					done := s.run(job...)
					bucket.set(nil)
					if done.status == 0 && !victim.hasExited() {
						t.Logf("%s was harmed %d times", job[0], attempts)
						break
					}
					if kills {
						s.up()
					} else {
						done.want(t, 2, "s3://bucket/old")
					}
					s.run("replay", "--key", key).want(t, 0)
					s.run("trace", "shop", "kept").want(t, 0, "Paint it", "FLAGGED")
					if job[0] == "archive" {
						s.run("trace", "shop", "gone").want(t, 0, "SOUND")
					} else if !kills && !unfinished {
						unfinished = strings.Contains(s.run("status").stdout, "UNFINISHED")
					}
				}
				for _, step := range []string{"PUT MESSAGES.segment", "PUT ATTESTATIONS.segment", "PUT MESSAGES.snapshot", "DELETE MESSAGES.segment"} {
					if bucket.met[step] != 2 {
						t.Errorf("%s in %s was harmed %d times", step, job[0], bucket.met[step])
					}
				}
			}
			s.rebuild().wantTrust(before)
			s.run("trace", "shop", "lasting").want(t, 0, "Take your time")
			s.run("prove", "shop", "gone").want(t, 2, "forgotten")
			s.run("replay", "--key", key).want(t, 0, "So did the newest snapshot")
			if status := s.archiveStatus(); len(bucket.objects) != status.Files || !unfinished || status.Unfinished.Through > 0 {
				t.Errorf("the bucket has %d files, status told of a cut: %t, and now says %+v", len(bucket.objects), unfinished, status)
			}
		})
	}
}

// startSeaweed runs a real S3 server with one user, and returns its URL once it has a bucket.
func startSeaweed(t *testing.T) string {
	port := func() string { return strings.TrimPrefix(freeAddr(), "127.0.0.1:") }
	s3, filer := port(), port()
	users := writeFile(t, "s3.json", `{"identities": [{"name": "keepword", "credentials": [{"accessKey": "id", "secretKey": "secret"}], "actions": ["Admin", "Read", "Write", "List"]}]}`)
	start(t, nil, testenv.Program(t, "weed"), "server", "-dir", t.TempDir(), "-ip", "127.0.0.1", "-ip.bind", "127.0.0.1", "-master.telemetry=false", "-master.peers", "none",
		"-master.volumeSizeLimitMB", "16", "-volume.max", "50", "-master.port", port(), "-master.port.grpc", port(), "-volume.port", port(), "-volume.port.grpc", port(),
		"-filer.port", filer, "-filer.port.grpc", port(), "-s3", "-s3.port", s3, "-s3.port.grpc", port(), "-s3.port.iceberg", "0", "-s3.config", users)
	eventually(t, "the bucket is made", func() bool {
		if !healthy("http://127.0.0.1:" + s3 + "/status") {
			return false
		}
		status, _ := (&system{t: t, URL: "http://127.0.0.1:" + filer}).request(http.MethodPost, "/buckets/audit/", "")
		return status < 300
	})
	return "http://127.0.0.1:" + s3
}

func TestAnArchiveInS3(t *testing.T) {
	t.Parallel()
	url := startSeaweed(t)
	s := newSystem(t, s3Variables(url, "AWS_ACCESS_KEY_ID=id", "AWS_SECRET_ACCESS_KEY=wrong")...).up()
	s.say(command("welder", "gone"), msg("welder", events.WordDone, "gone"))
	horizon := now()
	s.say(command("welder", "leak", saying("hunter2")), command("welder", "kept", saying("Repair the gate")), msg("welder", events.WordDone, "kept"))
	s.run("archive", "--before", "0s", "--to", "s3://audit/keepword").want(t, 2, "s3://audit/keepword", "signature")
	s.stop()
	s.env = s3Variables(url, "AWS_ACCESS_KEY_ID=id", "AWS_SECRET_ACCESS_KEY=secret")
	s.up().run("archive", "--before", "0s", "--to", "s3://no-such-bucket").want(t, 2, "does not exist")
	before := s.report()
	s.archive("--to", "s3://audit/keepword")
	s.rebuild().wantReport(before)
	s.run("redact", "--message", fmt.Sprint(before.Commitments[1].ID), "--reason", "a password").want(t, 0)
	s.forget(horizon)
	s.run("trace", "shop", "kept").want(t, 0, "Repair the gate")
	s.run("replay").want(t, 0, "So did the newest snapshot", "Redacted: 1")

	backup, restored := filepath.Join(t.TempDir(), "backup.zip"), newSystem(t)
	s.run("backup", backup).want(t, 0)
	keepword(t, nil, "", "restore", backup, "--data", restored.dir).want(t, 0)
	restored.up().run("trace", "shop", "kept").want(t, 0, "Repair the gate")
	restored.forget("0s")
	s.run("replay").want(t, 0) // The restored system has left the bucket alone.
	if _, err := os.Stat(filepath.Join(s.dir, "archive")); err == nil {
		t.Error("the data folder has an archive too")
	}
}
