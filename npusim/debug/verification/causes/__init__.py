"""Establishes why a tensor differs from the reference's, or says nothing.

A cause is established in one of two ways. Either a field of the stream is found to be wrong and the difference
vanishes when that alone is put right, or the stream's addresses are shown to take the wrong data to an element.
"""
