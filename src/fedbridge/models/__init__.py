"""Pretrained models as files: where they come from, and how a chat becomes their tokens."""
