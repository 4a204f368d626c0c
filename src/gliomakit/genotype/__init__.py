"""Joint marker probabilities, calls, known results and the WHO 2021 tree."""
