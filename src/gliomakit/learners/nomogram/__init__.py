"""The `nomogram` recipe: Cox regression on clinical facts and markers, as the fusion paper does it."""
