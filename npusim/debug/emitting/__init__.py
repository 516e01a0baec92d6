"""What `compile --emit` gives to firmware: the model's files, and what TFLite Micro needs in order to run it."""
