"""Seeded generators of training data: utterances, latent pairs, partial shapes and negative examples."""
