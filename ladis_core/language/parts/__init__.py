"""Clauses about a whole part or object: their classification, consistency and canonical wording."""
