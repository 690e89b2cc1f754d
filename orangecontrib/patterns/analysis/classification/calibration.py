"""Temperature scaling, which converts code lengths to calibrated class probabilities."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax

from ...utils.pickle_registry import Storable

SUFFICIENT_HOLDOUT_ROW_COUNT = 1000
"""The number of held-out rows that suffices for calibration; more would only cost mining time."""
_INVERSE_TEMPERATURE_PRIOR_MEAN = 0.5
"""The mean of the Gaussian prior, which determines the fit when there are few rows."""
_INVERSE_TEMPERATURE_PRIOR_STD = 0.5
"""The standard deviation of that prior; a smaller value needs more rows to move the fit."""
_MIN_INVERSE_TEMPERATURE = 1e-3
"""A positive lower bound, so that a shorter code always gives a higher probability."""
_MCNEMAR_Z_THRESHOLD = 2.0
"""The z-score in McNemar's test above which a gain in accuracy is significant."""
_MIN_LOG_LIKELIHOOD_GAIN_PER_ROW = 0.025
"""The gain, in nats, that justifies intercepts even without a significant gain in accuracy."""
_MIN_TEMPERATURE_RATIO = 2
"""If intercepts raise the temperature by more, the fit without them only mimics class priors."""


@dataclass(frozen=True, eq=False)
class TemperatureCalibration(Storable):
    """A softmax over code lengths, with one temperature and an intercept for each class.

    The probability of class c is proportional to
    `2 ** (-inverse_temperature * bits[c]) * exp(class_intercepts[c])`.
    """

    inverse_temperature: float = 1.0
    class_intercepts: np.ndarray | float = 0.0

    def predict_log_probabilities(self, bits: np.ndarray) -> np.ndarray:
        """Return the log probabilities for the code lengths `bits`; both are rows by classes."""
        return log_softmax(
            self.class_intercepts - self.inverse_temperature * np.log(2) * bits, axis=1
        )

    def reweight_classes(self, classes: np.ndarray, weights: np.ndarray, n_classes: int) -> Self:
        """Return a copy with the class priors of the rows with `classes` and sampling `weights`."""
        row_counts = np.bincount(classes, minlength=n_classes)
        mean_weights = np.bincount(classes, weights, n_classes) / np.maximum(row_counts, 1)
        offsets = np.log(np.where(row_counts > 0, mean_weights, 1))
        return replace(self, class_intercepts=self.class_intercepts + offsets)

    @classmethod
    def fit(cls, bits: np.ndarray, classes: np.ndarray, final_bits: np.ndarray) -> Self:
        """Fit the calibration on held-out rows, with intercepts only if they are justified.

        Intercepts change the predicted class, and those fitted for code tables of half the rows
        may not suit the tables of all rows. So they require many rows and a significant gain.
        The exception is barely separable classes, for which the temperature alone would only
        mimic the class priors.

        Args:
            bits: code lengths, rows by classes, under code tables mined without these rows.
            classes: the true class index of each row.
            final_bits: the code lengths of the same rows under the code tables of all rows.
        """
        offsets = _estimate_length_offsets(bits, classes, final_bits)
        has_finite_bits = np.isfinite(bits[np.arange(len(bits)), classes])
        bits, classes = bits[has_finite_bits], classes[has_finite_bits]
        n_rows, n_classes = bits.shape
        without_intercepts = cls._fit_max_posterior(bits, classes, fits_intercepts=False)
        with_intercepts = cls._fit_max_posterior(bits, classes, fits_intercepts=True)
        log_probabilities = np.array(
            [
                without_intercepts.predict_log_probabilities(bits),
                with_intercepts.predict_log_probabilities(bits),
            ]
        )

        is_correct_without, is_correct_with = log_probabilities.argmax(axis=2) == classes
        correct_count_gain = is_correct_with.sum() - is_correct_without.sum()
        discordant_count = (is_correct_with != is_correct_without).sum()
        is_more_accurate = correct_count_gain > _MCNEMAR_Z_THRESHOLD * np.sqrt(discordant_count)
        log_likelihoods = log_probabilities[:, np.arange(n_rows), classes].sum(axis=1)
        log_likelihood_gain = log_likelihoods[1] - log_likelihoods[0]
        has_clear_gain = n_rows >= SUFFICIENT_HOLDOUT_ROW_COUNT and (
            is_more_accurate or log_likelihood_gain > _MIN_LOG_LIKELIHOOD_GAIN_PER_ROW * n_rows
        )
        bic_penalty = (n_classes - 1) * np.log1p(n_rows) / 2
        inverse_temperature = with_intercepts.inverse_temperature
        is_barely_separable = (
            _MIN_TEMPERATURE_RATIO * inverse_temperature < without_intercepts.inverse_temperature
        )
        if is_barely_separable and (has_clear_gain or log_likelihood_gain > bic_penalty):
            corrections = inverse_temperature * np.log(2) * offsets
            return cls(inverse_temperature, with_intercepts.class_intercepts + corrections)
        return with_intercepts if has_clear_gain else without_intercepts

    @classmethod
    def _fit_max_posterior(
        cls, bits: np.ndarray, classes: np.ndarray, fits_intercepts: bool
    ) -> Self:
        """Return the MAP estimate for `bits` and `classes` under a Gaussian prior.

        The parameter vector is the inverse temperature, followed by the class intercepts. These
        stay 0 unless `fits_intercepts` is true.
        """
        n_classes = bits.shape[1]
        true_class_indices = np.arange(len(bits)), classes
        nats = np.log(2) * np.where(np.isfinite(bits), bits, 0)
        prior_mean = np.r_[_INVERSE_TEMPERATURE_PRIOR_MEAN, np.zeros(n_classes)]
        prior_precisions = np.r_[_INVERSE_TEMPERATURE_PRIOR_STD**-2, np.ones(n_classes)]

        def compute_loss_and_gradient(parameters: np.ndarray) -> tuple[float, np.ndarray]:
            log_probabilities = cls(parameters[0], parameters[1:]).predict_log_probabilities(bits)
            residuals = np.exp(log_probabilities)
            residuals[true_class_indices] -= 1
            intercept_gradient = residuals.sum(axis=0) if fits_intercepts else np.zeros(n_classes)
            data_gradient = np.r_[-(residuals * nats).sum(), intercept_gradient]
            prior_gradient = prior_precisions * (parameters - prior_mean)
            prior_loss = prior_gradient @ (parameters - prior_mean) / 2
            log_likelihood = log_probabilities[true_class_indices].sum()
            return prior_loss - log_likelihood, data_gradient + prior_gradient

        bounds = [(_MIN_INVERSE_TEMPERATURE, None)] + [(None, None)] * n_classes
        optimum = minimize(compute_loss_and_gradient, prior_mean, jac=True, bounds=bounds).x
        return cls(float(optimum[0]), optimum[1:])


def _estimate_length_offsets(
    bits: np.ndarray, classes: np.ndarray, final_bits: np.ndarray
) -> np.ndarray:
    """Return, for each class, the mean of `final_bits - bits` over the rows of the other `classes`.

    A code table of more rows has more patterns, which changes every row's code length. Only other
    classes' rows are held out of both tables; they are typical if the classes are barely separable.
    """
    is_held_out = np.isfinite(bits) & (classes[:, None] != np.arange(bits.shape[1]))
    differences = np.subtract(final_bits, bits, out=np.zeros(bits.shape), where=is_held_out)
    return differences.sum(axis=0) / np.maximum(is_held_out.sum(axis=0), 1)
