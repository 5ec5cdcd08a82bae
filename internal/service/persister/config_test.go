package persister_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/keepword/keepword/internal/service/persister"
)

func TestNewNamesWhatIsWrongAndQuotesNoKey(t *testing.T) {
	const secret = "s3cret"
	file := func(text string) string {
		path := filepath.Join(t.TempDir(), "accounts.json")
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		return path
	}
	for _, c := range []struct{ name, value, want string }{
		{"CATHEDRAL_URL", "", "CATHEDRAL_URL must name its server"},
		{"CATHEDRAL_URL", "ftp://127.0.0.1", "http://"},
		{"CATHEDRAL_API_KEY", secret + " 2", "without spaces"},
		{"KEEPWORD_SEAL_KEY", secret, "64 hex digits"},
		{"KEEPWORD_MIRROR_BRIDGE", "perhaps", "true or false"},
		{"KEEPWORD_MIRROR_UNPACED", "perhaps", "true or false"},
		{"KEEPWORD_MIRROR_ACCOUNTS", `{"guard": "` + secret + `"}`, "must name a file"},
		{"KEEPWORD_MIRROR_ACCOUNTS", file(`{"guard": ` + secret + `}`), "JSON object"},
		{"KEEPWORD_MIRROR_ACCOUNTS", file(`{"": "other"}`), "an agent's name"},
		{"KEEPWORD_MIRROR_ACCOUNTS", file(`{"guard": ""}`), `the key of "guard"`},
		{"KEEPWORD_MIRROR_ACCOUNTS", file(`{"guard": "` + secret + `"}`), "a key of its own"},
	} {
		env := map[string]string{"CATHEDRAL_URL": "http://127.0.0.1", "CATHEDRAL_API_KEY": secret}
		env[c.name] = c.value
		_, err := persister.New(func(name string) string { return env[name] })
		if err == nil || !strings.Contains(err.Error(), c.want) || strings.Contains(err.Error(), secret) {
			t.Errorf("%s=%s gives %v, want %q and no key", c.name, c.value, err, c.want)
		}
	}
}
