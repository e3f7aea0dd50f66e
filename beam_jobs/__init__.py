"""Apache Beam jobs: extract features, build records, divide, caption."""

import logging

# Without its Google Cloud extra, Beam warns about BigQuery on every import. No job here uses BigQuery.
logging.getLogger().addFilter(lambda record: not str(record.msg).startswith("apitools not found"))
