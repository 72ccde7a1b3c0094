"""The round, the strategies and the LoRA algebra. It uses NumPy only: no network access and no torch."""
