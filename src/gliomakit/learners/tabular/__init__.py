"""What the recipes on feature tables share: preparation, validation, the stored form and prediction."""
