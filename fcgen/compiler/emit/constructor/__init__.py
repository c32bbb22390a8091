"""Writing `__init__`, which makes the layers and gives them their weights."""
