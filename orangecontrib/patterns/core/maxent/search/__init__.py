"""Generation and ranking of MTV's candidate itemsets."""
