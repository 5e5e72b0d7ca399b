"""Runs `luge why`."""

import json

from support import luge


def incidents(*arguments):
    return json.loads(luge("why", *arguments, "--format", "json").stdout)["rows"]


def changes(incident):
    """What is different from the usual call, by function."""
    return {part["function"]: part["changes"] for part in incident["parts"] if part["changes"]}
