//go:build !linux

package store

func (*DB) shed(bool) {}
