"""Generates utterances that the text encoder must not classify as a single edit."""

from string import ascii_lowercase

from numpy.random import Generator

from ladis_core.dataset.edit_attributes import EditAttribute
from ladis_core.dataset.pattern_grammar import expand_pattern, load_tables
from ladis_core.dataset.restructuring_utterances import generate_feature_utterance
from ladis_core.dataset.typo_augmentation import apply_typos
from ladis_core.dataset.utterances import (
    Utterance,
    augment_utterance,
    generate_target_utterance,
    generate_utterance,
    get_noun_patterns,
)
from ladis_core.dataset.vocabulary import Vocabulary
from ladis_core.language.encoding.label_set import ADVERB_AMOUNTS

_KEYBOARD_ALPHABETS = (ascii_lowercase, "asdfghjkl", "qwertyuiop", "0123456789#$%*@=_")
_UNSUPPORTED_KINDS = ("appearance", "impossible", "unrelated")
_SHORT_CLAUSE_CANDIDATE_COUNT = 3


def generate_keep_utterance(vocabulary: Vocabulary, part: str, rng: Generator) -> str:
    """Generate a request to leave `part` unchanged."""
    patterns = vocabulary.non_edit_patterns
    noun = expand_pattern(vocabulary.kept_parts[part], patterns, rng)
    return augment_utterance(expand_pattern("<keep>", patterns | get_noun_patterns(noun), rng), patterns, rng)


def generate_negative_utterance(vocabulary: Vocabulary, kind: str, rng: Generator) -> str:
    """Generate an utterance of `kind`: a pattern name in non_edits.toml, or "several" for unseparated requests."""
    patterns = vocabulary.non_edit_patterns
    if kind == "several":
        if "described" in patterns and rng.random() < 0.03:
            return augment_utterance(expand_pattern("<described>", patterns, rng), patterns, rng)
        return (_generate_stacked_adjectives if rng.random() < 0.35 else _generate_joined_clauses)(vocabulary, rng)
    if kind == "unrelated" and rng.random() < 0.1:
        text = _generate_random_characters(rng)
    else:
        text = expand_pattern(f"<{kind}>", patterns, rng)
    if kind == "pleasantry":
        return apply_typos(" ".join(text.split()), rng)
    if rng.random() < 0.1:  # The parser may add the part name of an adjacent clause, which must not change the class.
        text = " ".join(rng.permutation([text, expand_pattern("<piece>", patterns, rng)]))
    return augment_utterance(text, patterns, rng)


def generate_amount_modifier(vocabulary: Vocabulary, rng: Generator) -> Utterance:
    """Generate a clause that only scales the preceding request, such as "but only slightly"."""
    degree = expand_pattern("slightly|much", {}, rng)
    text = expand_pattern(
        f"<afterthought-{degree}>", vocabulary.non_edit_patterns | load_tables("common", "forms")[degree], rng
    )
    return Utterance(apply_typos(text.strip(), rng), ADVERB_AMOUNTS[degree])


def _generate_random_characters(rng: Generator) -> str:
    alphabet = list(_KEYBOARD_ALPHABETS[rng.integers(len(_KEYBOARD_ALPHABETS))])
    return " ".join("".join(rng.choice(alphabet, rng.integers(2, 8))) for _ in range(rng.integers(1, 4)))


def _generate_stacked_adjectives(vocabulary: Vocabulary, rng: Generator) -> str:
    """Generate two different one-word adjectives on one noun, by rejection sampling."""
    patterns = vocabulary.non_edit_patterns
    while True:
        first, second = _sample_attributes(vocabulary, 2, rng)
        if first.noun.split("|")[0] != second.noun.split("|")[0]:
            continue
        choices = [attribute.get_direction(rng.choice((-1, 1))).adjective for attribute in (first, second)]
        if rng.random() < 0.25:
            choices[1] = "<colour>|<material>|<finish>"
        adjectives = [rng.choice(expand_pattern(choice, patterns, rng).split("/")) for choice in choices]
        first_word, second_word = rng.permutation(adjectives)
        if first_word.isalpha() and second_word.isalpha() and first_word != second_word:
            noun = expand_pattern(first.noun, patterns, rng)
            bindings = get_noun_patterns(noun) | {"one": first_word, "two": second_word}
            return augment_utterance(expand_pattern("<stacked>", patterns | bindings, rng), patterns, rng)


def _generate_joined_clauses(vocabulary: Vocabulary, rng: Generator) -> str:
    """Generate two or three clauses with no separator at which the parser could split them."""
    patterns = vocabulary.non_edit_patterns
    first, second, third = _sample_attributes(vocabulary, 3, rng)
    clauses = [_generate_short_clause(first, rng), _generate_short_clause(second, rng)]
    draw = rng.random()
    if draw < 0.08:
        clauses[1] = generate_negative_utterance(vocabulary, str(rng.choice(_UNSUPPORTED_KINDS)), rng)
    elif draw < 0.2 and vocabulary.features:
        clauses[1] = _generate_short_restructuring_clause(vocabulary, rng)
        if draw < 0.11:
            clauses[0] = _generate_short_restructuring_clause(vocabulary, rng)
    elif draw < 0.26:
        clauses[1] = generate_keep_utterance(vocabulary, second.part, rng)
    elif draw < 0.3:
        return f"{clauses[0]} {expand_pattern('in <material>|in <colour>|made of <material>', patterns, rng)}"
    elif draw < 0.4:
        clauses.append(_generate_short_clause(third, rng))
    separator = expand_pattern("<joint>", patterns, rng)
    return separator.join(rng.permutation([clause.rstrip(".!?") for clause in clauses]))


def _sample_attributes(vocabulary: Vocabulary, count: int, rng: Generator) -> list[EditAttribute]:
    """Draw `count` distinct attributes. The variants of only one leg pair are included, so they do not dominate."""
    attributes = [
        attribute for attribute in vocabulary.attributes.values() if attribute.more.example and attribute.pair != "rear"
    ]
    return [attributes[index] for index in rng.choice(len(attributes), count, replace=False)]


def _generate_short_restructuring_clause(vocabulary: Vocabulary, rng: Generator) -> str:
    name = str(rng.choice(list(vocabulary.features)))
    kind = str(rng.choice([kind for kind in ("add", "drop") if kind in vocabulary.features[name]]))
    if rng.random() < 0.4:
        return vocabulary.features[name][kind]["example"]
    texts = (generate_feature_utterance(vocabulary, name, kind, rng) for _ in range(_SHORT_CLAUSE_CANDIDATE_COUNT))
    return min(texts, key=len)


def _generate_short_clause(attribute: EditAttribute, rng: Generator) -> str:
    sign = int(rng.choice((-1, 1)))
    draw = rng.random()
    if draw < 0.4:
        return attribute.get_direction(sign).example
    if draw < 0.48 and attribute.unit:
        return generate_target_utterance(attribute, rng)
    return min((generate_utterance(attribute, sign, rng).text for _ in range(_SHORT_CLAUSE_CANDIDATE_COUNT)), key=len)
