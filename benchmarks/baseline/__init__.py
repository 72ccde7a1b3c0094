"""The peer: what a good engineer would assemble from Flower, TRL, transformers, PEFT and qdrant-client."""
