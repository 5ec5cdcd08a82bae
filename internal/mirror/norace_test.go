//go:build !race

package mirror_test

const shrink = 1
