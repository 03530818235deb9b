"""The joint embedding space of utterances and shape changes, and the text encoder."""
