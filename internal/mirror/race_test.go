//go:build race

package mirror_test

// shrink divides the size of the largest tests, which the race detector slows tenfold.
const shrink = 10
