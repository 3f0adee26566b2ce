"""Short ways into a load result."""

MS = 1_000_000
SECOND = 1000 * MS


def only_row(result):
    """The row of a result that has one step and one job."""
    (step,) = result["steps"]
    (row,) = step["jobs"]
    return row


def row_of(step, name):
    (row,) = (row for row in step["jobs"] if row["name"] == name)
    return row


def warning_codes(result):
    return {warning["code"] for warning in result["warnings"]}
