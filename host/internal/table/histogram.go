package table

import "slices"

// SizeLimits are the exclusive upper limits of the bins of a file-size
// histogram. One more bin holds the larger files.
var SizeLimits = [...]int64{
	4 << 10, 16 << 10, 64 << 10, 256 << 10, 1 << 20, 4 << 20, 16 << 20, 32 << 20, 64 << 20, 128 << 20, 256 << 20, 512 << 20, 1 << 30,
}

// SizeBin returns the index of the bin for a file's size.
func SizeBin(size int64) int {
	bin, _ := slices.BinarySearch(SizeLimits[:], size+1)
	return bin
}
