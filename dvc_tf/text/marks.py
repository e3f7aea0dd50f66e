"""The words that the text format sets beside sentences. Two spaces tell a mark from a sentence's own end."""

HEADING = "Summary:"
NO_STATEMENTS = "Summary: nothing to tell"
UNSURE = "  (unsure)"
OUTDATED = "  (its events were corrected)"
