"""How other rows differ from the test rows, and what that does to the score."""
