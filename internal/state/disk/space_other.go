//go:build !(linux || darwin || freebsd || windows)

package disk

import "errors"

// Space fails, since this system has no way to tell.
func Space(string) (used, free uint64, err error) { return 0, 0, errors.ErrUnsupported }
