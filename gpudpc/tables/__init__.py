"""Table files for the command line: file -> Table -> Features, and labels -> file."""
