"""Drawing in a browser, with viser."""
