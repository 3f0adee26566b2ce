"""What the end-to-end tests share: the binary, servers to aim it at, and checks on its results."""
