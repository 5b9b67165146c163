"""One file per symptom. `registry` lists them."""
