"""The HTTP interface that the pages use. Each route only unpacks a request and packs an answer."""
