package paimon

// parallelReads hides an object store's latency, and bounds how many
// manifests are in memory.
const parallelReads = 16
