"""From what a module did to the text of a spec."""
