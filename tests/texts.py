"""Small sets of texts on known topics."""

from itertools import product

OPENINGS = ["Hello, {}.", "Please help: {}.", "I think {}", "It seems that {} again", "Why is it that {}?"]
TOPICS = {
    "parcel": [
        "my parcel is late",
        "the parcel never arrived",
        "the courier lost my parcel",
        "a parcel came damaged",
    ],
    "password": [
        "I forgot my password",
        "the password is refused",
        "my password has expired",
        "no password works",
    ],
    "invoice": [
        "my invoice is wrong",
        "the invoice shows double tax",
        "an invoice is unpaid",
        "the invoice is too high",
    ],
}
TICKETS = [opening.format(problem) for own in TOPICS.values() for problem, opening in product(own, OPENINGS)]
