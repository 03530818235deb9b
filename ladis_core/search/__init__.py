"""Latent optimization: gradient ascent on the joint space's score, with the neighborhood simplex and ODESSA."""
