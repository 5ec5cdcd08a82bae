package disk

import "golang.org/x/sys/windows"

// Space returns the bytes used on a folder's disk, and those left to this user.
func Space(dir string) (used, free uint64, err error) {
	path, err := windows.UTF16PtrFromString(dir)
	var total uint64
	if err == nil {
		err = windows.GetDiskFreeSpaceEx(path, &free, &total, nil)
	}
	return total - free, free, err
}
