"""Files and folders of feature rows."""
