"""Duffing's constants by an extended Kalman filter's likelihood and L-BFGS, in JAX.

Reads {"gap", "values", "start"} from stdin, and prints the constants and the CPU seconds.
"""

import json
import sys
import time
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import scipy

jax.config.update("jax_enable_x64", True)
# Process noise is lowered in stages. Without any, the filter loses a wrong start's phase.
_PROCESS_NOISES = (1e-2, 1e-5, 1e-8, 0.0)


def _loss(weights: Any, process_noise: Any, gap: float, values: Any) -> Any:
    """`weights` are the three constants, and the log of the sensor's noise."""

    def rates(state: Any) -> Any:
        x, v = state
        return jnp.array([v, weights[0] * x - weights[1] * x**3 - weights[2] * v])

    def flow(state: Any) -> Any:
        first = rates(state)
        second = rates(state + gap / 2 * first)
        third = rates(state + gap / 2 * second)
        return state + gap / 6 * (first + 2 * second + 2 * third + rates(state + gap * third))

    def step(belief: Any, value: Any) -> Any:
        mean, covariance = belief
        error, variance = value - mean[0], covariance[0, 0] + jnp.exp(2 * weights[3])
        gain = covariance[0] / variance
        mean, covariance = mean + gain * error, covariance - variance * jnp.outer(gain, gain)
        slopes = jax.jacfwd(flow)(mean)
        covariance = slopes @ covariance @ slopes.T + jnp.diag(jnp.array([0, process_noise]))
        return (flow(mean), covariance), (error**2 / variance + jnp.log(variance)) / 2

    return jax.lax.scan(step, (jnp.zeros(2), 4 * jnp.eye(2)), values)[1].mean()


def main() -> None:
    task, loss = json.load(sys.stdin), jax.jit(jax.value_and_grad(_loss))
    seconds = []
    for _ in range(2):  # The first fit compiles.
        began, weights = time.process_time(), np.array([*task["start"], -2.0])
        for noise in _PROCESS_NOISES:
            given = noise, task["gap"], jnp.array(task["values"])
            weights = scipy.optimize.minimize(
                loss, weights, given, "L-BFGS-B", jac=True, options={"ftol": 1e-10}
            ).x
        seconds.append(time.process_time() - began)
    print(json.dumps({"constants": weights[:3].tolist(), "seconds": seconds}))


if __name__ == "__main__":
    main()
