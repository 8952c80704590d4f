"""What every CPU kernel stands on: compilation, threads and vector instructions."""
