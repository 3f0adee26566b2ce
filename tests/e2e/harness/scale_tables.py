"""Tables for `longpole scale`, and a way into its results."""


def table(rows):
    """CSV of (operation, parent, scale, seconds)."""
    return "".join(f"{','.join(map(str, row))}\n"
                   for row in [("operation", "parent", "scale", "seconds"), *rows])


def scale(longpole, rows, *flags):
    return longpole.measure("scale", "-", *flags, input=table(rows))


def by_path(result):
    """{(root, ..., name): operation}, in the order of the tree."""
    def walk(operations, above):
        for operation in operations:
            path = (*above, operation["name"])
            yield path, operation
            yield from walk(operation["children"], path)
    return dict(walk(result["operations"], ()))
