"""The trained text encoder, with its tokenizer and its labels."""
