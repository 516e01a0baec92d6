"""From register state to frozen, typed operations. The families' encodings end here."""
