"""From a name or folder to local files."""
