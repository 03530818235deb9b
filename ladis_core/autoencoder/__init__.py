"""The shape autoencoder: encodes a mesh as cages and primitives, and decodes a latent to an occupancy field."""
