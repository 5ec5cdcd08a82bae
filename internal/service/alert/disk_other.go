//go:build !(linux || darwin || freebsd || windows)

package alert

import "errors"

func space(string) (used, free uint64, err error) { return 0, 0, errors.ErrUnsupported }
