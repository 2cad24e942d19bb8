"""Planning, threads and whole passes over the data; compiled once."""
