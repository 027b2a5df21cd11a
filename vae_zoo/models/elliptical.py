"""A multivariate Student-t or Gaussian, of which any values may be missing.

A residual r is whitened to e = r W / scale, which is spherical. The missing values are integrated
out exactly: that puts them where |e| is least, and divides by the volume of their spread.
"""

import math

import tensorflow as tf


def completed(
    residual: tf.Tensor, whitening: tf.Tensor | None, scale: tf.Tensor
) -> tuple[tf.Tensor, tf.Tensor]:
    """Returns `residual` with each NaN at its conditional mean, and the log of that volume."""
    hidden = tf.math.is_nan(residual)
    residual = tf.where(hidden, 0.0, residual)
    if whitening is None:
        return residual, tf.reduce_sum(tf.where(hidden, tf.math.log(scale), 0.0), -1)
    # The precision squares the condition number, which is too much for float32.
    known, axes, scale, mask = (
        tf.cast(a, tf.float64) for a in (residual, whitening, scale, hidden)
    )
    precision = tf.einsum("...k,kij->...ij", scale**-2, tf.einsum("ik,jk->kij", axes, axes))
    among = precision * mask[..., None] * mask[..., None, :] + tf.linalg.diag(1 - mask)
    factor = tf.linalg.cholesky(among)
    pull = mask * tf.linalg.matvec(precision, known)
    filled = known - tf.linalg.cholesky_solve(factor, pull[..., None])[..., 0]
    log_volume = -tf.reduce_sum(tf.math.log(tf.linalg.diag_part(factor)), -1)
    return tf.cast(filled, tf.float32), tf.cast(log_volume, tf.float32)


def log_spherical(square: tf.Tensor, count: tf.Tensor, freedom: float) -> tf.Tensor:
    """Returns the log-density at a squared radius in `count` dimensions. `freedom` may be inf."""
    if math.isinf(freedom):
        return -(square + count * math.log(2 * math.pi)) / 2
    power = (freedom + count) / 2
    normaliser = tf.math.lgamma(power) - math.lgamma(freedom / 2)
    return (
        normaliser
        - count / 2 * math.log(freedom * math.pi)
        - power * tf.math.log1p(square / freedom)
    )
