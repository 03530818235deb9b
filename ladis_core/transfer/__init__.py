"""Transfer a change of latent onto the source mesh. The entry point is `deformer.Deformer`."""
