"""The parts of `reproduce`: the table's plan, the videos that it is made from, and its rehearsal."""
