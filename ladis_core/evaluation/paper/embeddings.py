"""Measures the structure of a joint space's text embeddings (section 4.2.4)."""

import re

import numpy as np
import torch
from sklearn.manifold import TSNE
from sklearn.metrics import silhouette_score

from ladis_core.evaluation.paper.corpus import REQUEST_PART_INDICES, Corpus
from ladis_core.evaluation.paper.test_set import Metrics
from ladis_core.joint_space.model import JointSpace

ADJECTIVES = "thin thick long short tall wide narrow deep shallow high low round square curved straight".split()  # noqa: SIM905
_MAX_UTTERANCE_COUNT = 600


def compute_embedding_metrics(space: JointSpace, corpus: Corpus, include_plot_data: bool) -> Metrics:
    """Measure how `space` separates held-out utterances by part, and how its experts divide the adjectives.

    Returns:
        "entanglement", the mean absolute cosine between utterances about different parts; "silhouette", of the
        clustering by part; and "specialisation", the mean total variation between an adjective's expert weights and
        the average ones. With `include_plot_data`, also "plane", the t-SNE coordinates and part index of each
        utterance, and "votes", the mean expert weights of each adjective.
    """
    mentions_part = REQUEST_PART_INDICES[corpus.test.request_indices] >= 0
    rows = corpus.test.select_rows(mentions_part).select_rows(slice(_MAX_UTTERANCE_COUNT))
    directions = space.embed_text(corpus.text_features[rows.text_indices]).direction
    part_indices = REQUEST_PART_INDICES[rows.request_indices]
    adjective_mask = torch.tensor(
        [[bool(re.search(rf"\b{word}(n?er|r)?\b", text)) for text in corpus.texts] for word in ADJECTIVES]
    )
    weight_sums = adjective_mask.float() @ space.embed_text(corpus.text_features).expert_weights
    expert_weights = weight_sums / adjective_mask.sum(1, keepdim=True).clamp_min(1)
    metrics: Metrics = {
        "entanglement": float((directions @ directions.T).abs()[part_indices[:, None] != part_indices].mean()),
        "silhouette": float(silhouette_score(directions, part_indices, metric="cosine")),
        "specialisation": float((expert_weights - expert_weights.mean(0)).abs().sum(1).mean() / 2),
    }
    if include_plot_data:
        tsne = TSNE(perplexity=min(30, len(part_indices) // 3), metric="cosine", random_state=0)
        metrics["plane"] = np.column_stack([tsne.fit_transform(directions), part_indices]).tolist()
        metrics["votes"] = expert_weights.tolist()
    return metrics
