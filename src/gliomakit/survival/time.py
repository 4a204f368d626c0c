"""Tables count in days, and results in months."""

DAYS_PER_MONTH = 365.25 / 12
LANDMARK_MONTHS = (12, 36, 60)
