"""Association rules on arrays. `doc/methods-actions.md` has the method."""
