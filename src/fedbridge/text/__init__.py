"""Text processing that needs no model: tokenization, sentences, chunking, negation, subjects and spelling."""
