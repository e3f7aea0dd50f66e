"""Apache Beam jobs: extract features, build records, divide, caption.

Beam's counters are under `extract`, `preprocess.SPLIT` and `divide`; Dask has none. The manifest's counts
come from the tasks' results, which stay exact when a runner retries.
"""

import logging

# Without its Google Cloud extra, Beam warns about BigQuery on every import. No job here uses BigQuery.
logging.getLogger().addFilter(lambda record: not str(record.msg).startswith("apitools not found"))
