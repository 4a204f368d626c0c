"""Networks that predict markers and prognosis."""
