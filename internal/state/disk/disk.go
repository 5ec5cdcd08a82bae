// Package disk says whether there is room to write.
//
// Neither store survives a write that fails for want of it: Badger maps its files, and
// dies of SIGBUS, and JetStream refuses that stream until it restarts. So writing stops sooner.
package disk

import (
	"errors"
	"fmt"
)

// ErrFull says that there is no room. Nothing old is dropped to make any.
var ErrFull = errors.New("there is no room for new messages; free some disk, or raise the stream's limit")

// Reserve is what new messages leave free of a disk, unless that is over a quarter
// of it. What was taken can then be judged, and the operator can still act.
const Reserve = 512 << 20

// CheckReserve fails if the disk of dir could not take so many bytes and keep its reserve.
func CheckReserve(dir string, bytes uint64) error { return check(dir, bytes, 1) }

// CheckFloor fails once most of the reserve is gone too, and nothing may be written.
func CheckFloor(dir string) error { return check(dir, 0, 4) }

func check(dir string, bytes, part uint64) error {
	used, free, unknown := Space(dir)
	if kept := min(Reserve, (used+free)/4) / part; unknown == nil && used+free > 0 && free < kept+bytes {
		return fmt.Errorf("%w (the data disk needs %d MiB free)", ErrFull, (kept+bytes)>>20+1)
	}
	return nil
}
