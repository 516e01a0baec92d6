"""What an operation computes: addressing, weight decoding and arithmetic. Nothing here knows of time."""
