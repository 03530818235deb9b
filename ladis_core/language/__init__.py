"""Prompt parsing: splits a prompt into clauses, each with the text feature that guides the latent search."""

from ladis_core.language.parts.clause_validation import Clause
from ladis_core.language.parts.prompt_parser import PromptParser
from ladis_core.language.quantities.quantity_parser import Quantity

__all__ = ["Clause", "PromptParser", "Quantity"]
