"""The flow of patients: who was left out, and why."""

TREATED = "Scanned after treatment"
TRAINED_ON = "In the model's training data"
LATER_STUDY = "A later study of the same patient"
CHILD = "A child"
NO_INPUT = "Lacks the model's inputs"
NO_RESULT = "No result to learn from or check against"
