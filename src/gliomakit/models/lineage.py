"""What a fine-tuned model owes to the model that it started from."""

from dataclasses import replace

from gliomakit.models.folder import Card, Model


def descended(card: Card, parent: Model | None) -> Card:
    """The card, with the parent's data and terms."""
    if parent is None:
        return card
    started = {"name": parent.card.name, **parent.card.training, "listed": lists_patients(parent)}
    terms = f"{card.terms} {parent.card.terms}".strip()
    return replace(card, training=card.training | {"started_from": started}, terms=terms)


def lists_patients(model: Model) -> bool:
    """Whether its `patients` table names all who shaped its weights, its ancestors' patients too."""
    inherited = model.card.training.get("started_from", {}).get("listed", True)
    return bool(inherited) and model.training_table("patients") is not None
