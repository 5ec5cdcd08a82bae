package settings

import (
	"errors"
	"path/filepath"
	"strings"

	"github.com/spf13/pflag"

	"github.com/keepword/keepword/events"
)

// Retention says what is archived and forgotten without being asked. The zero value is nothing.
type Retention struct {
	ArchiveAfter events.Duration
	To           string // Empty for where the archive is, or else the data folder.
	ForgetAfter  events.Duration
}

func retentionKeys(r *Retention) []key {
	return []key{
		{"archive.after", "age at which records move to the archive; 0 for never", span{&r.ArchiveAfter, true}},
		{"archive.to", "where the archive goes, as an absolute path or s3://BUCKET/PREFIX; by default the data folder", text{&r.To, checkPlace}},
		{"forget.after", "age at which records are deleted for good; 0 for never", span{&r.ForgetAfter, true}},
	}
}

// RetentionFlags adds a flag for each setting of [Retention].
func (src *Loader) RetentionFlags(flags *pflag.FlagSet) {
	addFlags(flags, retentionKeys(new(Retention)))
}

func checkPlace(place string) error {
	if !strings.HasPrefix(place, "s3://") && !filepath.IsAbs(place) {
		return errors.New("must be an absolute path, or s3://BUCKET/PREFIX")
	}
	return nil
}
