"""From a model and a `Config`, which is what the user said, to a `Deployment`, which is what runs."""
