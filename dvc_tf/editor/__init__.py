"""The local server and the page in which a person corrects captions."""

PORT = 8600
