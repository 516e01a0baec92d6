"""A long campaign of damaged files for each reader, and of register accesses in random order."""
