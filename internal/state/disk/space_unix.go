//go:build linux || darwin || freebsd

package disk

import "syscall"

// Space returns the bytes used on a folder's disk, and those left to this user.
func Space(dir string) (used, free uint64, err error) {
	var fs syscall.Statfs_t
	err = syscall.Statfs(dir, &fs)
	return (fs.Blocks - fs.Bfree) * uint64(fs.Bsize), uint64(max(fs.Bavail, 0)) * uint64(fs.Bsize), err //nolint:unconvert // The types differ by system.
}
