"""Synthetic data whose patterns are known. The first three are the MTV paper's (Section 7)."""

from collections.abc import Sequence

import numpy as np
import scipy.sparse as sp
from Orange.data import DiscreteVariable, Domain, StringVariable, Table

from .preprocessing.adapters import VariableColumn, create_basket_table

__all__ = [
    "baskets",
    "columns",
    "groups",
    "independent",
    "markov",
    "mosaic",
    "repeat_customers",
    "survey",
]

_N_PRODUCTS = 200
_SHARED_ITEMSET_COUNT = 10
_DROPOUT_PROBABILITY = 0.05


def independent(n_rows: int = 100_000, n_items: int = 50, seed: int = 0) -> Table:
    """Draw `n_rows` of `n_items` independent items from `seed`; frequencies are 0.2 to 0.8."""
    random = np.random.default_rng(seed)
    frequencies = random.uniform(0.2, 0.8, n_items)
    return _create_table(random.random((n_rows, n_items)) < frequencies, "Independent")


def markov(n_rows: int = 100_000, n_items: int = 20, seed: int = 0) -> Table:
    """Draw `n_rows` from `seed`. Each of `n_items` copies or negates the previous item."""
    random = np.random.default_rng(seed)
    copy_probabilities = np.r_[0.5, random.uniform(0.2, 0.8, n_items - 1)]
    flips = random.random((n_rows, n_items)) > copy_probabilities
    return _create_table(np.logical_xor.accumulate(flips, axis=1), "Markov")


def mosaic(n_rows: int = 100_000, n_items: int = 50, seed: int = 0) -> Table:
    """Plant five sets of five items, each in 20% to 50% of the rows, and flip 1% of the cells.

    There are `n_rows` and `n_items`, drawn from `seed`. `attributes["planted"]` lists the sets.
    """
    random = np.random.default_rng(seed)
    planted = [np.sort(random.choice(n_items, 5, replace=False)) for _ in range(5)]
    cells = np.zeros((n_rows, n_items), bool)
    for itemset in planted:
        rows = np.flatnonzero(random.random(n_rows) < random.uniform(0.2, 0.5))
        cells[rows[:, None], itemset] = True
    return _create_table(cells ^ (random.random(cells.shape) < 0.01), "Mosaic", planted)


def baskets(n_rows: int = 20_000, n_planted: int = 0, seed: int = 0) -> Table:
    """Draw `n_rows` baskets of mean size 5 from `seed`, over 200 items weighted by 1 / rank.

    `n_planted` sets of 2 to 5 items are each added to 0.5% to 3% of the rows, where each item is
    dropped with a probability of 0.05. `attributes["planted"]` lists them.
    """
    random = np.random.default_rng(seed)
    cells = _draw_unstructured_baskets(random, np.full(n_rows, 5))
    planted = _draw_itemsets(random, n_planted)
    for itemset in planted:
        _plant_itemset(random, cells, itemset, random.random(n_rows) < random.uniform(0.005, 0.03))
    return _create_table(cells, "Baskets", planted)


def groups(
    n_rows: int = 20_000,
    n_planted: int = 5,
    share: float = 0.5,
    mean_sizes: tuple[float, float] = (5, 5),
    seed: int = 0,
) -> Table:
    """Draw `n_rows` `baskets` from `seed`, with a target “group”: a `share` is B, the rest A.

    `mean_sizes` are those of A's and of B's baskets. Ten sets are planted in both groups, and
    `n_planted` in each group alone, all in 1% to 6% of its rows. `attributes["planted"]` lists
    those that differ, A's first, and `attributes["shared"]` the others.
    """
    random = np.random.default_rng(seed)
    is_in_b = random.random(n_rows) < share
    cells = _draw_unstructured_baskets(random, np.where(is_in_b, mean_sizes[1], mean_sizes[0]))
    planted = _draw_itemsets(random, _SHARED_ITEMSET_COUNT + 2 * n_planted)
    row_masks = [True] * _SHARED_ITEMSET_COUNT + [~is_in_b] * n_planted + [is_in_b] * n_planted
    for itemset, row_mask in zip(planted, row_masks, strict=True):
        _plant_itemset(
            random, cells, itemset, row_mask & (random.random(n_rows) < random.uniform(0.01, 0.06))
        )
    table = _create_table(
        cells, "Groups", planted, [(DiscreteVariable("group", ("A", "B")), is_in_b)]
    )
    itemsets = table.attributes["planted"]
    table.attributes.update(
        shared=itemsets[:_SHARED_ITEMSET_COUNT], planted=itemsets[_SHARED_ITEMSET_COUNT:]
    )
    return table


def repeat_customers(n_customers: int = 600, n_planted: int = 0, seed: int = 0) -> Table:
    """Draw the baskets of `n_customers` from `seed`, over 300 items, with a meta “customer id”.

    Each customer has 4 to 11 favorite items and a lognormal number of visits. A basket has each
    favorite with a probability of 0.35, and a few other items. `n_planted` disjoint sets of 2 to 4
    items are each added to 0.5% to 2% of all baskets; `attributes["planted"]` lists them.
    """
    random = np.random.default_rng(seed)
    popularities = np.arange(1, 301) ** -0.9
    visit_counts = np.clip(random.lognormal(2.6, 1.1, n_customers).astype(int), 1, 400)
    customers = np.repeat(np.arange(n_customers), visit_counts)
    is_favorite = _draw_weighted_subsets(random, popularities, random.integers(4, 12, n_customers))
    cells = _draw_weighted_subsets(random, popularities, random.geometric(0.4, len(customers)))
    cells |= is_favorite[customers] & (random.random(cells.shape) < 0.35)
    ends = np.cumsum(random.integers(2, 5, n_planted))
    planted = [np.sort(items) for items in np.split(random.permutation(300), ends)[:-1]]
    for itemset in planted:
        rows = np.flatnonzero(random.random(len(cells)) < random.uniform(0.005, 0.02))
        cells[rows[:, None], itemset] = True
    customer_ids = np.array([f"C{customer + 1}" for customer in customers], object)
    metas = [(StringVariable("customer id"), customer_ids)]
    return _create_table(cells, "Repeat customers", planted, metas=metas)


def survey(
    n_rows: int = 2_000,
    n_planted: int = 0,
    dropout: float = 0.0,
    weight_sigma: float = 0.0,
    seed: int = 0,
) -> Table:
    """Draw `n_rows` of 16 independent questions with the answers a, b and c from `seed`.

    For each of `n_planted` pairs of questions, 15% of the rows are set to answer “a” to both;
    `attributes["planted"]` lists the pairs. A fraction `dropout` of the respondents stop at a
    random question. A positive `weight_sigma` gives the rows lognormal sampling weights.
    """
    random, n_questions = np.random.default_rng(seed), 16
    answers = random.choice(3, (n_rows, n_questions), p=[0.2, 0.35, 0.45]).astype(float)
    pairs = np.sort(random.permutation(n_questions)[: 2 * n_planted].reshape(-1, 2))
    for pair in pairs:
        answers[np.flatnonzero(random.random(n_rows) < 0.15)[:, None], pair] = 0
    answer_counts = np.where(
        random.random(n_rows) < dropout, random.integers(1, n_questions, n_rows), n_questions
    )
    answers[np.arange(n_questions) >= answer_counts[:, None]] = np.nan
    variables = [DiscreteVariable(f"q{index + 1}", "abc") for index in range(n_questions)]
    weights = random.lognormal(0, weight_sigma, n_rows) if weight_sigma else None
    table = Table.from_numpy(Domain(variables), answers, W=weights)
    table.name = "Survey (synthetic)"
    table.attributes["planted"] = [tuple(f"q{index + 1}=a" for index in pair) for pair in pairs]
    return table


def _draw_weighted_subsets(
    random: np.random.Generator, weights: np.ndarray, sizes: np.ndarray
) -> np.ndarray:
    """Return rows by items: `sizes` items a row, sampled by `weights` without replacement."""
    keys = random.exponential(size=(len(sizes), len(weights))) / weights
    return keys <= np.sort(keys)[np.arange(len(sizes)), np.minimum(sizes, len(weights)) - 1, None]


def _draw_unstructured_baskets(random: np.random.Generator, mean_sizes: np.ndarray) -> np.ndarray:
    """Return rows by items, sampled without replacement to geometrically distributed sizes."""
    keys = random.exponential(size=(len(mean_sizes), _N_PRODUCTS)) * np.arange(1, _N_PRODUCTS + 1)
    sizes = np.minimum(random.geometric(1 / mean_sizes), _N_PRODUCTS)
    return keys <= np.sort(keys)[np.arange(len(sizes)), sizes - 1, None]


def _draw_itemsets(random: np.random.Generator, count: int) -> list[np.ndarray]:
    return [np.sort(random.choice(_N_PRODUCTS, random.integers(2, 6), False)) for _ in range(count)]


def _plant_itemset(
    random: np.random.Generator, cells: np.ndarray, itemset: np.ndarray, row_mask: np.ndarray
) -> None:
    rows = np.flatnonzero(row_mask)
    cells[np.ix_(rows, itemset)] |= random.random((len(rows), len(itemset))) >= _DROPOUT_PROBABILITY


def columns(n_rows: int = 5_000, n_columns: int = 10, seed: int = 0) -> Table:
    """Draw `n_rows` of `n_columns` independent categorical columns of 2 to 6 values from `seed`."""
    random = np.random.default_rng(seed)
    sizes = random.integers(2, 7, n_columns)
    cells = [random.choice(size, n_rows, p=random.dirichlet([3] * size)) for size in sizes]
    variables = [
        DiscreteVariable(f"column {number}", "abcdef"[:size])
        for number, size in enumerate(sizes, 1)
    ]
    table = Table.from_numpy(Domain(variables), np.column_stack(cells).astype(float))
    table.name = "Columns (synthetic)"
    return table


def _create_table(
    cells: np.ndarray,
    name: str,
    planted: Sequence[np.ndarray] = (),
    targets: Sequence[VariableColumn] = (),
    metas: Sequence[VariableColumn] = (),
) -> Table:
    labels = [f"item {item + 1}" for item in range(cells.shape[1])]
    table = create_basket_table(sp.csr_array(cells), labels, metas=metas, targets=targets)
    table.name = f"{name} (synthetic)"
    table.attributes["planted"] = [tuple(labels[item] for item in itemset) for itemset in planted]
    return table
