"""Other libraries, each set up as its authors recommend."""
