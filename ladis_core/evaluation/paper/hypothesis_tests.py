"""The paper's claims and the engine's additions, each as a statistical test on the results."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ladis_core.array_types import FloatArray
from ladis_core.evaluation.paper.experiment_context import PRIMITIVE_BACKBONE
from ladis_core.evaluation.paper.joint_space_variants import ABLATION_CONFIGS, NO_LADIS_METHOD
from ladis_core.evaluation.paper.method_runs import BASELINE_METHOD, OUR_METHOD, PAPER_METHOD
from ladis_core.evaluation.paper.results import GROUND_TRUTH_METHOD, ExperimentResults, MeanEstimate, run_paired_t_test
from ladis_core.evaluation.paper.search_ablations import ABLATIONS

SIGNIFICANCE_LEVEL = 0.05
_LOCALITY_TARGET = np.log(2)  # above the baseline's matched mPEP
_GROUND_TRUTH_TOLERANCE = 0.05


class Metric(NamedTuple):
    """A quantity in the report, and the keys that lead to it within the results of a trial."""

    title: str
    path: tuple[str, ...]


class HypothesisTest(NamedTuple):
    """A claim that one value exceeds another. Each value is a method's name, followed by a metric's path."""

    statement: str
    metric_name: str
    higher: tuple[str, ...]
    lower: tuple[str, ...]

    @classmethod
    def from_methods(cls, statement: str, metric: Metric, higher_method: str, lower_method: str) -> "HypothesisTest":
        """Create the claim that `metric` is higher for `higher_method` than for `lower_method`."""
        return cls(statement, metric.title, (higher_method, *metric.path), (lower_method, *metric.path))

    def estimate_difference(self, results: ExperimentResults, backbone: str) -> MeanEstimate:
        """Estimate the mean of `higher` minus `lower` on `backbone`."""
        return run_paired_t_test(
            results.get_metrics(backbone, *self.higher), results.get_metrics(backbone, *self.lower)
        )


class AblationMetric(NamedTuple):
    """A column of the ablation table."""

    title: str
    sign: int  # 1 if higher is better, or else -1
    min_improvement: float  # the smallest difference that justifies a component


_LOCALITY = Metric("Unsigned mPEP, matched", ("edits", "locality"))
_SIGNED_PRECISION = Metric("Signed mPEP", ("edits", "signed pep"))
_SIGNED_CHANGE = Metric("Signed mΔv", ("edits", "signed change"))
_ACCURACY = Metric("Accuracy", ("accuracy",))
_ENTANGLEMENT = Metric("Decrease in mean cosine", ("entanglement",))
_SILHOUETTE = Metric("Silhouette", ("silhouette",))
_SPECIALIZATION = Metric("Variation of expert weights", ("specialisation",))

HYPOTHESIS_TESTS = (
    HypothesisTest.from_methods(
        "Its edits are more local than ChangeIt3D's (table 1)", _SIGNED_PRECISION, PAPER_METHOD, BASELINE_METHOD
    ),
    HypothesisTest.from_methods("The same, at matched Δv", _LOCALITY, PAPER_METHOD, BASELINE_METHOD),
    HypothesisTest.from_methods(
        "Its edits are larger than ChangeIt3D's (table 1)", _SIGNED_CHANGE, PAPER_METHOD, BASELINE_METHOD
    ),
    HypothesisTest.from_methods(
        "Its listener is more accurate than ChangeIt3D's (table 2)", _ACCURACY, PAPER_METHOD, BASELINE_METHOD
    ),
    HypothesisTest.from_methods("Even random mining improves accuracy (table 3)", _ACCURACY, "random", NO_LADIS_METHOD),
    HypothesisTest.from_methods(
        "The LADIS loss makes edits more local (table 4)", _LOCALITY, PAPER_METHOD, NO_LADIS_METHOD
    ),
    HypothesisTest.from_methods(
        "Multi-utterance mining beats shared-context (table 4)", _LOCALITY, PAPER_METHOD, "shared-context"
    ),
    HypothesisTest.from_methods("Multi-utterance mining beats random (table 4)", _LOCALITY, PAPER_METHOD, "random"),
    HypothesisTest(
        "ODESSA makes edits larger (table 5)",
        _SIGNED_CHANGE.title,
        higher=(PAPER_METHOD, "edits", "signed change"),
        lower=(PAPER_METHOD, "without ODESSA", "signed change"),
    ),
    HypothesisTest(
        "NSE keeps edits plausible (table 5)",
        "Decrease in Fréchet distance",
        higher=(PAPER_METHOD, "without NSE", "frechet"),
        lower=(PAPER_METHOD, "edits", "frechet"),
    ),
    HypothesisTest.from_methods(
        "The loss makes independent requests orthogonal (equation 3)", _ENTANGLEMENT, NO_LADIS_METHOD, PAPER_METHOD
    ),
    HypothesisTest.from_methods(
        "The loss clusters utterances by part (figure 6)", _SILHOUETTE, PAPER_METHOD, NO_LADIS_METHOD
    ),
    HypothesisTest.from_methods(
        "The loss makes experts specialise (figure 7)", _SPECIALIZATION, PAPER_METHOD, NO_LADIS_METHOD
    ),
    HypothesisTest.from_methods(
        "14 experts edit more locally than one (section 3.2.1)", _LOCALITY, PAPER_METHOD, "one expert"
    ),
)

# By their keys in the results. The last belongs to the joint space, and the others to a set of edits.
_EDIT_METRICS = {
    "locality": AblationMetric("locality", 1, 0.02),
    "agreement": AblationMetric("agreement", 1, 0.01),
    "miss": AblationMetric("relative volume error", -1, 0.02),
    "unevenness": AblationMetric("step variation", -1, 0.01),
}
ABLATION_METRICS = _EDIT_METRICS | {"discernment": AblationMetric("purity margin", 1, 0.02)}


def describe_test_result(difference: MeanEstimate) -> str:
    """Return "held", "reversed" or, if `difference` is not significant, "not shown"."""
    if difference.p_value >= SIGNIFICANCE_LEVEL:
        return "not shown"
    return "held" if difference.mean > 0 else "reversed"


def describe_main_result(results: ExperimentResults, backbone: str) -> str:
    """Return a clause that states whether the engine's method reaches the locality target on `backbone`."""
    locality, baseline_locality, true_locality = (
        results.get_metrics(backbone, method, *_LOCALITY.path).mean()
        for method in (OUR_METHOD, BASELINE_METHOD, GROUND_TRUTH_METHOD)
    )
    target = baseline_locality + _LOCALITY_TARGET
    if locality >= target:
        return "ours has over twice the baseline's locality"
    if true_locality < target and locality >= true_locality - _GROUND_TRUTH_TOLERANCE:
        return f"even the true edits fall short of ln 2, and ours are within {_GROUND_TRUTH_TOLERANCE} of them"
    return "ours misses the target"


def iterate_ablation_metrics(results: ExperimentResults) -> Iterator[tuple[str, dict[str, FloatArray]]]:
    """Yield each ablation's name and its `ABLATION_METRICS` on the engine's backbone, starting with "nothing"."""
    result_keys = {"nothing": (OUR_METHOD, "edits")}
    result_keys |= {name: (f"ours without {name}", "edits") for name in ABLATION_CONFIGS}
    result_keys |= {name: (OUR_METHOD, f"without {name}") for name in (*ABLATIONS, "our search")}
    result_keys["all of our changes"] = (PAPER_METHOD, "edits")
    for name, (method, edits_key) in result_keys.items():
        metrics = {key: results.get_metrics(PRIMITIVE_BACKBONE, method, edits_key, key) for key in _EDIT_METRICS}
        yield name, metrics | {"discernment": results.get_metrics(PRIMITIVE_BACKBONE, method, "discernment")}


def find_improved_metrics(full: dict[str, FloatArray], ablated: dict[str, FloatArray]) -> list[str]:
    """Return the titles of the metrics on which `full` exceeds `ablated` significantly and by the minimum."""
    titles = []
    for key, metric in ABLATION_METRICS.items():
        improvement = run_paired_t_test(metric.sign * full[key], metric.sign * ablated[key])
        if improvement.p_value < SIGNIFICANCE_LEVEL and improvement.mean >= metric.min_improvement:
            titles.append(metric.title)
    return titles
