"""`case` reads a case of the scoreboard, `trial` runs it, `scores` judges the answers, and `tables` prints them."""
