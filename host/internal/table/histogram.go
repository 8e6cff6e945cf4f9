package table

import "slices"

// SizeLimits are the exclusive upper limits of the bins of a file-size
// histogram. One more bin holds the larger files.
var SizeLimits = [...]int64{
	64 << 10, 256 << 10, 1 << 20, 4 << 20, 16 << 20, 32 << 20, 64 << 20, 128 << 20, 256 << 20, 512 << 20, 1 << 30,
}

// SizeBin returns the index of the bin for a file's size.
func SizeBin(size int64) int {
	bin, _ := slices.BinarySearch(SizeLimits[:], size+1)
	return bin
}

// TinyLimits divide the first bin further, so that a policy can keep tiers among the smallest files too.
var TinyLimits = [...]int64{4 << 10, 16 << 10}

// TinyBin returns the index into TinyLimits for a file's size, or false if the file is larger.
func TinyBin(size int64) (bin int, isTiny bool) {
	bin, _ = slices.BinarySearch(TinyLimits[:], size+1)
	return bin, bin < len(TinyLimits)
}

// FineLimits are the limits of FineHistogram.
func FineLimits() []int64 { return slices.Concat(TinyLimits[:], SizeLimits[:]) }

// FineHistogram is Histogram with its first bin divided.
func (f *Figures) FineHistogram() []Amount {
	bins := slices.Concat(f.Tiny[:], f.Histogram[:])
	for _, tiny := range f.Tiny {
		bins[len(f.Tiny)] = bins[len(f.Tiny)].Plus(Amount{-tiny.Files, -tiny.Bytes})
	}
	return bins
}

// CountSize adds a file to the histogram n times.
func (f *Figures) CountSize(size, n int64) {
	amount := Amount{n, n * size}
	bin := SizeBin(size)
	f.Histogram[bin] = f.Histogram[bin].Plus(amount)
	if bin, isTiny := TinyBin(size); isTiny {
		f.Tiny[bin] = f.Tiny[bin].Plus(amount)
	}
}
