"""Option pricing."""

import numpy as np
from scipy.special import erf

from bench.programs.program import program
from bench.workload import Array


@program(
    lambda rng, n: (rng.uniform(50, 150, n), rng.uniform(50, 150, n), rng.uniform(0.1, 2, n), 0.03, 0.25), 10**6, 50
)
def black_scholes(spot: Array, strike: Array, years: Array, rate: float, sigma: float) -> tuple[Array, Array]:
    """Calls and puts in closed form."""

    def cdf(x: Array) -> Array:
        return 0.5 * (1 + erf(x / np.sqrt(2)))

    d1 = (np.log(spot / strike) + (rate + 0.5 * sigma**2) * years) / (sigma * np.sqrt(years))
    d2 = d1 - sigma * np.sqrt(years)
    discounted = strike * np.exp(-rate * years)
    call = spot * cdf(d1) - discounted * cdf(d2)
    return call, call - spot + discounted


@program(lambda rng, n: (rng.normal(size=(n, 250)), 100.0, 105.0, 0.03, 0.25), 20_000, 30)
def asian_option(shocks: Array, spot: float, strike: float, rate: float, sigma: float) -> tuple[float, float]:
    """Monte Carlo over a year of daily prices, with a knock-out barrier. Returns the price and its standard error."""
    dt = 1 / shocks.shape[1]
    paths = spot * np.exp(np.cumsum((rate - 0.5 * sigma**2) * dt + sigma * np.sqrt(dt) * shocks, axis=1))
    payoff = np.exp(-rate) * np.maximum(paths.mean(axis=1) - strike, 0)
    payoff[(paths > 1.5 * spot).any(axis=1)] = 0
    return payoff.mean(), payoff.std(ddof=1) / np.sqrt(len(payoff))


@program(lambda rng, n: (100 * np.exp(0.25 / np.sqrt(n) * np.arange(-n, n + 1, 2)), 105.0, 0.03, 0.25), 5000, 20)
def american_put(final_prices: Array, strike: float, rate: float, sigma: float) -> Array:
    """Backward induction on a binomial tree."""
    steps = len(final_prices) - 1
    up, growth = np.exp(sigma / np.sqrt(steps)), np.exp(rate / steps)
    p = (growth - 1 / up) / (up - 1 / up)
    prices = final_prices
    values = np.maximum(strike - prices, 0)
    for _ in range(steps):
        prices = prices[:-1] * up
        values = np.maximum((p * values[1:] + (1 - p) * values[:-1]) / growth, strike - prices)
    return values[0]
