"""Reading the files that people hand us."""
