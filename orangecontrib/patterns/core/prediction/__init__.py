"""A multinomial logit model of the probability of an item, given the other items of its row."""
