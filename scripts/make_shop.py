"""Generate the sample data set of Basket File: `python scripts/make_shop.py`.

All receipts are synthetic. They contain planted patterns for students to discover (doc/lesson.md).
"""

import csv
import random
from datetime import date, timedelta
from pathlib import Path

SHOP_PATH = Path(__file__).parents[1] / "orangecontrib/patterns/datasets/synthetic-shop.csv"
N_RECEIPTS = 2000
RANDOM_SEED = 2024
START_DATE = date(2024, 5, 6)
N_DAYS = 56  # eight full weeks, so that all weekdays are equally frequent
SATURDAY = 5
SHOP_WEIGHTS = {"Market Square": 5, "Station": 3, "Lakeside": 2}

# By planted pattern: its base probability, its products, and optional products with probabilities.
PLANTED_PATTERNS = {
    "pasta": (0.15, ["pasta", "tomato sauce", "parmesan"], {"basil": 0.3, "red wine": 0.25}),
    "breakfast": (0.16, ["bread", "butter", "jam"], {"orange juice": 0.35, "eggs": 0.3}),
    "cereal": (0.12, ["cereal", "milk"], {"bananas": 0.4}),
    "barbecue": (0.08, ["charcoal", "sausages", "buns", "ketchup"], {"beer": 0.6, "mustard": 0.3}),
    "baby": (0.07, ["diapers", "baby wipes", "baby food"], {"coffee": 0.4}),
    "baking": (0.07, ["flour", "sugar", "eggs", "butter"], {"baking powder": 0.5}),
    "tacos": (0.06, ["tortillas", "minced beef", "salsa", "avocados"], {"limes": 0.4}),
    "tea": (0.06, ["tea", "lemons", "honey"], {"tissues": 0.3}),
    "film": (0.07, ["popcorn", "ice cream"], {"chocolate": 0.3}),
    "commute": (0.06, ["sandwich", "newspaper"], {"coffee": 0.5}),
}
OMISSION_PROBABILITY = 0.06  # noise: each product of a planted pattern is omitted independently

# The products that occur independently of the patterns, with their probabilities.
BACKGROUND_PRODUCTS = {
    "milk": 0.2, "bread": 0.14, "apples": 0.13, "bananas": 0.11, "yogurt": 0.11, "water": 0.1,
    "potatoes": 0.08, "cheese": 0.08, "coffee": 0.07, "onions": 0.07, "chicken": 0.07,
    "tomatoes": 0.07, "chocolate": 0.06, "eggs": 0.06, "beer": 0.05, "carrots": 0.05,
    "toilet paper": 0.05, "rice": 0.04, "ham": 0.04, "lettuce": 0.04, "red wine": 0.03,
    "orange juice": 0.03, "frozen pizza": 0.03, "olive oil": 0.02, "salmon": 0.02, "soap": 0.02,
    "toothpaste": 0.02, "cat food": 0.02, "flowers": 0.015, "batteries": 0.01, "candles": 0.01,
}  # fmt: skip

# Two substitute products, which form a planted negative association.
SUBSTITUTE_PRODUCTS = ("Fizzo cola", "Bubbly cola")
COLA_PROBABILITY = 0.45
BOTH_COLAS_PROBABILITY = 0.01  # conditional on buying cola
SECOND_COLA_PROBABILITY = 0.45  # conditional on buying exactly one

ANOMALY_INTERVAL = 333  # spaces the anomalous baskets evenly among the receipts
ANOMALOUS_BASKETS = [
    ["shovel", "rope", "rubber gloves", "bleach", "bin bags", "flowers"],
    ["caviar", "champagne", "truffle oil", "lobster", "cat food", "candles"],
    ["diapers", "charcoal", "jam", "parmesan", "salsa", "popcorn", "honey", "flour", "newspaper"],
    ["birdseed", "glitter", "light bulbs", "anchovies", "shoe polish", "batteries"],
    ["balloons", "party hats", "birthday cake", "paper plates", "earplugs", *SUBSTITUTE_PRODUCTS],
]


def get_probability_multiplier(pattern_name: str, day: date, shop: str) -> float:
    """Return the factor by which `day` and `shop` scale the probability of `pattern_name`."""
    is_weekend = day.weekday() >= SATURDAY
    if pattern_name == "barbecue":
        return (2 if is_weekend else 0.5) * (2 if shop == "Lakeside" else 0.8)
    if pattern_name == "commute":
        return 4 if shop == "Station" and not is_weekend else 0.15
    return 1


def sample_basket(rng: random.Random, day: date, shop: str) -> list[str]:
    """Return the distinct products of a random non-empty basket for `day` and `shop`, shuffled."""
    products = [
        product
        for product, probability in BACKGROUND_PRODUCTS.items()
        if rng.random() < probability
    ]
    for pattern_name, (
        base_probability,
        pattern_products,
        optional_products,
    ) in PLANTED_PATTERNS.items():
        if rng.random() < base_probability * get_probability_multiplier(pattern_name, day, shop):
            products += [
                product for product in pattern_products if rng.random() > OMISSION_PROBABILITY
            ]
            products += [
                product
                for product, probability in optional_products.items()
                if rng.random() < probability
            ]
    if rng.random() < COLA_PROBABILITY:
        if rng.random() < BOTH_COLAS_PROBABILITY:
            products += SUBSTITUTE_PRODUCTS
        else:
            products.append(
                SUBSTITUTE_PRODUCTS[1]
                if rng.random() < SECOND_COLA_PROBABILITY
                else SUBSTITUTE_PRODUCTS[0]
            )
    products = sorted(dict.fromkeys(products), key=lambda _: rng.random())
    return products or sample_basket(rng, day, shop)


def generate_rows() -> list[tuple[str, str, str, str]]:
    """Return the header and a (receipt, date, shop, product) row for each purchase."""
    rng = random.Random(RANDOM_SEED)
    rows = [("receipt", "date", "shop", "product")]
    anomalies_by_index = {
        ANOMALY_INTERVAL * number: basket for number, basket in enumerate(ANOMALOUS_BASKETS, 1)
    }
    for index in range(N_RECEIPTS):
        day = START_DATE + timedelta(days=index * N_DAYS // N_RECEIPTS)
        shop = rng.choices(list(SHOP_WEIGHTS), list(SHOP_WEIGHTS.values()))[0]
        products = anomalies_by_index.get(index) or sample_basket(rng, day, shop)
        rows += [(f"R{index + 1:04}", day.isoformat(), shop, product) for product in products]
    return rows


if __name__ == "__main__":
    with SHOP_PATH.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows(generate_rows())
