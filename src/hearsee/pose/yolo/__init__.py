"""Ultralytics' pose networks: finding their files, rewriting their graphs and calling them."""
