"""The papers' tables. Paper 1 is FedBridge, and paper 2 is federated RAG on Flower."""
