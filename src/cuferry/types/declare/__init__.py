"""How users declare types: classes, annotations and dtypes."""
