"""What fitting, scanning and analysis share: the classifier, data, attacks and reports."""
