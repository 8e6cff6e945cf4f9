package binaryrow

import "github.com/twmb/murmur3"

const hashSeed = 42

// Hash returns the hash code that Java gives a row that Encode returned.
func Hash(row []byte) uint32 { return murmur3.SeedSum32(hashSeed, row[countBytes:]) }
