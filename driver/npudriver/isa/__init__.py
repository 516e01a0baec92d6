"""Commands, registers and fields as tables. The decoder, the encoder and the text form all read them."""
