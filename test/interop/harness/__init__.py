"""What the interop tests drive: Spark, Java programs, object stores and the maintd binary."""
