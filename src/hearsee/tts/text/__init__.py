"""From text as people write it to passages that a model can say."""
