package store

import (
	"encoding/gob"
	"errors"
	"io"
	"os"
)

// An unreadTable is the changes to a table that has yet to be read, in a file of its own.
// Many an index never is, and appending to a file costs a small part of what sorting into Badger does.
type unreadTable struct {
	file    *os.File
	encoder *gob.Encoder
	pending []keptChange // Not yet in the file.
}

// A keptChange is a change as gob can write it, to which empty is the same as nil.
type keptChange struct {
	Key, Value []byte
	Deleted    bool
}

func newUnreadTable(dir string) (*unreadTable, error) {
	file, err := os.CreateTemp(dir, "unread-")
	return &unreadTable{file: file, encoder: gob.NewEncoder(file)}, err
}

// add needs the change's bytes until the next flush.
func (t *unreadTable) add(c change) {
	t.pending = append(t.pending, keptChange{c.key, c.value, c.value == nil})
}

func (t *unreadTable) flush() (err error) {
	if len(t.pending) > 0 {
		err = t.encoder.Encode(t.pending)
	}
	t.pending = t.pending[:0]
	return err
}

// drain passes every change to write, in order and some at a time.
func (t *unreadTable) drain(write func([]change) error) error {
	if _, err := t.file.Seek(0, io.SeekStart); err != nil {
		return err
	}
	var changes []change
	for decoder := gob.NewDecoder(t.file); ; {
		var kept []keptChange
		if err := decoder.Decode(&kept); errors.Is(err, io.EOF) {
			return write(changes)
		} else if err != nil {
			return err
		}
		for _, c := range kept {
			changes = append(changes, c.change())
		}
		if len(changes) >= MaxRows/2 {
			if err := write(changes); err != nil {
				return err
			}
			changes = nil
		}
	}
}

func (c keptChange) change() change {
	if c.Value == nil && !c.Deleted {
		c.Value = []byte{}
	}
	return change{c.Key, c.Value}
}

func (t *unreadTable) remove() error { return errors.Join(t.file.Close(), os.Remove(t.file.Name())) }
