"""Itemsets that distinguish a group of rows. `doc/methods-groups.md` has the method."""
