"""Plays workloads beside `maintd serve`, and beside Spark's procedures on a schedule."""
