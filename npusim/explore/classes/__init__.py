"""A classifier's answers: its top classes, its accuracy, and its agreement with the source model."""
