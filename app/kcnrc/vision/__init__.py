"""Bytes to vectors: decode, detect, align, judge quality, embed."""
