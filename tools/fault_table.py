"""Near misses to plant in ``mnilib``, each with the cheapest page that should catch it.

A fault wraps a public name, so it outlives any change to the code behind that name.
"""

import functools
import inspect
import operator
import sys
from collections.abc import Callable
from dataclasses import replace
from types import SimpleNamespace
from typing import NamedTuple

import numpy as np
from scipy import special

import mnilib
from mnilib import theory


class Fault(NamedTuple):
    """``wrong(value, call)`` spoils the right value of ``name``, which is a path under ``mnilib``.

    ``call`` has the arguments as attributes, and ``call.again(...)`` is the right value with some
    of them changed.
    """

    name: str
    mistake: str
    page: str
    wrong: Callable

    def plant(self, assign=setattr):
        """Put the fault in this process's ``mnilib``, for the package's own callers too."""
        path, _, attribute = f"mnilib.{self.name}".rpartition(".")
        owner = functools.reduce(getattr, path.split(".")[1:], mnilib)
        right = getattr(owner, attribute)
        if not callable(right):
            assign(owner, attribute, property(self._around(lambda self: right.__get__(self))))
        elif inspect.isclass(owner):
            assign(owner, attribute, self._around(right))
        else:
            for name, module in list(sys.modules.items()):
                if name.startswith("mnilib") and vars(module).get(attribute) is right:
                    assign(module, attribute, self._around(right))

    def _around(self, right):
        signature = inspect.signature(right)

        @functools.wraps(right)
        def faulty(*args, **kwargs):
            bound = signature.bind(*args, **kwargs)
            bound.apply_defaults()
            again = functools.partial(right, **bound.arguments)
            return self.wrong(again(), SimpleNamespace(**bound.arguments, again=again))

        return faulty


def times(factor):
    return lambda value, call: factor * value


def plus(amount):
    return lambda value, call: value + amount


def to_the(power):
    return lambda value, call: value**power


def part_times(part, factor):
    """Scale one part of a Risk. The variance holds the inflation, and so moves with it."""

    def wrong(risk, call):
        change = (factor - 1) * getattr(risk, part)
        parts = [part, "variance"] if part == "inflation" else [part]
        return replace(risk, **{name: getattr(risk, name) + change for name in parts})

    return wrong


def fitted(attribute, change, amount):
    """Alter an attribute of a fitted estimator, from which it then predicts."""

    def wrong(model, call):
        setattr(model, attribute, change(getattr(model, attribute), amount))
        return model

    return wrong


def coef_times(factor):
    return fitted("coef_", operator.mul, factor)


def largest(spectrum):
    return np.max(getattr(spectrum, "eigenvalues", spectrum))


def small_rank_for_large(ratios, call):
    k = round(ratios[1] * call.n)
    return *ratios[:2], call.n / theory.effective_ranks(call.eigenvalues, k)[0]


def no_contrast_term(bound, call):
    if call.source is None:
        return bound
    world = call.scenario
    unshifted = [replace(task, coef=world.target.coef) for task in world.sources]
    return call.again(scenario=replace(world, sources=unshifted))


def no_eigenvectors(ratio, call):
    return float((call.target.eigenvalues / call.source.eigenvalues).max())


def no_psi(bound, call):
    target = call.scenario.target
    return bound / theory.psi(target.covariance, target.n, call.t)


def no_covariance_ratio(bound, call):
    target, source = call.scenario.target, call.scenario.source(call.source)
    return bound / theory.covariance_ratio(target.covariance, source.covariance)


def larger_snr(table, call):
    return table.mul(np.where(table.index.str.endswith("snr"), 1.05, 1), axis=0)


def narrower_intervals(table, call):
    return call.again(level=special.erf(0.9 * special.erfinv(call.level)))


def no_minus_one(helps, call):
    return call.n_source > 0 and call.snr * (1 - call.ssr) > call.p / (call.p - call.n_source)


def squared_weights(weights, call):
    return weights**2 / np.maximum((weights**2).sum(axis=0), 1e-300)


def larger_sd(prediction, call):
    return (prediction[0], 1.01 * prediction[1]) if call.return_std else prediction


def sharper_chances(chances, call):
    sharper = special.ndtr(1.03 * special.ndtri(chances))
    return sharper / sharper.sum(axis=1, keepdims=True)


def flatter_chances(chances, call):
    return 0.5 + 0.95 * (chances - 0.5)


# fmt: off
FAULTS = [
    Fault("theory.projection_bounds", "no k", "toolbox/concentration",
          lambda bounds, call: call.again(k=0)),
    Fault("theory.weighted_sum_bound", "no linear part", "toolbox/concentration",
          lambda bound, call: call.a * np.sqrt(call.t) * np.linalg.norm(call.weights)),
    Fault("theory.sum_lower_bound", "delta for 2 delta", "toolbox/concentration",
          lambda pair, call: (pair[0], 1 - call.delta)),
    Fault("theory.psi", "the square root alone", "toolbox/spectra",
          lambda psi, call: np.sqrt(psi + 0.25) - 0.5),
    Fault("theory.covariance_error_bound", "no norm of Sigma", "toolbox/spectra",
          lambda bound, call: bound / largest(call.eigenvalues)),
    Fault("theory.gram_eigenvalue_bounds", "no term in n", "toolbox/spectra",
          lambda bounds, call: theory.flat_gram_bounds(call.eigenvalues, call.k, call.c)),
    Fault("theory.flat_gram_bounds", "the tail starts one too soon", "toolbox/spectra",
          lambda bounds, call: call.again(k=max(call.k - 1, 0))),
    Fault("theory.variance_upper_bound", "the power 0.75", "toolbox/variance", to_the(0.75)),
    Fault("theory.variance_lower_bound", "the power 1.25", "toolbox/variance", to_the(1.25)),
    Fault("theory.split_costs", "no b", "toolbox/variance", lambda costs, call: call.again(b=1)),
    Fault("theory.upsilon", "no k* / n", "toolbox/variance",
          lambda rate, call: theory.benign_ratios(call.eigenvalues, call.n, call.b)[2]),
    Fault("theory.variance_bounds", "the power 0.75 above", "toolbox/variance",
          lambda bounds, call: (bounds[0], call.c * (bounds[1] / call.c) ** 0.75)),
    Fault("theory.conditional_risk", "inflation 3% too small", "theory/bias-variance",
          part_times("inflation", 0.97)),
    Fault("theory.expected_risk", "variance 5% too small", "theory/isotropic",
          part_times("variance", 0.95)),
    Fault("theory.transfer_gain", "3% too large", "theory/isotropic", times(1.03)),
    Fault("theory.transfer_helps", "p - n for p - n - 1", "theory/isotropic", no_minus_one),
    Fault("theory.optimal_source_size", "one row too many", "theory/isotropic", plus(1)),
    Fault("theory.covariance_ratio", "no eigenvectors", "theory/benign", no_eigenvectors),
    Fault("theory.effective_ranks", "R_k 3% too large", "theory/benign",
          lambda ranks, call: (ranks[0], 1.03 * ranks[1])),
    Fault("theory.critical_index", "one too large", "theory/benign", plus(1)),
    Fault("theory.benign_ratios", "r_k for R_k", "theory/benign", small_rank_for_large),
    Fault("theory.bias_bound", "no contrast term", "theory/rates", no_contrast_term),
    Fault("theory.inflation_bound", "no psi", "theory/rates", no_psi),
    Fault("theory.sharper_inflation_bound", "no C", "theory/rates", no_covariance_ratio),
    Fault("theory.risk_lower_bound", "sigma for its square", "theory/rates",
          lambda floor, call: floor / call.scenario.target.noise_variance**0.5),
    Fault("theory.flat_index", "one too large", "theory/free-lunch", plus(1)),
    Fault("theory.expected_pooled_risk", "bias 3% too large", "beyond/pooling",
          part_times("bias", 1.03)),
    Fault("theory.expected_weighted_risk", "bias 3% too large", "beyond/pooling",
          part_times("bias", 1.03)),
    Fault("theory.optimal_pooled_target_size", "3% too large", "beyond/pooling", times(1.03)),
    Fault("theory.Risk.total", "no inflation", "beyond/pooling",
          lambda total, call: total - call.self.inflation),
    Fault("theory.forecast_risk", "bias 3% too large", "beyond/forecast", part_times("bias", 1.03)),
    Fault("theory.best_source_size", "5% too large", "beyond/forecast",
          lambda size, call: round(1.05 * size)),
    Fault("theory.estimate_ratios", "SNR 5% too large", "beyond/plan", larger_snr),
    Fault("theory.estimate_ratios", "intervals 10% too narrow", "beyond/plan", narrower_intervals),
    Fault("MinNormInterpolator.fit", "1% too small", "basics/interpolation", coef_times(0.99)),
    Fault("TransferMNI.fit", "1% too small", "basics/transfer", coef_times(0.99)),
    Fault("PooledMNI.fit", "1% too small", "basics/baselines", coef_times(0.99)),
    Fault("PretrainedSGD.fit", "1% too small", "basics/baselines", coef_times(0.99)),
    Fault("WeightedTransferMNI.fit", "1% too small", "basics/sources", coef_times(0.99)),
    Fault("interpolators.source_weights", "inverse squares", "basics/sources", squared_weights),
    Fault("TunedRidge.fit", "1% too small", "practice/calibration", coef_times(0.99)),
    Fault("BayesianTransfer.fit", "mean 1% too small", "practice/bayesian", coef_times(0.99)),
    Fault("BayesianTransfer.predict", "sd 1% too large", "practice/bayesian", larger_sd),
    Fault("BayesianTransfer.coef_sd_", "1% too large", "practice/bayesian", times(1.01)),
    Fault("BayesianTransferClassifier.predict_proba", "probits 3% too large",
          "boundary/probabilities", sharper_chances),
    Fault("BayesianTransferClassifier.coef_sd_", "5% too large", "boundary/probabilities",
          times(1.05)),
    Fault("TransferAroundBoundary.fit", "band 10% too narrow", "boundary/idea",
          fitted("tau_", operator.mul, 0.9)),
    Fault("tab.NeighbourVote.fit", "one neighbour too few", "boundary/neighbours",
          fitted("k_", lambda k, fewer: max(k - fewer, 1), 1)),
    Fault("tab.LassoLogistic.fit", "3% too small", "boundary/lasso", coef_times(0.97)),
    Fault("tab.NeighboursOrLinear.predict_proba", "5% nearer to one half", "boundary/digits",
          flatter_chances),
]
# fmt: on
