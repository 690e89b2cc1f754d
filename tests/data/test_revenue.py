"""The revenue of findings and rules, compared with sums over the input file."""

import numpy as np
import pandas as pd
import pytest

from orangecontrib.patterns import Slim, read_baskets

from ..prediction.support import SHOP_FILE, mine_shop_summary


def test_revenue_sums_item_amounts_over_containing_baskets(tmp_path):
    lines = pd.read_csv(SHOP_FILE)
    lines["quantity"] = np.arange(len(lines)) % 3 + 1
    lines["unit price"] = lines["product"].str.len() / 4
    lines.to_csv(tmp_path / "shop.csv", index=False)
    summary = Slim()(read_baskets(tmp_path / "shop.csv"))
    for pattern in (*summary.findings, *summary.rules()[:10]):
        item_lines = lines[lines["product"].isin(pattern.items)]
        item_counts = item_lines.groupby("receipt")["product"].transform("size")
        matching_lines = item_lines[item_counts == len(pattern.items)]
        expected = matching_lines["quantity"] @ matching_lines["unit price"]
        assert pattern.revenue == pytest.approx(expected)
    assert summary.to_table()[0]["Revenue"] == pytest.approx(summary.findings[0].revenue)


def test_revenue_is_absent_without_prices():
    assert mine_shop_summary().findings[0].revenue is None
    assert "Revenue" not in mine_shop_summary().to_table().domain
