"""Jinja2 templates, installed as `fcgen.templates`."""
